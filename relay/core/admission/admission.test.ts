import { expect, test } from 'vitest';
import { Audience } from '../../../schema/audience.ts';
import { newChannel } from '../../../schema/channel.ts';
import { Kind } from '../../../schema/kinds.ts';
import { DEFAULT_LIMITS } from '../../../schema/limits.ts';
import { newKey } from '../../test/support/keys.ts';
import { AccessView } from '../access/view.ts';
import { Admission } from './admission.ts';

// A change of access has an event decided again, with whatever its batch has read.
test("a stranger's handshake stays out of a private channel, though its batch has read an event that it names", () => {
  const channel = newChannel(1, 'private', { private: true, restricted: true });
  const community = { mode: 'members', state: 'active', hosts: [], self: newKey().pubkey, settings: {} };
  const first = { community, began: 0, seq: 0, epoch: 0, grants: [], channels: [channel], marks: [] };
  const view = new AccessView(first, DEFAULT_LIMITS);
  const tags = [
    ['p', newKey().pubkey],
    ['e', 'ab'.repeat(32)],
  ];
  const event = newKey().sign({ kind: Kind.remoteSigning, tags });
  const arrival = { event, json: JSON.stringify(event), source: 'socket', keys: [] };
  const references = { channelOf: () => channel, isConfidentialReport: () => false };
  expect(new Admission([]).admit(view, arrival, references)).toMatchObject({ audience: Audience.parties });
});
