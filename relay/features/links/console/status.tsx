import type { ComponentChildren } from 'preact';
import { manage, type Result } from '../../../console/app/client/http.ts';
import { useLoad } from '../../../console/app/client/load.ts';
import { formatDuration, Time } from '../../../console/app/ui/data.tsx';
import { type Managed, Reason } from '../../../console/app/ui/listing.tsx';
import { Badge } from '../../../console/app/ui/page.tsx';

type Status = Pick<Result<'listlinks'>[number], 'state' | 'lag' | 'error' | 'error_at'>;

const REFRESH_MS = 3000;

/** A link's state changes with no act, so its list is loaded again and again. */
export function useStatuses<Name extends 'listlinks' | 'listshares'>(load: () => Promise<Result<Name>>): Managed<Name> {
  const loaded = useLoad(load, [], REFRESH_MS);
  return { ...loaded, change: (method, ...given) => manage(method, ...given).finally(loaded.reload) };
}

export const STATUS_COLUMNS: Record<string, (status: Status) => ComponentChildren> = {
  State: ({ state }) => <Badge tone={state === 'retrying' ? 'warn' : 'plain'}>{state}</Badge>,
  Lag: ({ lag }) => (lag === null ? '' : lag < 1 ? `${Math.round(lag * 1000)} ms` : formatDuration(lag)),
  'Last error': ({ error, error_at }) =>
    error && (
      <>
        <Reason text={error} /> {error_at && <Time at={error_at} />}
      </>
    ),
};
