import { expect, test } from 'vitest';
import { newChannel } from '../../../schema/channel.ts';
import { COMMUNITY } from '../../../schema/grants.ts';
import { delegate, NEEDS_REASON } from './delegation.ts';
import { AccessView } from './view.ts';

test("an admin whose time in a huddle's private parent ends needs a reason to stay in the huddle for good", () => {
  const channels = [
    newChannel(1, 'parent', { private: true }),
    newChannel(2, 'huddle', { private: true, huddleOf: 1 }),
  ];
  const grants = [
    { scope: COMMUNITY, role: 'admin' },
    { scope: 1, role: 'member', until: 100 },
    { scope: 2, role: 'member', granter: 'relay' },
  ].map((row, i) => ({ seq: i + 1, subject: 'ann', granter: 'owner', since: 1, until: null, ...row }));
  const community = { mode: 'members', state: 'active', hosts: [], self: 'relay', settings: {} };
  const view = new AccessView({ community, grants, channels, began: 1, seq: 3, epoch: 1, marks: [] }, {});
  expect(delegate({ view, actor: 'ann', subject: 'ann', channel: channels[1] }, 'member', {})).toBe(NEEDS_REASON);
});
