import type { ComponentChildren, JSX } from 'preact';
import type { Methods } from '../../../core/management/methods.ts';
import { manage, type Params, type Result } from '../client/http.ts';
import { type Loaded, useLoad } from '../client/load.ts';
import { Table, type TableProps, Time } from './data.tsx';
import { Card } from './page.tsx';
import { Await, Empty } from './states.tsx';

export interface Managed<Name extends keyof Methods> extends Loaded<Result<Name>> {
  /** Calls a method that changes what was loaded, and loads that again. */
  change: typeof manage;
}

/** The result of a NIP-86 method. */
export function useMethod<Name extends keyof Methods>(name: Name, ...params: Params<Name>): Managed<Name> {
  const loaded = useLoad(() => manage(name, ...params), [name, params]);
  const change: typeof manage = async (method, ...given) => {
    const result = await manage(method, ...given);
    loaded.reload();
    return result;
  };
  return { ...loaded, change };
}

interface Props<Row> extends Pick<TableProps<Row>, 'columns' | 'keyOf'> {
  title: string;
  lead?: string;
  actions?: ComponentChildren;
  of: Loaded<readonly Row[]>;
  only?: (row: Row) => boolean;
  /** What it says when there are no rows, and under that, `hint`. */
  none: string;
  hint?: string;
}

/** A card with a table of what a method listed. */
export function Listing<Row>({ title, lead, actions, of, only, none, hint, ...table }: Props<Row>): JSX.Element {
  return (
    <Card title={title} lead={lead} actions={actions}>
      <Await for={of}>
        {(rows) => (
          <Table {...table} rows={only ? rows.filter(only) : rows} empty={<Empty title={none}>{hint}</Empty>} />
        )}
      </Await>
    </Card>
  );
}

export function End({ at }: { at: string | number | null }): JSX.Element {
  return at === null ? <span class="muted">No end</span> : <Time at={at} />;
}
