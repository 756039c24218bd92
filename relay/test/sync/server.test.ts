import { nip77 } from 'nostr-tools';
import { AbstractRelay } from 'nostr-tools/abstract-relay';
import { verifyEvent } from 'nostr-tools/pure';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import WebSocket from 'ws';
import { nowSeconds } from '../../../schema/event.ts';
import { archiveBefore, countArchived, DAY } from '../support/archive.ts';
import { type Deployment, deploy } from '../support/deployment.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { CLOSED_TO_OTHERS, team } from '../workspace/team.ts';
import { fill, notes } from './far.ts';

const { Negentropy, NegentropyStorageVector, NegentropySync } = nip77;
const EMPTY = '6100000200';

let deployment: Deployment;
beforeAll(async () => {
  deployment = await deploy();
});
afterAll(() => deployment.stop());

function storageOf(events) {
  const storage = new NegentropyStorageVector();
  for (const { created_at, id } of events) storage.insert(created_at, id);
  storage.seal();
  return storage;
}

function ask(client, verb, id, ...rest) {
  client.send(verb, id, ...rest);
  return client.take((frame) => frame[1] === id && frame[0].startsWith('NEG-'));
}

/** The ids that a session shows to a client that has none. The session stays open. */
async function listed(client, filter, id = 'n') {
  const [verb, , payload] = await ask(client, 'NEG-OPEN', id, filter, EMPTY);
  if (verb === 'NEG-ERR') throw new Error(payload);
  const ids: string[] = [];
  new Negentropy(storageOf([])).reconcile(payload, undefined, (found) => ids.push(found));
  return ids.sort();
}

test('archived events are listed among the hot ones', async () => {
  const community = await deployment.community();
  const [old, hot] = [notes(20, () => nowSeconds() - 9 * DAY), notes(5)];
  await fill(community, [...old, ...hot]);
  await archiveBefore(deployment, community, nowSeconds() - DAY);
  expect(await countArchived(deployment, community)).toBe(old.length);
  expect(await listed(await community.connect(), { kinds: [1] })).toEqual(idsOf([...old, ...hot]).sort());
});

test("nostr-tools' client reconciles against the relay", async () => {
  const community = await deployment.community();
  await deployment.store.directory.change(community.id, ({ hosts }) => ({ hosts: [...hosts, '127.0.0.1'] }));
  // So many in one second that some share the 20 bits of id that an index orders them by.
  const second = nowSeconds() - 50;
  const [shared, onlyRelay, onlyClient] = [notes(5000, () => second), notes(120), notes(80)];
  expect(new Set(shared.map(({ id }) => id.slice(0, 5))).size).toBeLessThan(shared.length);
  await fill(community, [...shared, ...onlyRelay]);
  const url = `ws://127.0.0.1:${deployment.relay.port}`;
  const relay = await AbstractRelay.connect(url, { verifyEvent, websocketImplementation: WebSocket });
  onTestFinished(() => relay.close());
  const [have, need] = [[], []];
  const reason = await new Promise((onclose) => {
    const handlers = { onhave: (id) => have.push(id), onneed: (id) => need.push(id), onclose };
    void new NegentropySync(relay, storageOf([...shared, ...onlyClient]), { kinds: [1] }, handlers).start();
  });
  expect(reason).toBeUndefined();
  expect(have.sort()).toEqual(idsOf(onlyClient).sort());
  expect(need.sort()).toEqual(idsOf(onlyRelay).sort());

  // Only sets in the same order have the same fingerprints throughout.
  const client = await community.connect();
  const same = new Negentropy(storageOf([...shared, ...onlyRelay])).initiate();
  expect(await ask(client, 'NEG-OPEN', 'n', { kinds: [1] }, same)).toEqual(['NEG-MSG', 'n', '61']);
  const ordered = [...shared].sort((a, b) => (a.id < b.id ? -1 : 1));
  expect((await ask(client, 'NEG-OPEN', 'n', { since: second }, EMPTY))[2]).toContain(idsOf(ordered).join(''));
  const { json } = await community.call('/', { headers: { accept: 'application/nostr+json' } });
  expect(json.supported_nips).toContain(77);
});

test('a session lists what a REQ gives the same reader', async () => {
  const { community, owner, ann, bob, stranger } = await team(deployment, 'open');
  await ann.create('secret', CLOSED_TO_OTHERS, bob);
  const secret = await ann.postIn('secret', 9);
  await bob.post(7, [['e', secret.id]]);
  await ann.post(4, [['p', bob.pubkey]]);
  await ann.post(1059, [['p', owner.pubkey]]);
  const long = await ann.post(1, [['t', 'x']], 'é'.repeat(100_000));
  await bob.post(1, [['t', 'x']], '', nowSeconds() - 100);
  const kinds = [1, 7, 9];
  const filters = [
    {},
    { kinds },
    { '#t': ['x'] },
    { authors: [ann.pubkey] },
    { kinds, limit: 2 },
    { ids: [secret.id, long.id] },
  ];
  for (const client of [await community.connect(), ...[owner, ann, bob, stranger].map(({ client }) => client)]) {
    for (const filter of filters) {
      // The relay's own state may be signed again between the two.
      await expect
        .poll(async () => `${await listed(client, filter)}` === `${idsOf(await client.query(filter)).sort()}`)
        .toBe(true);
    }
  }
  expect(await listed(bob.client, {})).toContain(secret.id);
  expect(await listed(stranger.client, {})).not.toContain(secret.id);
  await expect(listed(stranger.client, { '#h': ['secret'] })).rejects.toThrow(/^restricted:/);
  await expect(listed(await community.connect(), { kinds: [1059] })).rejects.toThrow(/^auth-required:/);
});

test('a removal ends the sessions that hold what was taken away, and no others', async () => {
  const { community, owner, ann, bob } = await team(deployment);
  await expect(listed(await community.connect(), {})).rejects.toThrow(/^auth-required:/);
  await ann.create('secret', CLOSED_TO_OTHERS, bob);
  await ann.postIn('secret', 9);
  await ann.post(1);
  await listed(bob.client, { kinds: [1, 9] }, 'wide');
  await listed(bob.client, { kinds: [1] }, 'notes');
  const ending = async (id) => (await bob.client.take(([verb, sub]) => verb === 'NEG-ERR' && sub === id))[2];

  await ann.postIn('secret', 9001, ['p', bob.pubkey]);
  expect(await ending('wide')).toMatch(/^restricted:/);
  expect((await ask(bob.client, 'NEG-MSG', 'wide', EMPTY))[2]).toMatch(/^closed:/);
  expect((await ask(bob.client, 'NEG-MSG', 'notes', EMPTY))[0]).toBe('NEG-MSG');
  await owner.post(9031, [['p', bob.pubkey]]);
  expect(await ending('notes')).toMatch(/^restricted:/);
});

test('bad messages are refused by name, and close their session', async () => {
  const client = await (await deployment.community()).connect();
  const error = async (...message) => {
    const [verb, , reason] = await ask(client, ...message);
    expect(verb).toBe('NEG-ERR');
    return reason;
  };
  expect(await error('NEG-OPEN', 'a', {}, 'xyz')).toMatch(/^invalid: .*hex/);
  expect(await error('NEG-OPEN', 'a', {}, '610000')).toMatch(/^invalid: .*cut short/);
  expect(await error('NEG-OPEN', 'a', [{}, {}], EMPTY)).toMatch(/^invalid: a filter/);
  expect(await error('NEG-OPEN', 'a', { search: 'x' }, EMPTY)).toMatch(/^unsupported:/);
  expect(await error('NEG-OPEN', 'a', {}, '61'.repeat(600_000))).toMatch(/^invalid: a message may be/);
  expect(await ask(client, 'NEG-OPEN', 'a', {}, '62')).toEqual(['NEG-MSG', 'a', '61']);
  expect(await error('NEG-MSG', 'a', 5)).toMatch(/^invalid:/);
  expect(await error('NEG-MSG', 'a', EMPTY)).toMatch(/^closed:/);

  for (let i = 0; i < 8; i++) await listed(client, {}, `s${i}`);
  expect(await error('NEG-OPEN', 'a', {}, EMPTY)).toMatch(/^blocked: .*8 open syncs/);
  // Its ids are apart from those of subscriptions, and opening one again replaces it.
  client.send('CLOSE', 's0');
  expect((await ask(client, 'NEG-MSG', 's0', EMPTY))[0]).toBe('NEG-MSG');
  await listed(client, {}, 's0');
  client.send('NEG-CLOSE', 's0');
  await listed(client, {}, 'a');
});

test('a session is charged as a request', async () => {
  const limited = await deploy({ MERIDIAN_RATE_LIMITS: 'on' });
  onTestFinished(() => limited.stop());
  const community = await limited.community();
  await limited.store.directory.change(community.id, ({ settings }) => ({
    settings: { ...settings, limits: { rateRequests: 1 } },
  }));
  const client = await community.connect(newKey());
  await expect
    .poll(() => listed(client, { ids: [] }).catch(({ message }) => message), { timeout: 30_000 })
    .toMatch(/too many requests/);
});
