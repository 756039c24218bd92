import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { EVENTUALLY, reason } from '../support/acceptance.ts';
import { call, nip98 } from '../support/http.ts';
import { newKey } from '../support/keys.ts';
import { EPHEMERAL, readyz, send, upTo, useTwoPods } from './helpers.ts';

const pair = useTwoPods({ env: { MERIDIAN_RATE_LIMITS: 'on', MERIDIAN_CONSUMERS: 'none' } });

async function expectReadiness(pattern: RegExp, pods = [pair.a, pair.b]) {
  for (const pod of pods) await expect.poll(() => readyz(pod.port), EVENTUALLY).toMatch(pattern);
}

/** A writer on pod A, and a listener on pod B. */
async function across(mode: 'open' | 'members') {
  const community = await pair.cluster.community(mode);
  const { owner } = community;
  const [writer, listener] = await Promise.all([pair.a, pair.b].map((pod) => community.connect(pod, owner)));
  await listener.subscribe('live', { kinds: [1, EPHEMERAL] });
  return { community, owner, writer, listener, write: (kind: number) => send(writer, owner, kind) };
}

test.each([
  ['killed', 'kill', 'start'],
  ['frozen', 'freeze', 'thaw'],
] as const)('with the bus %s, the pods go on, and take it up again', async (_, stop, resume) => {
  const { redis, store } = pair.cluster;
  const { community, owner, listener, write } = await across('members');
  await redis[stop]();
  try {
    const unnoticed = await write(1);
    expect(await listener.next('live')).toEqual(unnoticed);
    await expectReadiness(/^200 degraded: the bus is down/);
    expect((await listener.subscribe('new', { kinds: [1] })).events).toEqual([unnoticed]);
    const noticed = await write(1);
    expect(await listener.next('live')).toEqual(noticed);
    expect(await listener.next('new')).toEqual(noticed);

    const headers = { authorization: nip98(owner, `http://${community.host}/query`, 'POST', '[{}]') };
    expect((await community.call(pair.a, '/query', { body: '[{}]', headers })).status).toBe(200);
    expect((await community.call(pair.b, '/query', { body: '[{}]', headers })).status).toBe(401);

    const limited = await pair.cluster.community();
    await store.directory.change(limited.id, () => ({ settings: { limits: { rateEvents: 3 } } }));
    const key = newKey();
    for (const pod of [pair.a, pair.b]) {
      const client = await limited.connect(pod, key);
      const answers = await Promise.all(Array.from({ length: 7 }, () => key.sign()).map((e) => client.publish(e)));
      expect(answers.slice(0, 3).map(({ ok }) => ok)).toEqual([true, true, true]);
      expect(answers.map(({ message }) => message)).toContainEqual(reason('rate-limited'));
    }
  } finally {
    await redis[resume]();
  }
  await expectReadiness(/^200 ok$/);
  // A pod is up a moment before it holds its topics again.
  const heard = () => write(EPHEMERAL).then(() => listener.frames.length);
  await expect.poll(heard, EVENTUALLY).toBeGreaterThan(0);
  const last = await write(1);
  expect((await upTo(listener, 'live', last)).filter(({ kind }) => kind === 1)).toEqual([last]);
});

test('a pod that is cut off from Postgres stops serving what is gated, and says that it is not ready', async () => {
  const [gated, open] = [await across('members'), await across('open')];
  const before = await gated.write(EPHEMERAL);
  expect(await gated.listener.next('live')).toEqual(before);

  pair.b.database.hold();
  const cutAt = Date.now();
  await sleep(1100);
  await gated.write(EPHEMERAL);
  const after = await open.write(EPHEMERAL);
  expect(await open.listener.next('live')).toEqual(after);
  await expectReadiness(/^503 not ready: the database does not answer$/, [pair.b]);
  await expectReadiness(/^200 ok$/, [pair.a]);
  expect((await call(pair.b.process.port, '/livez', { host: 'any.test' })).status).toBe(200);

  expect(await gated.listener.take(() => true)).toEqual(['CLOSED', 'live', reason('error')]);
  expect(Date.now() - cutAt).toBeGreaterThan(4000);
  const stored = await open.write(1);
  expect(await open.listener.next('live')).toEqual(stored);

  pair.b.database.reset();
  await expectReadiness(/^200 ok$/);
  await expect
    .poll(async () => (await gated.listener.subscribe('live', { kinds: [1] })).closed, EVENTUALLY)
    .toBeUndefined();
  const again = await gated.write(1);
  expect(await gated.listener.next('live')).toEqual(again);
});
