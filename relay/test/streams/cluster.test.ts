import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { reason } from '../support/acceptance.ts';
import { type Cluster, startCluster, type TestPod } from '../support/cluster.ts';
import { newKey } from '../support/keys.ts';
import { SEALED } from '../workspace/team.ts';
import { SOON, streamsForTest } from './support.ts';

let cluster: Cluster;
let one: TestPod;
let two: TestPod;
beforeAll(async () => {
  cluster = await startCluster();
  [one, two] = await cluster.addPods(2, { env: { MERIDIAN_CONSUMERS: 'none' } });
});
afterAll(() => cluster.stop());

const topics = async () => (await cluster.redis.command('pubsub', 'channels', 'meridian:*:stream*')) as string[];

/** Ann's hidden channel, with Bob and Cat in it. Her commands go through the first pod. */
async function room() {
  const community = await cluster.community('members');
  const [ann, bob, cat] = [community.owner, newKey(), newKey()];
  const client = await community.connect(one, ann);
  const command = async (kind, ...tags) =>
    expect((await client.publish(ann.sign({ kind, tags: [['h', 'room'], ...tags] }))).ok).toBe(true);
  await command(9007, ...SEALED);
  await command(9000, ['p', bob.pubkey], ['p', cat.pubkey]);
  const connect = (pod: TestPod, key) => streamsForTest(pod.process.port, community.host, key);
  return { ann, bob, cat, command, connect };
}

test('frames cross only while another pod has a reader, and at the end no topic is held', async () => {
  const { ann, bob, connect } = await room();
  const a = await connect(one, ann);
  const [writer, near] = [await a.write('room'), await a.read('room')];
  const published: string[] = [];
  const monitor = await cluster.redis.monitor((command) => published.push(command.join()));
  const crossed = (text: string) => published.some((command) => command.includes(text));
  // The pod finds out by publishing that nobody listens.
  let round = 0;
  const stillCrosses = async () => {
    const text = `probe-${round++}-`;
    await writer.send(['', text]);
    await a.ping();
    await cluster.redis.command('echo', `after-${round}-`);
    await expect.poll(() => crossed(`after-${round}-`), SOON).toBe(true);
    return crossed(text);
  };
  await expect.poll(stillCrosses, SOON).toBe(false);

  const far = await (await connect(two, bob)).read('room');
  await writer.send(['k', 'wanted']);
  const wanted = { sender: ann.pubkey, key: 'k', payload: 'wanted' };
  await expect.poll(() => far.frames().at(-1), SOON).toEqual(wanted);
  await expect.poll(() => crossed('wanted'), SOON).toBe(true);
  expect(near.frames().filter(({ key }) => key)).toEqual([wanted]);
  monitor.disconnect();
  for (const handle of [far, near, writer]) handle.close();
  await expect.poll(topics, SOON).toEqual([]);
});

test('a new reader on any pod gets the values, the later of two wins, and those of a removed sender go', async () => {
  const { ann, bob, cat, command, connect } = await room();
  const many = Array.from({ length: 3000 }, (_, i): [string, string] => [`${i}`, `${i}`.repeat(20)]);
  const first = await connect(one, bob);
  await (await first.write('room', 's', 'conflated')).send(['moved', 'old'], ['stays', 'kept']);
  await (await first.write('room', 'many', 'conflated')).send(...many.slice(0, 2000));
  await (await first.write('room', 'many', 'conflated')).send(...many.slice(2000));
  first.socket.close();
  await (await (await connect(two, bob)).write('room', 's', 'conflated')).send(['moved', 'new']);
  await (await (await connect(one, cat)).write('room', 's', 'conflated')).send(['of Cat', 'too']);
  for (const pod of [one, two]) {
    const client = await connect(pod, ann);
    await expect
      .poll((await client.read('room')).newest, SOON)
      .toEqual({ moved: 'new', stays: 'kept', 'of Cat': 'too' });
    await (await client.read('room', 'many')).gets(...many.map(([, payload]) => payload));
  }
  await command(9001, ['p', bob.pubkey]);
  for (const pod of [one, two]) await (await (await connect(pod, ann)).read('room')).gets('too');
});

test('a pod that has not heard of a removal holds back what was sent after it, and loses none of it', async () => {
  const { ann, bob, cat, command, connect } = await room();
  const writer = await (await connect(one, ann)).write('room');
  const b = await connect(two, bob);
  const [removed, staying] = [await b.read('room'), await (await connect(two, cat)).read('room')];
  await writer.send(['', 'before']);
  await removed.gets('before');
  two.database.hold();
  await command(9001, ['p', bob.pubkey]);
  const carried = two.bus.bytesBack;
  await writer.send(['', 'after'.padEnd(50_000)]);
  await expect.poll(() => two.bus.bytesBack - carried, SOON).toBeGreaterThan(50_000);
  await b.ping();
  two.database.release();
  expect(await removed.ended()).toEqual(reason('restricted'));
  // If the machine is so busy that the pod has had no word from Postgres for a second, it is counted instead.
  await expect.poll(() => staying.count() + staying.lost(), SOON).toBe(2);
  expect(removed.count()).toBe(1);
});

test('after an outage of the bus, a reader is told what it lost and gets the values that it missed', async () => {
  const { ann, bob, connect } = await room();
  const a = await connect(one, ann);
  const [volatile, conflated] = [await a.write('room'), await a.write('room', 's', 'conflated')];
  const [near, far] = [await a.read('room'), await (await connect(two, bob)).read('room')];
  await volatile.send(['', 'v1']);
  await conflated.send(['k', 'c1']);
  await far.gets('v1', 'c1');
  await cluster.redis.kill();
  await volatile.send(['', 'v2'], ['', 'v3']);
  await conflated.send(['k', 'c2']);
  await near.gets('v1', 'c1', 'v2', 'v3', 'c2');
  await cluster.redis.start();
  await far.gets('v1', 'c1', 'c2');
  expect(far.lost()).toBe(2);
});

test('a pod that is cut off from Postgres stops delivering, and then closes its sockets', async () => {
  const { bob, connect } = await room();
  const b = await connect(two, bob);
  const [reader, writer] = [await b.read('room'), await b.write('room')];
  two.database.hold();
  onTestFinished(() => two.database.release());
  await expect.poll(() => writer.send(['', 'x']).then(reader.lost), SOON).toBeGreaterThan(0);
  await b.closed;
  expect(await b.error()).toEqual(reason('error'));
});
