import { COMMUNITY, COMMUNITY_ROLES, type NewGrant, type Role, rankOfRole } from '../../../schema/grants.ts';
import type { CommunityAccess } from './community-access.ts';

const RESTRICTIONS: readonly Role[] = ['removed', 'banned', 'unbanned', 'timed-out', 'timeout-ended'];

/**
 * A person who signs in at an issuer can change keys at will, so what staff decide about a former key is also applied
 * to the account's present one. A key that has since been appointed to the staff answers for itself alone.
 */
export async function restrictPresentKeys(
  { view, store }: Pick<CommunityAccess, 'view' | 'store'>,
  actor: string,
  rows: readonly NewGrant[],
): Promise<NewGrant[]> {
  if (actor === view.community.self) return [];
  const restrictions = rows.filter(
    ({ scope, role, subject }) => scope === COMMUNITY && subject !== actor && RESTRICTIONS.includes(role),
  );
  const copies = await Promise.all(
    restrictions.map(async (row) => {
      const former = await store.workspace.mark('former-staff-key', row.subject);
      const present = former && (await store.workspace.mark('staff', former.account))?.pubkey;
      if (!present || present === actor || rows.some(({ subject }) => subject === present)) return [];
      const rank = rankOfRole(COMMUNITY, view.standing(present).role?.role);
      return rank > COMMUNITY_ROLES.member.rank ? [] : [{ ...row, subject: present }];
    }),
  );
  return copies.flat();
}
