import './libraries/network.ts';
import { randomUUID } from 'node:crypto';
import * as nip29 from 'nostr-tools/nip29';
import { SimplePool } from 'nostr-tools/pool';
import { verifyEvent } from 'nostr-tools/pure';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { ACCEPTED, publishAll, useDeployment } from '../support/acceptance.ts';
import type { Client } from '../support/client.ts';
import type { TestCommunity } from '../support/deployment.ts';
import { idsOf, type Key, newKey } from '../support/keys.ts';
import { type Adapter, type NostrEvent, template } from './libraries/adapter.ts';
import { Applesauce } from './libraries/applesauce.ts';
import { startBunker } from './libraries/bunker.ts';
import { Ndk } from './libraries/ndk.ts';
import { confineConnections } from './libraries/network.ts';
import { NostrTools } from './libraries/nostr-tools.ts';
import { Nostrify } from './libraries/nostrify.ts';
import { RustNostr } from './libraries/rust-nostr.ts';
import { RxNostr } from './libraries/rx-nostr.ts';
import { Welshman } from './libraries/welshman.ts';

const LIBRARIES = {
  Nostrify,
  applesauce: Applesauce,
  welshman: Welshman,
  'rx-nostr': RxNostr,
  'rust-nostr': RustNostr,
  'nostr-tools': NostrTools,
  NDK: Ndk,
};

const deployment = useDeployment('auto', { MERIDIAN_RATE_LIMITS: 'on', MERIDIAN_CONSUMERS: 'search' });
let dialled: string[];
beforeAll(() => {
  dialled = confineConnections(deployment.relay.port);
});

const sortedIds = (events: NostrEvent[]) => idsOf(events).sort();

describe.each(Object.entries(LIBRARIES))('%s', (_, Library) => {
  describe.each(['open', 'members'] as const)('in a community that is %s', (mode) => {
    const [ann, bob] = [newKey(), newKey()];
    const users: Adapter[] = [];
    let community: TestCommunity;
    let address: string;
    /** The owner's plain connection, which shows what the relay holds whatever the library has cached. */
    let owner: Client;

    /** Each scenario connects anew, so that its first message is sent before AUTH. */
    async function use(key: Key): Promise<Adapter> {
      const user = new Library(`ws://${address}`, key);
      users.push(user);
      await user.connect();
      return user;
    }

    /** The libraries send a REQ again after AUTH, but most do not do so for a COUNT or a NEG-OPEN. */
    async function useSignedIn(key: Key): Promise<Adapter> {
      const user = await use(key);
      await user.publish(template(20_001, [['-']], 'online'));
      return user;
    }

    /** Stores notes under a new topic, oldest first. */
    async function seed(...texts: string[]) {
      const topic = randomUUID();
      const note = (content: string, age = 0) =>
        community.owner.sign({ content, tags: [['t', topic]], created_at: nowSeconds() - age });
      const notes = texts.map((text, index) => note(text, texts.length - index));
      await publishAll(owner, ...notes);
      return { notes, note, filter: { kinds: [1], '#t': [topic] } };
    }

    const offered = (method: keyof Adapter, name: string, scenario: () => Promise<void>) => {
      if (method in Library.prototype) test(name, scenario);
    };

    beforeAll(async () => {
      community = await deployment.community(mode);
      address = `${community.host}:${deployment.relay.port}`;
      owner = await community.connect(community.owner);
      const tags = [ann, bob].map(({ pubkey }) => ['p', pubkey]);
      expect(await owner.publish(community.owner.sign({ kind: 9030, tags }))).toEqual(ACCEPTED);
    });
    afterAll(() => Promise.all(users.map((user) => user.close())));

    test('publishes', async () => {
      const note = await (await use(ann)).publish(template(1, [], 'Hello, "wörld"\n'));
      expect(await owner.query({ ids: [note.id] })).toMatchObject([{ pubkey: ann.pubkey, content: note.content }]);
    });

    test('authenticates, to publish a protected event', async () => {
      const note = await (await use(ann)).publish(template(1, [['-']]));
      expect(idsOf(await owner.query({ ids: [note.id] }))).toEqual([note.id]);
    });

    test('reports the reason for a refusal', async () => {
      await expect((await use(ann)).publish(template(9, [['h', 'nowhere']]))).rejects.toThrow(/(invalid|restricted): /);
    });

    test('queries', async () => {
      const { notes, filter } = await seed('one', 'two', 'three');
      expect(sortedIds(await (await use(bob)).query({ ...filter, limit: 2 }))).toEqual(sortedIds(notes.slice(1)));
    });

    test('gets stored events, and then live ones', async () => {
      const { note, filter } = await seed('stored');
      const seen: string[] = [];
      await (await use(bob)).subscribe(filter, ({ content }) => seen.push(content));
      await expect.poll(() => seen).toEqual(['stored']);
      await publishAll(owner, note('live'));
      await expect.poll(() => seen).toEqual(['stored', 'live']);
    });

    test('searches', async () => {
      const { notes, filter } = await seed('a quick fox', 'a slow dog');
      expect(idsOf(await (await use(bob)).query({ ...filter, search: 'fox' }))).toEqual([notes[0].id]);
    });

    offered('count', 'counts', async () => {
      const { filter } = await seed('one', 'two', 'three');
      expect(await (await useSignedIn(bob)).count(filter)).toBe(3);
    });

    offered('sendMessage', 'sends a NIP-17 message that only its recipient gets', async () => {
      await (await use(ann)).sendMessage(bob.pubkey, 'Lunch?');
      const reader = await use(bob);
      const wraps = await reader.query({ kinds: [1059], '#p': [bob.pubkey] });
      expect(await Promise.all(wraps.map((wrap) => reader.openMessage(wrap)))).toEqual([
        { from: ann.pubkey, text: 'Lunch?' },
      ]);
      expect(await owner.query({ ids: idsOf(wraps) })).toEqual([]);
    });

    offered('signRemotely', 'has a NIP-46 signer sign', async () => {
      const bunker = await startBunker(await community.connect(), `ws://${address}`, ann);
      const event = await (await use(ann)).signRemotely(bunker, template(1, [], 'From afar'));
      expect(event).toMatchObject({ pubkey: ann.pubkey, content: 'From afar' });
      expect(verifyEvent(JSON.parse(JSON.stringify(event)))).toBe(true);
    });

    test('runs a NIP-29 group', async () => {
      const [admin, member] = [await use(ann), await use(bob)];
      await admin.createGroup('pizza');
      await admin.nameGroup('pizza', 'Pizza');
      await member.joinGroup('pizza');
      const message = await member.publish(template(9, [['h', 'pizza']], 'Olives'));
      expect(idsOf(await admin.query({ kinds: [9], '#h': ['pizza'] }))).toEqual([message.id]);
      expect(await member.readGroup('pizza')).toEqual({ name: 'Pizza', members: [ann.pubkey, bob.pubkey] });
      await admin.removeFromGroup('pizza', bob.pubkey);
      expect((await admin.readGroup('pizza')).members).toEqual([ann.pubkey]);
    });

    offered('reconcile', 'finds by negentropy what each side lacks', async () => {
      // Over 32 events, so that both sides compare fingerprints and do not only list ids.
      const { notes, note, filter } = await seed(...Array.from({ length: 40 }, (_, index) => `note ${index}`));
      const [shared, unsent] = Library.holdsEvents ? [notes.splice(2), [note('unsent')]] : [[], []];
      const { have, need } = await (await useSignedIn(bob)).reconcile(filter, [...shared, ...unsent]);
      expect({ have, need: need.sort() }).toEqual({ have: idsOf(unsent), need: sortedIds(notes) });
    });

    test('dials nothing but the relay that it was given', async () => {
      await (await use(ann)).query({ kinds: [0, 10_002], authors: [bob.pubkey] });
      expect(new Set(dialled.splice(0))).toEqual(new Set([address]));
    });
  });
});

test("nostr-tools' NIP-29 helpers run a group from creation to deletion", async () => {
  const { host: name, self } = await deployment.community();
  const host = `ws://${name}:${deployment.relay.port}`;
  const pool = new SimplePool();
  onTestFinished(() => pool.destroy());
  const [ann, bob, cat] = [newKey(), newKey(), newKey()];
  const id = 'pizza';
  const place = { pool, groupReference: { host, id } };
  const send = async (key, template) => {
    const event = key.sign(template);
    await pool.publish([host], event)[0];
    return event;
  };
  const members = async () => (await nip29.loadGroup(place)).members?.map(({ pubkey }) => pubkey);
  const chat = { kind: 9, tags: [['h', id]] };

  await send(ann, nip29.generateCreateGroupEventTemplate(id));
  const group = await nip29.loadGroup(place);
  expect(group).toMatchObject({ metadata: { id, pubkey: self }, admins: [{ pubkey: ann.pubkey, label: 'owner' }] });

  const metadata = { ...group.metadata, name: 'Pizza', about: 'Lunch', isRestricted: true, isClosed: true };
  await send(ann, nip29.generateEditGroupMetadataEventTemplate({ ...group, metadata }));
  expect((await nip29.loadGroup(place)).metadata).toEqual(metadata);
  const roles = nip29.parseGroupRolesEvent(await nip29.fetchGroupRolesEvent(place));
  expect(roles).toContainEqual({ name: 'moderator', description: expect.any(String) });

  await send(ann, nip29.generatePutUserEventTemplate(id, bob.pubkey, ['moderator']));
  await expect(send(cat, chat)).rejects.toThrow(/^restricted: /);
  await expect(send(cat, nip29.generateGroupJoinRequestEventTemplate(id))).rejects.toThrow(/pending/);
  await send(bob, nip29.generateCreateInviteEventTemplate(id, 'slice'));
  await send(cat, nip29.generateGroupJoinRequestEventTemplate(id, 'slice'));
  expect(await members()).toEqual([ann.pubkey, bob.pubkey, cat.pubkey]);

  const [kept, rude] = [await send(cat, chat), await send(cat, chat)];
  const pins = [{ type: 'e' as const, value: kept.id }];
  await send(bob, nip29.generateUpdatePinListEventTemplate(id, pins, '', [kept.id.slice(0, 8)]));
  expect(nip29.parseGroupPinnedEventsEvent(await nip29.fetchGroupPinnedEventsEvent(place))).toEqual(pins);
  await send(bob, nip29.generateDeleteEventEventTemplate(id, rude.id));
  expect((await pool.querySync([host], { kinds: [9], '#h': [id] })).map((event) => event.id)).toEqual([kept.id]);

  await send(bob, nip29.generateRemoveUserEventTemplate(id, cat.pubkey));
  await send(bob, nip29.generateGroupLeaveRequestEventTemplate(id));
  expect(await members()).toEqual([ann.pubkey]);

  await send(ann, nip29.generateDeleteGroupEventTemplate(id));
  await expect(nip29.loadGroup(place)).rejects.toThrow(/not found/);
  expect(await pool.querySync([host], { kinds: [9] })).toEqual([]);
});
