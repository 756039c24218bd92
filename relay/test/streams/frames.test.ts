import { describe, expect, test } from 'vitest';
import { forge, reason, useDeployment } from '../support/acceptance.ts';
import { TRANSPORTS } from '../support/deployment.ts';
import { metrics } from '../support/metrics.ts';
import { batchOf, connectStreams } from '../support/streams.ts';
import { SOON, withRoom } from './support.ts';

describe.each(TRANSPORTS)('streams on %s', (transport) => {
  const deployment = useDeployment(transport, { MERIDIAN_METRICS_PORT: '0', MERIDIAN_CONSUMERS: 'none' });
  const counted = async (outcome: string) =>
    (await metrics(deployment.relay.output()))[`meridian_stream_frames_total{outcome="${outcome}"}`];

  test('a frame reaches the readers of its name, channel and community, under its true sender, and is not stored', async () => {
    const [{ ann, bob, connect }, other] = await Promise.all([withRoom(deployment), withRoom(deployment)]);
    await ann.create('side', [], bob);
    const [a, b, elsewhere] = await Promise.all([connect(ann), connect(bob), other.connect(other.bob)]);
    // The client offers compression, under which uWebSockets.js would limit a writer's rate.
    expect(a.socket.extensions).toBe('');
    const readers = [await b.read('room'), await a.read('room')];
    const others = [await b.read('room', 'S'), await b.read('side'), await elsewhere.read('room')];
    const writer = await a.write('room');
    // As a reader's batch is laid out, with Bob as its sender.
    const posing = Buffer.from(bob.pubkey, 'hex');
    await writer.send(['', posing], ['k', 'two']);
    await writer.send(['k', '']);
    const sender = ann.pubkey;
    for (const reader of readers) {
      await expect.poll(reader.frames, SOON).toEqual([
        { sender, key: '', payload: posing.toString('latin1') },
        { sender, key: 'k', payload: 'two' },
        { sender, key: 'k', payload: '' },
      ]);
    }
    const late = await (await connect(bob)).read('room');
    readers[0].close();
    await b.ping();
    await writer.send(['', 'next']);
    await late.gets('next');
    await Promise.all([b.ping(), elsewhere.ping()]);
    expect([readers[0], ...others].map((reader) => reader.count())).toEqual([3, 0, 0, 0]);
  });

  test('a slow reader loses volatile frames and is told exactly how many, and a quick one loses none', async () => {
    const { ann, bob, connect } = await withRoom(deployment);
    const [slowSocket, quickSocket] = await Promise.all([connect(bob), connect(bob)]);
    const [slow, quick, writer] = await Promise.all([
      slowSocket.read('room'),
      quickSocket.read('room'),
      (await connect(ann)).write('room'),
    ]);
    const before = await counted('dropped');
    slowSocket.socket.pause();
    // More than the kernel's buffers hold.
    const frames = Array(50).fill(['', Buffer.alloc(5000)]);
    for (let sent = 50; sent <= 5000; sent += 50) {
      await writer.send(...frames);
      while (quick.count() + quick.lost() < sent) expect((await quickSocket.ping()).type).toBe('pong');
    }
    slowSocket.socket.resume();
    await expect.poll(() => slow.count() + slow.lost(), SOON).toBe(5000);
    expect(slow.lost()).toBeGreaterThan(0);
    expect([quick.lost(), (await counted('dropped')) - before]).toEqual([0, slow.lost()]);
  });

  test('volatile frames that fill a slow socket do not keep its values out', async () => {
    const { ann, bob, connect } = await withRoom(deployment);
    const [a, b] = await Promise.all([connect(ann), connect(bob)]);
    const [flood, state] = [await a.write('room', 'flood'), await a.write('room', 'state', 'conflated')];
    const [flooded, reader] = [await b.read('room', 'flood'), await b.read('room', 'state')];
    b.socket.pause();
    for (let n = 0; n < 200; n++) {
      await state.send(['k', `${n}`]);
      await flood.send([`${n}`, Buffer.alloc(100_000)]);
    }
    b.socket.resume();
    await expect.poll(() => [flooded.count() + flooded.lost(), reader.newest()], SOON).toEqual([200, { k: '199' }]);
    // Up to the first loss, the socket took the two in step.
    const taken = flooded.frames().findLastIndex(({ key }, n) => key === `${n}`);
    expect(taken).toBeLessThan(190);
    expect(reader.payloads().filter((n) => Math.abs(Number(n) - taken) <= 2)).not.toEqual([]);
  });

  test('a slow reader and a new one get the newest value of each sender and key', async () => {
    const { ann, bob, connect } = await withRoom(deployment);
    const [slowSocket, quickSocket, a] = await Promise.all([connect(bob), connect(bob), connect(ann)]);
    const [slow, quick] = await Promise.all([slowSocket.read('room'), quickSocket.read('room')]);
    const writer = await a.write('room', 's', 'conflated');
    await writer.send(['rare', 'old']);
    await slow.gets('old');
    slowSocket.socket.pause();
    for (let sent = 2; sent <= 101; sent++) {
      await writer.send(['busy', Buffer.alloc(250_000)]);
      while (quick.count() + quick.lost() < sent) expect((await quickSocket.ping()).type).toBe('pong');
    }
    await writer.send(['rare', 'new'], ['busy', 'last']);
    slowSocket.socket.resume();
    await expect.poll(() => slow.payloads().slice(-2).join().slice(-20), SOON).toBe('new,last');
    expect(slow.count()).toBeLessThan(quick.count());
    expect(slow.lost()).toBe(0);

    await (await quickSocket.write('room', 's', 'conflated')).send(['rare', 'of Bob']);
    a.socket.close();
    await a.closed;
    await (await (await connect(bob)).read('room')).gets('new', 'last', 'of Bob');
  });

  test('what is past a limit closes its stream with the cause, and leaves the socket open', async () => {
    const { ann, connect } = await withRoom(deployment);
    const a = await connect(ann);
    const keys = (from: number, count: number, payload = '') =>
      Array.from({ length: count }, (_, i) => [`${from + i}`, payload]);
    async function refusalOf(name: string, contract: string, ...batches: unknown[][]) {
      const writer = await a.write('room', name, contract);
      for (const frames of batches) await writer.send(...(frames as []));
      return a.said.find(({ type, id }) => type === 'closed' && id === writer.id)?.message;
    }
    const tooMuch = reason('blocked', '10000 keys and 4 MiB');
    const full = [keys(0, 4096), keys(4096, 4096), keys(8192, 1808)];
    expect(await refusalOf('keys', 'conflated', ...full, keys(0, 1, 'replaced'))).toBeUndefined();
    expect(await refusalOf('keys', 'conflated', keys(10_000, 1))).toEqual(tooMuch);
    const large = Array.from({ length: 17 }, (_, i) => keys(i, 1, 'x'.repeat(250_000)));
    expect(await refusalOf('bytes', 'conflated', ...large)).toEqual(tooMuch);
    expect(await refusalOf('s', 'volatile', keys(0, 4097))).toEqual(reason('invalid', '4096 frames'));
    expect(await refusalOf('s', 'volatile', keys(0, 2, 'x'.repeat(131_072)))).toEqual(
      reason('invalid', '262144 bytes'),
    );

    const malformed = await a.write('room', 's', 'conflated');
    a.socket.send(batchOf(malformed.id, keys(0, 2) as [], 1));
    expect(await malformed.ended()).toEqual(reason('invalid', 'that many frames'));
    for (const name of ['', 'x'.repeat(201), 'a\nb', '\ud800'])
      expect((await a.read('room', name)).message).toEqual(reason('invalid', 'name'));
    await a.read('room');
    expect((await a.read('room')).message).toEqual(reason('duplicate'));

    const b = await connect(ann);
    const opened = await Promise.all(Array.from({ length: 257 }, (_, i) => b.read('room', `${i}`)));
    expect(opened.filter(({ type }) => type !== 'reading')).toMatchObject([{ message: reason('blocked', '256') }]);
    opened[0].close();
    expect((await b.read('room', '0')).type).toBe('reading');
  });

  test('a breach of the protocol closes the socket with the cause', async () => {
    const { ann, community, connect } = await withRoom(deployment);
    const { port } = deployment.relay;
    const read = JSON.stringify({ type: 'read', id: 1, channel: 'room', name: 's' });
    async function errorAfter(client, message: string | Buffer) {
      client.socket.send(message);
      await client.closed;
      return client.error();
    }
    for (const early of [read, batchOf(1, [['', 'x']])])
      expect(await errorAfter(await connectStreams(port, community.host), early)).toEqual(reason('auth-required'));
    const replayed = (event) => ann.key.sign({ ...event, tags: [event.tags[0], ['challenge', 'another']] });
    for (const change of [forge, replayed])
      expect((await connectStreams(port, community.host, ann.key, change)).first.message).toEqual(reason('invalid'));
    for (const [message, cause] of [
      ['[', 'JSON'],
      ['[]', 'JSON object'],
      [read, 'in use'],
      [read.replace('1', '-1'), 'id is wrong'],
      [JSON.stringify({ type: 'auth', event: {} }), 'authenticates once'],
      [Buffer.alloc(7), 'a batch is'],
      [batchOf(2, [['', 'x']], 2), 'a batch is'],
      [batchOf(1, [['', 'x']]), 'not open for writing'],
    ] as const) {
      const client = await connect(ann);
      await client.read('room');
      expect(await errorAfter(client, message)).toEqual(reason('invalid', cause));
    }
  });
});
