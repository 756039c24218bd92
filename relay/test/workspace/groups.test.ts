import { verifyEvent } from 'nostr-tools/pure';
import { describe, expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import {
  ACCEPTED,
  delivered,
  EVENTUALLY,
  expectStored,
  reason,
  refused,
  tablesHolding,
  useDeployment,
} from '../support/acceptance.ts';
import { idsOf } from '../support/keys.ts';
import { anyId, CLOSED_TO_OTHERS, SEALED, team, valuesOf } from './team.ts';

const deployment = useDeployment('auto');

describe('faults that other relays shipped', () => {
  test('a plain member sends 9000 naming the owner; a 9000 with no role: refused; the role is unchanged', async () => {
    const { ann, bob } = await team(deployment);
    await ann.create('g', [], bob);
    expect(await bob.tryIn('g', 9000, ['p', ann.pubkey, 'member'])).toEqual(refused('restricted'));
    expect(await bob.tryIn('g', 9000, ['p', ann.pubkey])).toEqual(refused('restricted'));
    expect(await bob.tryIn('g', 9000, ['p', bob.pubkey, 'owner'])).toEqual(refused('restricted'));
    expect(await ann.tryIn('g', 9000, ['p', ann.pubkey])).toEqual(refused('invalid', 'name a role'));
    expect(await bob.roles('g')).toEqual({ [ann.pubkey]: 'owner', [bob.pubkey]: 'member' });
  });

  test('member 1,001: listed and authorised', async () => {
    const { ann, bob } = await team(deployment, 'open');
    await ann.create('g', SEALED);
    await ann.postIn('g', 9000, ...Array.from({ length: 999 }, () => ['p', anyId()]));
    await ann.postIn('g', 9000, ['p', bob.pubkey]);
    const message = await bob.postIn('g', 9);
    expect(await bob.messages('g')).toEqual([message]);
    await expect.poll(async () => Object.keys(await bob.roles('g')).indexOf(bob.pubkey), EVENTUALLY).toBe(1000);
  });

  test('9007 with no name and an id that is no UUID: creates the group', async () => {
    const { ann, bob } = await team(deployment);
    for (const id of ['_', "Café/'%_ 测试", 'a\0\ud800']) {
      await ann.create(id);
      expect(await bob.tryIn(id, 9007)).toEqual(refused('duplicate', 'already exists'));
      const message = await bob.postIn(id, 9);
      expect(await ann.messages(id)).toEqual([message]);
      expect(await bob.roles(id)).toEqual({ [ann.pubkey]: 'owner' });
    }
  });

  test('two changes within one second: the later 39000-39002 wins', async () => {
    const { ann, bob } = await team(deployment);
    await ann.create('g');
    await bob.client.subscribe('state', { kinds: [39_000, 39_001, 39_002], limit: 0 });
    const changes = ['admin', 'member', 'moderator'].flatMap((role) => [
      ann.sign(9002, [
        ['h', 'g'],
        ['name', role],
      ]),
      ann.sign(9000, [
        ['h', 'g'],
        ['p', bob.pubkey, role],
      ]),
    ]);
    for (const change of changes) ann.client.send('EVENT', change);
    for (const { id } of changes) expect(await ann.client.ok(id)).toEqual(ACCEPTED);
    const live = await delivered(bob.client, 'state');
    for (const kind of [39_000, 39_001, 39_002]) {
      const versions = live.filter((event) => event.kind === kind);
      expect(versions).toHaveLength(3);
      for (const i of [1, 2]) expect(versions[i].created_at).toBeGreaterThan(versions[i - 1].created_at);
      expect(await bob.state('g', kind)).toEqual(versions[2]);
      expect(versions[2].tags.flat()).toContain('moderator');
    }
  });

  test('"#h":[A,B]: the same union by WebSocket, HTTP, COUNT and live', async () => {
    const { community, ann, bob } = await team(deployment);
    for (const id of ['a', 'b', 'c']) await ann.create(id, id === 'a' ? [] : SEALED, bob);
    const filter = { kinds: [9], '#h': ['a', 'b'] };
    await bob.client.subscribe('live', filter);
    const wanted = [await ann.postIn('a', 9), await ann.postIn('b', 9)];
    await ann.postIn('c', 9);
    expect(await delivered(bob.client, 'live')).toEqual(wanted);
    await expectStored(community, [filter], wanted, bob.key);
  });

  test('kind 7 with no #h: live reactions from every channel that the reader may see', async () => {
    const { ann, bob } = await team(deployment);
    await ann.create('open');
    await ann.create('shared', SEALED, bob);
    await ann.create('secret', SEALED);
    await bob.client.subscribe('live', { kinds: [7] });
    const reactions = [];
    for (const id of ['secret', 'open', 'shared'])
      reactions.push(await ann.post(7, [['e', (await ann.postIn(id, 9)).id]], '+'));
    expect(await delivered(bob.client, 'live')).toEqual(reactions.slice(1));
  });
});

describe('flags', () => {
  test.each(['private', 'restricted', 'hidden', 'closed'])('%s does its own work and no other', async (flag) => {
    const { ann, bob } = await team(deployment);
    await ann.create('g', [[flag]]);
    const message = await ann.postIn('g', 9);
    const seen = await bob.client.query({ ids: [message.id] }, { kinds: [39_000] });
    expect({
      private: !idsOf(seen).includes(message.id),
      hidden: !seen.some(({ kind }) => kind === 39_000),
      restricted: !(await bob.tryIn('g', 9)).ok,
    }).toEqual({ private: flag === 'private', hidden: flag === 'hidden', restricted: flag === 'restricted' });
    expect((await bob.tryIn('g', 9021)).ok).toBe(flag === 'restricted');
    const opposites = [...(flag === 'private' ? [] : [['public']]), ...(flag === 'closed' ? [] : [['open']])];
    expect((await ann.state('g')).tags.filter((tag) => tag.length === 1)).toEqual([[flag], ...opposites]);
  });

  test('a private channel is found with its owner and labels, and its contents stay closed', async () => {
    const { community, ann, bob } = await team(deployment, 'open');
    await ann.create('g', [...CLOSED_TO_OTHERS, ['l', 'project', 'category']]);
    const message = await ann.postIn('g', 9);
    expect((await bob.state('g')).tags).toEqual(
      expect.arrayContaining([
        ['owner', ann.pubkey],
        ['L', 'category'],
        ['l', 'project', 'category'],
      ]),
    );
    await expect(bob.messages('g')).rejects.toThrow('restricted: not a channel member');
    await expect(bob.client.count({ '#h': ['g'] })).rejects.toThrow(/^restricted/);
    await expect(bob.state('g', 39_002)).rejects.toThrow(/^restricted/);
    await expect((await community.connect()).query({ '#h': ['g'] })).rejects.toThrow(/^auth-required/);
    await expectStored(community, [{ ids: [message.id] }, { authors: [ann.pubkey] }], [], bob.key);
  });

  test('making a channel private closes the subscriptions of outsiders, and opening it shows its history', async () => {
    const { ann, bob } = await team(deployment);
    await ann.create('g');
    await bob.client.subscribe('g', { '#h': ['g'] });
    expect(await ann.tryIn('g', 9002, ['private'])).toEqual({ ok: true, message: reason('info', 'justification') });
    expect(await bob.closing('g')).toEqual(reason('restricted'));
    const message = await ann.postIn('g', 9);
    expect(await ann.tryIn('g', 9002, ['public'])).toEqual(ACCEPTED);
    expect(await bob.messages('g')).toEqual([message]);
  });

  test('supported_kinds lists what a channel takes', async () => {
    const { ann } = await team(deployment);
    await ann.create('g', [['supported_kinds', '9', '11']]);
    expect((await ann.state('g')).tags).toContainEqual(['supported_kinds', '9', '11']);
    await ann.postIn('g', 11);
    expect(await ann.tryIn('g', 1)).toEqual(refused('blocked', 'kind 1'));
    await ann.postIn('g', 9002, ['supported_kinds']);
    expect(await ann.tryIn('g', 9)).toEqual(refused('blocked'));
  });
});

describe('moderation', () => {
  test('each role has its own powers, and the last owner stays', async () => {
    const { ann, bob, cat, owner } = await team(deployment);
    await ann.create('g', SEALED);
    const can = async (role) => {
      await ann.postIn('g', 9000, ['p', bob.pubkey, role]);
      const attempts = {
        write: [9],
        pin: [9010],
        invite: [9009, ['code', role]],
        add: [9000, ['p', cat.pubkey, 'member']],
        remove: [9001, ['p', cat.pubkey]],
        edit: [9002, ...SEALED],
        promote: [9000, ['p', owner.pubkey, 'moderator']],
        depose: [9001, ['p', ann.pubkey]],
        delete: [9008],
      };
      const allowed = [];
      for (const [name, [kind, ...tags]] of Object.entries(attempts))
        if ((await bob.tryIn('g', kind, ...tags)).ok) allowed.push(name);
      return allowed.join(' ');
    };
    expect(await can('guest')).toBe('');
    expect(await can('bot')).toBe('write');
    expect(await can('member')).toBe('write');
    expect(await can('moderator')).toBe('write pin invite add remove');
    expect(await can('admin')).toBe('write pin invite add remove edit promote');
    expect(await ann.tryIn('g', 9022)).toEqual(refused('invalid', 'last owner'));
    expect(await ann.tryIn('g', 9003)).toEqual(refused('unsupported'));
  });

  test('9001 closes the subscription, and a replayed 9000 or 9021 does not readmit', async () => {
    const { ann, bob } = await team(deployment);
    await ann.create('g');
    const join = await bob.postIn('g', 9021);
    const put = await ann.postIn('g', 9000, ['p', bob.pubkey, 'member']);
    await ann.postIn('g', 9002, ...CLOSED_TO_OTHERS);
    await bob.client.subscribe('g', { kinds: [9], '#h': ['g'] });
    await bob.client.subscribe('broad', { kinds: [9] });
    await ann.postIn('g', 9001, ['p', bob.pubkey]);
    expect(await bob.closing('g')).toBe('restricted: not a channel member');
    expect(await ann.client.publish(put)).toEqual({ ok: true, message: 'duplicate: already processed' });
    expect(await bob.client.publish(join)).toEqual(refused('duplicate'));
    await ann.postIn('g', 9);
    expect(await delivered(bob.client, 'broad')).toEqual([]);
    expect(await bob.tryIn('g', 9)).toEqual(refused('restricted'));
  });

  test('a command that was refused does not apply when it is sent again', async () => {
    const { ann, bob, cat } = await team(deployment);
    await ann.create('g', SEALED, bob);
    const put = bob.sign(9000, [
      ['h', 'g'],
      ['p', cat.pubkey],
    ]);
    expect(await bob.client.publish(put)).toEqual(refused('restricted'));
    await ann.postIn('g', 9000, ['p', bob.pubkey, 'moderator']);
    expect(await bob.client.publish(put)).toEqual(refused('blocked', 'refused before'));
    expect(await ann.roles('g')).not.toHaveProperty(cat.pubkey);
  });

  test('a command that was refused to a key with no grant cannot be played again once it has one', async () => {
    const { community, ann, bob, stranger } = await team(deployment, 'open');
    await ann.create('g', SEALED);
    const put = stranger.sign(9000, [
      ['h', 'g'],
      ['p', bob.pubkey],
    ]);
    expect(await stranger.client.publish(put)).toEqual(refused('restricted'));
    await ann.postIn('g', 9000, ['p', stranger.pubkey, 'moderator']);
    expect(await (await community.connect()).publish(put)).toEqual(refused('blocked', 'refused before'));
    expect(await ann.roles('g')).not.toHaveProperty(bob.pubkey);
  });

  test('a parent does not name its hidden children, nor need them named', async () => {
    const { ann, bob } = await team(deployment);
    await ann.create('top');
    for (const id of ['plain', 'secret']) await ann.create(id, [['parent', 'top']]);
    const children = async () => valuesOf(await bob.state('top'), 'child');
    await ann.postIn('secret', 9002, ['parent', 'top'], ['hidden']);
    expect(await children()).toEqual(['plain']);
    await ann.postIn('top', 9002, ['name', 'Top'], ['child', 'plain']);
    await ann.postIn('secret', 9002, ['parent', 'top'], ['public']);
    expect(await children()).toEqual(['plain', 'secret']);
  });

  test('9005 removes a message and its edits for good, only in its own channel', async () => {
    const { ann, bob, cat } = await team(deployment);
    await ann.create('g', [], bob);
    await cat.create('other');
    const [message, own] = [await bob.postIn('g', 9), await bob.postIn('g', 9)];
    const edit = await bob.postIn('g', 40_003, ['e', message.id]);
    expect(await cat.tryIn('g', 9005, ['e', message.id])).toEqual(refused('restricted'));
    expect(await cat.tryIn('other', 9005, ['e', message.id])).toEqual(refused('invalid'));
    const hers = await ann.postIn('g', 9);
    await ann.postIn('g', 9005, ['e', message.id], ['e', hers.id], ['e', message.id]);
    await bob.postIn('g', 9005, ['e', own.id]);
    expect(await bob.client.query({ ids: [message.id, edit.id, hers.id, own.id] })).toEqual([]);
    expect(await bob.client.publish(message)).toEqual(refused('blocked', 'deleted'));
  });

  test('9008 closes the channel at once, erases it, and its id is not used again', async () => {
    const { ann, bob } = await team(deployment);
    await ann.create('g', [], bob);
    const text = anyId();
    await bob.post(7, [['e', (await bob.post(9, [['h', 'g']], text)).id]], text);
    await bob.client.subscribe('g', { '#h': ['g'] });
    await ann.postIn('g', 9008);
    expect(await bob.closing('g')).toEqual(reason('restricted', 'deleted'));
    expect(await bob.client.query({ kinds: [7, 9, 39_000, 39_002] })).toEqual([]);
    expect(await bob.tryIn('g', 9)).toEqual(refused('restricted'));
    expect(await bob.tryIn('g', 9007)).toEqual(refused('duplicate'));
    await expect.poll(() => tablesHolding(deployment, text), EVENTUALLY).toEqual([]);
  });

  test('9010 replaces the ordered pin list', async () => {
    const { ann } = await team(deployment);
    await ann.create('g');
    const pins = [
      ['e', anyId()],
      ['a', `30023:${ann.pubkey}:x`],
      ['e', anyId()],
    ];
    for (const list of [pins, pins.toReversed(), []]) {
      await ann.postIn('g', 9010, ...list);
      expect((await ann.state('g', 39_005)).tags).toEqual([['d', 'g'], ...list]);
    }
    expect(await ann.tryIn('g', 9010, ['e', 'short'])).toEqual(refused('invalid'));
  });

  test('state is signed by self, and refused from anyone else', async () => {
    const { community, ann } = await team(deployment);
    await ann.create('g');
    for (const kind of [39_000, 39_001, 39_002, 39_003, 39_005]) {
      const event = await ann.state('g', kind);
      expect([event.pubkey, verifyEvent(event)]).toEqual([community.self, true]);
      expect(await ann.try(kind, [['d', 'g']])).toEqual(refused('restricted', 'relay-only'));
    }
  });

  test('previous must name known events, and a channel event must be recent', async () => {
    const { ann } = await team(deployment);
    await ann.create('g');
    const known = (await ann.postIn('g', 9)).id.slice(0, 8);
    for (const kind of [9, 9010]) {
      await ann.postIn('g', kind, ['previous', known]);
      expect(await ann.tryIn('g', kind, ['previous', known, '00000000'])).toEqual(refused('invalid', 'previous'));
      const late = ann.sign(kind, [['h', 'g']], '', nowSeconds() - 3600);
      expect(await ann.client.publish(late)).toEqual(refused('invalid', 'ago'));
    }
    expect(await ann.tryIn('nowhere', 9)).toEqual(refused('restricted', 'no such channel'));
    expect(await ann.tryIn('g', 9, ['h', 'other'])).toEqual(refused('invalid', 'one channel'));
  });

  test('AUTH, 9007 and a first message need not wait for each other', async () => {
    const { community, ann } = await team(deployment);
    const client = await community.connect();
    const events = [ann.sign(9007, [['h', 'g'], ...SEALED]), ann.sign(9, [['h', 'g']])];
    client.send('AUTH', client.authEvent(ann.key));
    for (const event of events) client.send('EVENT', event);
    for (const { id } of events) expect((await client.ok(id)).ok).toBe(true);
  });
});

describe('joining', () => {
  test('a request waits for a moderator, who approves it with 9000 or NIP-86, or denies it', async () => {
    const { ann, bob, cat, owner } = await team(deployment);
    await ann.create('g', CLOSED_TO_OTHERS);
    await ann.client.subscribe('requests', { kinds: [9021], '#h': ['g'] });
    for (const person of [bob, cat, owner]) {
      expect(await person.tryIn('g', 9021)).toEqual(refused('restricted', 'pending'));
      expect((await ann.client.next('requests')).pubkey).toBe(person.pubkey);
    }
    await expect(bob.messages('g')).rejects.toThrow(/^restricted/);
    expect(await ann.call('listjoinrequests', 'g')).toHaveLength(3);
    for (const call of [
      ['listjoinrequests', 'g'],
      ['approvejoinrequest', 'g', bob.pubkey],
      ['denyjoinrequest', 'g', cat.pubkey],
    ])
      expect((await bob.rpc(...call)).error).toEqual(reason('restricted'));
    await ann.postIn('g', 9000, ['p', bob.pubkey]);
    await ann.call('approvejoinrequest', 'g', cat.pubkey);
    await ann.call('denyjoinrequest', 'g', owner.pubkey);
    expect(await ann.call('listjoinrequests', 'g')).toEqual([]);
    expect(Object.keys(await cat.roles('g'))).toEqual([ann.pubkey, bob.pubkey, cat.pubkey]);
  });

  test('a 9009 code admits, counts uses, stays secret, and does not undo a removal', async () => {
    const { ann, bob, cat, owner } = await team(deployment);
    await ann.create('g', SEALED);
    await ann.postIn('g', 9009, ['code', 'twice'], ['max_uses', '2']);
    expect(await bob.tryIn('g', 9021, ['code', 'wrong'])).toEqual(refused('restricted', 'invalid'));
    await bob.postIn('g', 9021, ['code', 'twice']);
    await ann.postIn('g', 9001, ['p', bob.pubkey]);
    expect(await bob.tryIn('g', 9021, ['code', 'twice'])).toEqual(refused('restricted', 'new one'));
    await cat.postIn('g', 9021, ['code', 'twice']);
    expect(await owner.tryIn('g', 9021, ['code', 'twice'])).toEqual(refused('restricted', 'used up'));
    expect(await cat.client.query({ kinds: [9009] }, { kinds: [9021], authors: [bob.pubkey] })).toEqual([]);
    const later = await ann.postIn('g', 9009, ['code', 'later']);
    await bob.postIn('g', 9021, ['code', 'later']);
    await ann.post(5, [['e', later.id]]);
    expect(await owner.tryIn('g', 9021, ['code', 'later'])).toEqual(refused('restricted', 'invalid'));
  });
});

describe('subgroups', () => {
  const family = async (person, id) => {
    const state = await person.state(id);
    return [valuesOf(state, 'parent'), valuesOf(state, 'child')];
  };

  test('attach, reorder, move, detach, and lose the parent', async () => {
    const { community, ann, bob } = await team(deployment);
    expect((await community.call('/info')).json.nip29).toEqual({ subgroups: true });
    for (const id of ['p', 'q', 'a', 'b']) await ann.create(id, [], ...(id === 'p' ? [bob] : []));
    for (const id of ['a', 'b']) await ann.postIn(id, 9002, ['parent', 'p'], ['private']);
    await expect(bob.messages('a')).rejects.toThrow(/^restricted/);
    await ann.postIn('p', 9002, ['child', 'b'], ['child', 'a']);
    expect(await family(ann, 'p')).toEqual([[], ['b', 'a']]);
    await ann.postIn('a', 9002, ['parent', 'q']);
    expect(await Promise.all(['p', 'q', 'a'].map((id) => family(ann, id)))).toEqual([
      [[], ['b']],
      [[], ['a']],
      [['q'], []],
    ]);
    await ann.postIn('a', 9002, ['name', 'alone']);
    await ann.postIn('p', 9008);
    for (const id of ['q', 'a', 'b']) expect(await family(ann, id)).toEqual([[], []]);
  });

  test("a cycle, a missing parent, another's parent and an omitted child are refused", async () => {
    const { ann, bob } = await team(deployment);
    await ann.create('p');
    await ann.create('c', [['parent', 'p']]);
    await bob.create('theirs');
    expect(await ann.tryIn('p', 9002, ['parent', 'c'], ['child', 'c'])).toEqual(refused('invalid', 'ancestor'));
    expect(await ann.tryIn('c', 9002, ['parent', 'c'])).toEqual(refused('invalid', 'ancestor'));
    expect(await ann.tryIn('c', 9002, ['parent', 'nowhere'])).toEqual(refused('invalid', 'parent'));
    expect(await bob.tryIn('theirs', 9002, ['parent', 'p'])).toEqual(refused('restricted'));
    expect(await ann.tryIn('p', 9002, ['name', 'childless'])).toEqual(refused('invalid', 'child'));
    expect(await family(ann, 'p')).toEqual([[], ['c']]);
  });
});
