import { COMMUNITY, type Grant, type NewGrant, OPERATOR } from '../../../schema/grants.ts';
import { invalid, type Refusal } from '../../../schema/reasons.ts';
import { barrier } from './can.ts';
import type { AccessView } from './view.ts';

function actsAsOwner(view: AccessView, key: string, scope: number): boolean {
  const { ban, timeout } = view.standing(key);
  return !ban && !timeout && view.recordedRole(key, scope)?.role === 'owner';
}

/** The rows as they would be recorded. */
function asRecorded(view: AccessView, granter: string, rows: readonly NewGrant[]): Grant[] {
  const blank = { admits: false, sponsor: null, kinds: null, interest: null, access: null, withinOwner: false };
  return rows.map((row, i) => ({
    ...blank,
    ...row,
    seq: view.seq + 1 + i,
    epoch: view.epoch + 1,
    granter,
    recorded: view.time,
    since: row.since !== undefined && row.since > Date.now() ? row.since : view.time,
    until: row.until ?? null,
  }));
}

function checkScope(view: AccessView, actor: string, scope: number, rows: readonly NewGrant[]): Refusal | undefined {
  const holders = view.holdersOf(scope, 'owner');
  if (!rows.some(({ subject }) => holders.has(subject))) return undefined;
  const present = [...holders].filter((key) => scope === COMMUNITY || !barrier(view, key, 'read'));
  const keys = [...present, ...rows.filter(({ role }) => role === 'owner').map(({ subject }) => subject)];
  const ownerlessFrom = (planned: readonly Grant[]): number => {
    for (const then of view.forecast(keys, scope, planned))
      if (!keys.some((key) => actsAsOwner(then, key, scope))) return then.time;
    return Number.POSITIVE_INFINITY;
  };
  const from = ownerlessFrom(asRecorded(view, actor, rows));
  if (from >= ownerlessFrom([])) return undefined;
  const when = from === view.time ? '' : `, as there would be none from ${new Date(from).toISOString()}`;
  return invalid(`the last owner cannot go${when}; appoint another first`);
}

/**
 * Refuses an act after which the community or a channel would, now or on some later date, have no owner who can act.
 * A channel does not shield its owner from the community's bans and removals: the community's admins stand in.
 */
export function checkKeepsOwners(view: AccessView, actor: string, rows: readonly NewGrant[]): Refusal | undefined {
  if (actor === OPERATOR) return undefined;
  for (const scope of new Set(rows.map((row) => row.scope))) {
    const own = rows.filter((row) => row.scope === scope);
    const refusal = checkScope(view, actor, scope, own);
    if (refusal) return refusal;
  }
  return undefined;
}
