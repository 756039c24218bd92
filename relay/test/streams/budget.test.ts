import { expect, test } from 'vitest';
import { reason, useDeployment } from '../support/acceptance.ts';
import { metrics } from '../support/metrics.ts';
import { SOON, withRoom } from './support.ts';

const deployment = useDeployment('ws', {
  MERIDIAN_CONSUMERS: 'none',
  MERIDIAN_MEMORY_MB: '512',
  MERIDIAN_METRICS_PORT: '0',
  MERIDIAN_RATE_LIMITS: 'on',
});
const gauge = async (name: string) => (await metrics(deployment.relay.output()))[name];
const used = () => gauge('meridian_budget_used{resource="memory"}');
const LARGE = Buffer.alloc(250_000);

test('sockets that end in any state, and values that end with their channel, leave nothing', async () => {
  const { ann, bob, connect } = await withRoom(deployment);
  const before = await used();
  const clients = await Promise.all([ann, bob, bob, bob].map(connect));
  const [a, stalled, closing, opening] = clients;
  for (const client of [stalled, closing]) await client.read('room');
  stalled.socket.pause();
  const [volatile, conflated] = [await a.write('room'), await a.write('room', 's', 'conflated')];
  for (let i = 0; i < 40; i++) await Promise.all([volatile.send(['', LARGE]), conflated.send([`${i % 8}`, LARGE])]);
  closing.say({ type: 'close', id: 1 });
  for (let id = 1; id < 20; id++) opening.say({ type: 'read', id, channel: 'room', name: `${id}` });
  for (const { socket } of clients) socket.terminate();

  await expect.poll(async () => Math.round(((await used()) - before) / LARGE.length), SOON).toBe(8);
  await ann.postIn('room', 9008);
  await expect.poll(used, SOON).toBe(before);
  await expect.poll(() => gauge('meridian_streams'), SOON).toBe(0);
});

test('a stream that only a value keeps open is charged for itself too', async () => {
  const { ann, connect } = await withRoom(deployment);
  const a = await connect(ann);
  const before = await used();
  for (let name = 0; name < 20; name++) {
    const writer = await a.write('room', `${name}`, 'conflated');
    await writer.send(['', '']);
    writer.close();
  }
  await a.ping();
  expect(((await used()) - before) / 20).toBeGreaterThan(5000);
  await ann.postIn('room', 9008);
});

test("a sender whose values fill the pod is refused more, and its neighbours' are still taken", async () => {
  const [{ ann, bob, connect }, other] = await Promise.all([withRoom(deployment), withRoom(deployment)]);
  const a = await connect(ann);
  const refusal = () => a.said.find(({ type }) => type === 'closed')?.message;
  for (let name = 0; name < 64 && !refusal(); name++) {
    const writer = await a.write('room', `${name}`, 'conflated');
    if (!refusal()) await Promise.all(Array.from({ length: 16 }, (_, key) => writer.send([`${key}`, LARGE])));
  }
  expect(refusal()).toEqual(reason('rate-limited', 'this client holds the most'));
  expect(await used()).toBeLessThan(await gauge('meridian_budget_capacity{resource="memory"}'));
  for (const client of [await connect(bob), await other.connect(other.bob)]) {
    await (await client.write('room', 'quiet', 'conflated')).send(['k', 'small']);
    await (await client.read('room', 'quiet')).gets('small');
  }
  await ann.postIn('room', 9008);
});

test("the batches of a key with no grant count against its rate of bytes, and a member's do not", async () => {
  const { ann, stranger, community, connect } = await withRoom(deployment, 'open');
  await ann.create('square');
  await deployment.store.directory.change(community.id, () => ({ settings: { limits: { rateBytes: 300_000 } } }));
  async function refusalOf(person) {
    const client = await connect(person);
    const writer = await client.write('square');
    // Enough for two windows, since one may end meanwhile.
    for (let i = 0; i < 3; i++) await writer.send(['', LARGE]);
    return client.said.find(({ type }) => type === 'closed')?.message;
  }
  expect(await refusalOf(stranger)).toEqual(reason('rate-limited', 'too many bytes'));
  expect(await refusalOf(ann)).toBeUndefined();
});
