// Who came, went or got another role since a scope's state was last signed.
import { isHex } from '../../../schema/event.ts';
import { COMMUNITY, type Grant } from '../../../schema/grants.ts';
import type { Publication } from '../../../subsystems/store/index.ts';
import { roleIn } from '../../core/access/can.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import type { AccessView } from '../../core/access/view.ts';
import type { MembershipChange } from './state-events.ts';

/** A larger change at once is announced by the list alone: each notice costs a signature. */
const MOST_NOTICES = 200;

const actorOf = (row: Grant | undefined): string | undefined => (isHex(row?.granter, 64) ? row?.granter : undefined);

function changeOf(view: AccessView, scope: number, key: string, before: string | undefined): MembershipChange[] {
  const grant = roleIn(view, key, scope);
  if (grant?.role === before) return [];
  return [{ key, before, grant, actor: actorOf(grant ?? view.removalOf(key, scope)) }];
}

/** From a published list that had every member's role, to the members of the view. */
export async function changesSinceList(
  { view, grants }: CommunityAccess,
  scope: number,
  listed: ReadonlyMap<string, string>,
  members: readonly Grant[],
): Promise<MembershipChange[]> {
  const keys = new Set([...listed.keys(), ...members.map(({ subject }) => subject)]);
  const changes = [...keys].flatMap((key) => changeOf(view, scope, key, listed.get(key)));
  if (changes.length > MOST_NOTICES) return [];
  // The view has forgotten who removed them.
  const gone = changes.flatMap(({ key, grant }) => (grant ? [] : key));
  const removals = view.withRows(gone.length > 0 ? await grants.latest(gone, [COMMUNITY, scope]) : []);
  return changes.map((change) =>
    change.grant ? change : { ...change, actor: actorOf(removals.removalOf(change.key, scope)) },
  );
}

/**
 * For a scope too large to list. Each change of access notes the keys that it touched, and their rows tell how they
 * stood at the last publication and how they stand in the view as it is at this call.
 */
export async function changesSinceEpoch(
  { view, store, grants }: CommunityAccess,
  { scope, done }: Publication,
): Promise<MembershipChange[]> {
  const { epoch, seq, time } = view;
  const { keys, shownAt } = await store.workspace.unannounced(scope);
  const rows = await grants.rowsOf(keys, { seq });
  const asOf = (last: number, at: number): AccessView =>
    view.withRows(
      rows.filter((grant) => grant.epoch <= last),
      at,
    );
  const [before, after] = [asOf(done, shownAt), asOf(epoch, time)];
  return keys.flatMap((key) => changeOf(after, scope, key, roleIn(before, key, scope)?.role));
}
