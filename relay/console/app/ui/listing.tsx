import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { Methods } from '../../../core/management/methods.ts';
import { revision } from '../client/community.ts';
import { manage, type Params, type Result } from '../client/http.ts';
import { type Loaded, useLoad } from '../client/load.ts';
import { Table, type TableProps, Time } from './data.tsx';
import { Await, Card } from './page.tsx';

export interface Managed<Name extends keyof Methods> extends Loaded<Result<Name>> {
  /** Calls a method that changes what was loaded, and loads that again. */
  change: typeof manage;
}

/** Loads again whenever the relay says that something has changed. */
export function useCurrent<Value>(load: () => Promise<Value>, inputs?: unknown[]): Loaded<Value> {
  const loaded = useLoad(load, inputs);
  const seen = useRef(revision.value);
  useEffect(() => {
    if (seen.current !== revision.value) loaded.reload();
    seen.current = revision.value;
  }, [revision.value]);
  return loaded;
}

/** The result of a NIP-86 method, kept current. */
export function useMethod<Name extends keyof Methods>(name: Name, ...params: Params<Name>): Managed<Name> {
  const loaded = useCurrent(() => manage(name, ...params), [name, params]);
  const change: typeof manage = async (method, ...given) => {
    const result = await manage(method, ...given);
    loaded.reload();
    return result;
  };
  return { ...loaded, change };
}

interface Props<Row> extends Omit<TableProps<Row>, 'rows'> {
  title: string;
  lead?: string;
  actions?: ComponentChildren;
  of: Loaded<readonly Row[]>;
  only?: (row: Row) => boolean;
}

/** A card with a table of what a method listed. */
export function Listing<Row>({ title, lead, actions, of, only, ...table }: Props<Row>): JSX.Element {
  return (
    <Card title={title} lead={lead} actions={actions}>
      <Await for={of}>{(rows) => <Table {...table} rows={only ? rows.filter(only) : rows} />}</Await>
    </Card>
  );
}

export function End({ at }: { at: string | number | null }): JSX.Element {
  return at === null ? <span class="muted">No end</span> : <Time at={at} />;
}

const LONGEST_REASON = 120;

/** A long one is folded, so that it does not squeeze its table. */
export function Reason({ text }: { text: string }): JSX.Element | null {
  if (text.length <= LONGEST_REASON) return text ? <span class="reason">{text}</span> : null;
  return (
    <details class="reason">
      <summary>{text.slice(0, LONGEST_REASON / 2)}…</summary>
      {text}
    </details>
  );
}
