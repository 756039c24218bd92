import { expect, test, vi } from 'vitest';
import { COMMUNITY } from '../../../schema/grants.ts';
import { grantRole } from '../../core/access/roles.ts';
import { AccessView } from '../../core/access/view.ts';
import { memberListsOf } from './member-lists.ts';

/** A community with an owner and the members `0`, `1` and so on. Each call of `give` begins an epoch. */
function communityOf(size: number) {
  let seq = 0;
  const delta = (role: string, subjects: string[]) => ({
    community: { mode: 'members', state: 'active', hosts: [], self: 'relay', settings: {} },
    grants: subjects.map((subject) => ({ seq: ++seq, subject, scope: COMMUNITY, role, since: 1, until: null })),
    ...{ began: 1, seq, epoch: seq, channels: [], marks: [] },
  });
  const view = new AccessView(delta('owner', ['owner']), {});
  const give = (role: string, ...subjects: string[]) => view.apply(delta(role, subjects));
  give('member', ...Array.from({ length: size }, (_, i) => String(i)));
  return { view, give };
}

test('a ban in a large scope has no member counted again', () => {
  const { view, give } = communityOf(10_000);
  memberListsOf(view, COMMUNITY);
  const asked = vi.spyOn(view, 'standing');
  give('banned', '7');
  expect(memberListsOf(view, COMMUNITY).members).toMatchObject({ partial: true, grants: [{ subject: 'owner' }] });
  expect(new Set(asked.mock.calls.flat())).toEqual(new Set(['owner']));
});

test('a list is whole again from the ban that leaves 2,000 members', () => {
  const { view, give } = communityOf(2002);
  const partial = ['0', '1', '2', '3'].map((key) => {
    give('banned', key);
    return memberListsOf(view, COMMUNITY).members.partial;
  });
  expect(partial).toEqual([true, true, false, false]);
});

test('a member is added without a copy of the view', () => {
  const { view } = communityOf(1);
  const copied = vi.spyOn(view, 'withRows');
  expect(grantRole({ view, actor: 'owner', subject: 'new' }, 'member')).toMatchObject({ role: 'member' });
  expect(copied).not.toHaveBeenCalled();
});
