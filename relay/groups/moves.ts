// Who came, went or got another role since a scope's state was last signed.
import { isHex } from '../../schema/event.ts';
import type { Grant } from '../../schema/grants.ts';
import type { Publication } from '../../subsystems/store/index.ts';
import { roleIn } from '../access/can.ts';
import type { AccessView } from '../access/view.ts';
import type { Ledger } from '../tenants/ledger.ts';
import type { Move } from './state-events.ts';

/** A larger change at once is announced by the list alone: each notice costs a signature. */
const MOST_NOTICES = 200;

function moveOf(view: AccessView, scope: number, key: string, before: string | undefined): Move[] {
  const grant = roleIn(view, key, scope);
  if (grant?.role === before) return [];
  const actor = (grant ?? view.removalOf(key, scope))?.granter;
  return [{ key, before, grant, actor: isHex(actor, 64) ? actor : undefined }];
}

/** From a published list that had every member's role, to the members of the view. */
export function movesSinceList(
  view: AccessView,
  scope: number,
  listed: ReadonlyMap<string, string>,
  members: readonly Grant[],
): Move[] {
  const keys = new Set([...listed.keys(), ...members.map(({ subject }) => subject)]);
  const moves = [...keys].flatMap((key) => moveOf(view, scope, key, listed.get(key)));
  return moves.length > MOST_NOTICES ? [] : moves;
}

/**
 * For a scope too large to list. Each change of access notes the keys that it touched, and their rows tell how they
 * stood at the last publication and how they stand in the view as it is at this call.
 */
export async function movesSinceEpoch({ view, store }: Ledger, { scope, done }: Publication): Promise<Move[]> {
  const { epoch, time } = view;
  const { keys, grants, shownAt } = await store.workspace.unannounced(scope);
  const asOf = (last: number, at: number): AccessView =>
    view.withRows(
      grants.filter((grant) => grant.epoch <= last),
      at,
    );
  const [before, after] = [asOf(done, shownAt), asOf(epoch, time)];
  return keys.flatMap((key) => moveOf(after, scope, key, roleIn(before, key, scope)?.role));
}
