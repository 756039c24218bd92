import { COMMUNITY, rankOfRole } from '../../../../schema/grants.ts';
import { groupBy } from '../../../../schema/group-by.ts';
import type { ShownGrant } from '../explain.ts';

/** When a row held, in milliseconds. */
export interface Span {
  readonly grant: ShownGrant;
  readonly from: number;
  readonly to: number;
}

const ENDED_BY: Record<string, string> = { banned: 'unbanned', 'timed-out': 'timeout-ended' };

const rankOf = ({ channel, role }: ShownGrant): number => rankOfRole(channel === null ? COMMUNITY : 1, role);

/** Whether `other` ends `grant` for good. A higher role only covers it, since it comes back afterwards. */
function ends(other: ShownGrant, grant: ShownGrant): boolean {
  const later = other.row > grant.row;
  if (grant.role in ENDED_BY) return later && [grant.role, ENDED_BY[grant.role]].includes(other.role);
  if (other.role === 'removed') return later && (other.channel === null || other.channel === grant.channel);
  const startsLater = other.since === grant.since ? later : other.since > grant.since;
  return other.channel === grant.channel && startsLater && rankOf(other) > 0 && rankOf(other) <= rankOf(grant);
}

/**
 * A track for each key in each scope. A later span lies over an earlier one.
 * A picture of the rows. What a key could do on a date is for the relay to say.
 */
export function tracksOf(grants: readonly ShownGrant[]) {
  return [...groupBy(grants, ({ subject }) => subject)].flatMap(([subject, rows]) => {
    const spans = rows
      .filter((grant) => rankOf(grant) > 0 || grant.role in ENDED_BY)
      .map((grant): Span => {
        const cuts = rows.filter((other) => ends(other, grant)).map(({ since }) => Date.parse(since));
        return {
          grant,
          from: Date.parse(grant.since),
          to: Math.min(...cuts, Date.parse(grant.until ?? '') || Infinity),
        };
      })
      .filter(({ from, to }) => from < to)
      .sort((a, b) => a.from - b.from);
    return [...groupBy(spans, ({ grant }) => grant.channel)].map(([channel, spans]) => ({ subject, channel, spans }));
  });
}
