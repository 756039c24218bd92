import { type Grant, rankOfRole } from '../../../schema/grants.ts';

/** What a key's rows in one scope come to at some time: the row that decides, and whether it gives anything. */
export interface EffectiveGrant {
  readonly grant: Grant;
  readonly state: 'held' | 'not yet' | 'expired' | 'removed' | 'suspended';
}

/** What the rows of one scope cannot tell by themselves. */
export interface GrantContext {
  /** The community's own key, which is the granter of a sign-in. */
  readonly self: string;
  /** Whether a row has ended with the role that it rests on. */
  hasLapsed(grant: Grant): boolean;
}

export const ENDINGS = new Set(['removed', 'unbanned', 'timeout-ended']);

/** The latest of a scope's own removals and `voided`, a removal from the whole community. */
function endingOf(rows: readonly Grant[], voided: Grant | undefined): Grant | undefined {
  const own = rows.findLast((row) => ENDINGS.has(row.role));
  return (voided?.seq ?? 0) > (own?.seq ?? 0) ? voided : own;
}

/**
 * Of one scope's rows, oldest first, those that no later decision has overridden. A removal voids every row before it,
 * and a grant those that would start after it. What a key takes for itself, as by an invite or a sign-in, is no
 * decision about it, and voids nobody else's.
 */
export function validRows(rows: readonly Grant[], voided?: Grant, self?: string): Grant[] {
  const after = endingOf(rows, voided)?.seq ?? 0;
  const valid: Grant[] = [];
  const earliest = { decided: Number.POSITIVE_INFINITY, taken: Number.POSITIVE_INFINITY };
  for (let i = rows.length - 1; i >= 0 && rows[i].seq > after; i--) {
    const { granter, subject, since } = rows[i];
    const taken = granter === subject || granter === self;
    if (since <= earliest.decided && !(taken && since > earliest.taken)) valid.push(rows[i]);
    earliest[taken ? 'taken' : 'decided'] = Math.min(since, taken ? earliest.taken : earliest.decided);
  }
  return valid.reverse();
}

/** The rows that have started, the one that started last first. */
export function startedRows(rows: readonly Grant[], time: number): Grant[] {
  return rows.filter((row) => row.since <= time).sort((a, b) => b.since - a.since || b.seq - a.seq);
}

/**
 * Reads one scope's rows, oldest first. Of the valid ones, the one that started last decides. When that ends, only a
 * lower role from before comes back: a week as admin ends in membership, and a week as guest does not.
 */
export function holdingOf(
  rows: readonly Grant[] | undefined,
  time: number,
  voided?: Grant,
  around?: GrantContext,
): EffectiveGrant | undefined {
  if (!rows) return undefined;
  const valid = validRows(rows, voided, around?.self);
  const started = startedRows(valid, time);
  let ceiling = Number.POSITIVE_INFINITY;
  for (const grant of started) {
    const rank = rankOfRole(grant.scope, grant.role);
    if (rank >= ceiling) continue;
    if ((grant.until === null || grant.until > time) && !around?.hasLapsed(grant)) return { grant, state: 'held' };
    ceiling = rank;
  }
  const waiting = valid.find((row) => row.since > time);
  if (waiting) return { grant: waiting, state: 'not yet' };
  if (started.length > 0) return { grant: started[0], state: 'expired' };
  const removal = endingOf(rows, voided);
  return removal && { grant: removal, state: 'removed' };
}

export function held(holding: EffectiveGrant | undefined): Grant | undefined {
  return holding?.state === 'held' ? holding.grant : undefined;
}
