import type { Queries } from '../../../schema/jobs.ts';

/** What a community stores. */
export interface Usage {
  readonly events: number;
  readonly eventBytes: number;
  readonly mediaBytes: number;
  readonly gitBytes: number;
  /** The sum of the three, which the ceiling `storedMb` bounds. */
  readonly storedBytes: number;
  /** Part of its log is still to be counted. */
  readonly counting: boolean;
}

/** The most new events that one call counts for a community. */
const PIECE = 20_000;

/** Counts the next piece of a community's log, and gives its totals. */
export async function usageOf({ id, tables }: { id: number; tables: Queries }): Promise<Usage> {
  const [usage] = await tables<Omit<Usage, 'storedBytes'>[]>`
    select events, bytes as "eventBytes", counting,
      coalesce((select bytes from upload_totals where community = ${id} and owner = ''), 0) as "mediaBytes",
      (select coalesce(sum(bytes), 0)::bigint from repositories where community = ${id}) as "gitBytes"
    from count_usage(${id}, ${PIECE})`;
  return { ...usage, storedBytes: usage.eventBytes + usage.mediaBytes + usage.gitBytes };
}
