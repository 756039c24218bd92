import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { getPriority } from 'node:os';
import { join } from 'node:path';
import { deflateSync } from 'node:zlib';
import { afterEach, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { watchMemory } from '../../perf/neighbours/memory.ts';
import { forge, ZERO } from './git/forge.ts';
import { EVENTUALLY, openCommunity, publishAll, reason, useDeployment } from './support/acceptance.ts';
import { metrics } from './support/metrics.ts';
import { meridian } from './support/relay-process.ts';

const SHORT = reason('rate-limited', 'short of memory, and this client holds the most');
const NOISY = { localAddress: '127.0.0.2' };
const times = (length, make) => Array.from({ length }, (_, i) => make(i));

// Only Linux has every loopback address, and tells a process's memory.
describe.runIf(process.platform === 'linux')('a pod of 512 MB', () => {
  const d = useDeployment('ws', { MERIDIAN_MEMORY_MB: '512', MERIDIAN_METRICS_PORT: '0' });
  const scrape = () => metrics(d.relay.output());
  const gauge = (name, resource) => async () => (await scrape())[`meridian_budget_${name}{resource="${resource}"}`];
  const opened = [];
  let peakMb: () => number;

  beforeEach(() => {
    peakMb = watchMemory(d.relay.pid);
  });
  afterEach(async () => {
    await Promise.all(opened.splice(0).map((client) => client.close()));
    expect(peakMb()).toBeLessThan(512);
    await expect.poll(gauge('used', 'memory'), EVENTUALLY).toBeLessThan(2 ** 20);
  });

  async function crowd(community, count) {
    const clients = await Promise.all(times(count, () => community.connect([], NOISY)));
    opened.push(...clients);
    return clients;
  }

  /** A newcomer is let in and served, in the noisy community and in another. */
  async function expectNeighboursServed(noisy) {
    expect((await noisy.call('/readyz')).status).toBe(200);
    for (const community of [noisy, await d.community()]) {
      const client = await community.connect();
      const note = community.owner.sign();
      await publishAll(client, note);
      expect(await client.query({ ids: [note.id] })).toEqual([note]);
      expect((await community.call('/count', { body: [{ ids: [note.id] }] })).json).toEqual({ count: 1 });
      await client.close();
    }
  }

  function post(host, path, options = {}) {
    const sent = request({
      ...NOISY,
      host: '127.0.0.1',
      port: d.relay.port,
      path,
      method: 'POST',
      agent: false,
      ...options,
    });
    onTestFinished(() => void sent.destroy());
    opened.push({ close: () => sent.destroy() });
    return sent.setHeader('host', host).on('error', () => {});
  }

  test('keeps one copy of what 200 stalled listeners wait for, and they lose none of it', async () => {
    const { community, client, key } = await openCommunity(d);
    const stalled = await crowd(community, 200);
    await Promise.all([client, ...stalled].map((each) => each.subscribe('s', { kinds: [30_023] })));
    for (const { socket } of stalled) socket.pause();
    const articles = times(60, (i) => key.sign({ kind: 30_023, tags: [['d', `${i}`]], content: 'x'.repeat(250_000) }));
    await publishAll(client, ...articles);
    for (const { id } of articles) expect((await client.next('s')).id).toBe(id);
    expect((await scrape()).meridian_outbox_bytes).toBeGreaterThan(2 ** 30);
    await expectNeighboursServed(community);
    stalled[0].socket.resume();
    for (const { id } of articles) expect((await stalled[0].next('s')).id).toBe(id);
  });

  test('refuses filter values to the client that holds most, and doctor names it', async () => {
    const community = await d.community();
    const filters = times(10, (n) => ({ '#t': times(5000, (i) => `${n}-${i}`.padEnd(12, 'x')), limit: 0 }));
    const answers = [];
    for (const client of await crowd(community, 17)) {
      for (let n = 0; n < 5 && !answers.at(-1); n++) answers.push((await client.subscribe(`s${n}`, ...filters)).closed);
    }
    expect(answers.at(-1)).toEqual(SHORT);
    expect(answers.length).toBeGreaterThan(5);
    // Until its time is up, a long message is not even parsed, and a short one is served.
    const [again] = await crowd(community, 1);
    expect((await again.subscribe('long', { kinds: 'x'.repeat(100_000) })).closed).toEqual(SHORT);
    expect((await again.subscribe('short', { kinds: [1] })).closed).toBeUndefined();
    await expectNeighboursServed(community);

    const shown = await scrape();
    expect(shown['meridian_budget_largest_share{of="client",resource="memory"}']).toBeGreaterThan(0.5);
    expect(shown['meridian_budget_actions_total{action="refused"}']).toBeGreaterThan(0);
    expect(Object.keys(shown).join()).not.toMatch(/127\.0\.0|\.test/);
    expect((await community.call('/usage', { headers: { authorization: 'Bearer AAAA' } })).status).toBe(404);
    const { stdout } = await meridian(['doctor'], { ...d.env, MERIDIAN_PORT: String(d.relay.port) });
    expect(stdout).toMatch(
      new RegExp(`usage +${community.host} \\(\\d{2,}\\.\\d MB.*?: 127\\.0\\.0\\.2 \\(\\d{2,}\\.`),
    );
  });

  test('closes sockets and calls that hold unfinished messages, with the cause', async () => {
    const community = await d.community();
    const bystander = await community.connect([], NOISY);
    const beginning = Buffer.alloc(1_000_000, ' ');
    const clients = await crowd(community, 150);
    for (const { socket } of clients) socket.send(beginning, { fin: false });
    expect(await Promise.race(clients.map(({ closed }) => closed))).toEqual({ code: 1008, reason: SHORT });
    await expectNeighboursServed(community);
    await publishAll(bystander, community.owner.sign());
    await Promise.all(clients.map((client) => client.close()));

    const calls = times(150, () => post(community.host, '/query', { headers: { 'content-length': 1_000_001 } }));
    for (const call of calls) call.write(beginning);
    const [answer] = await Promise.any(calls.map((call) => once(call, 'response')));
    expect(answer).toMatchObject({ statusCode: 429, headers: { 'retry-after': '5' } });
    await expectNeighboursServed(community);
  });

  test('refuses a body that there is no room for before any of it is sent', async () => {
    const community = await d.community();
    const calls = times(150, () => post(community.host, '/query', { headers: { 'content-length': 1_000_000 } }));
    for (const call of calls) call.flushHeaders();
    const [answer] = await Promise.any(calls.map((call) => once(call, 'response')));
    expect(answer).toMatchObject({ statusCode: 429, headers: { 'retry-after': '5' } });
    await expectNeighboursServed(community);
  });

  test('lets filters that no new event can match be, and ends those that make every event costly', async () => {
    const { community, client, key } = await openCommunity(d);
    await client.subscribe('s', { kinds: [20_100] });
    const subscribe = async (clients, count, last) => {
      const filters = [...times(49, (until) => ({ until, limit: 0 })), last];
      await Promise.all(clients.flatMap((each) => times(count - 1, (n) => each.send('REQ', `s${n}`, ...filters))));
      for (const each of clients) {
        await each.subscribe('last', ...filters);
        expect(each.frames.splice(0).filter(([verb]) => verb === 'CLOSED')).toEqual([]);
      }
    };
    const publish = async (count) => {
      const events = times(count, (i) => key.sign({ kind: 20_100, content: `${count} ${i}` }));
      await publishAll(client, ...events);
      for (const { id } of events) expect((await client.next('s')).id).toBe(id);
    };
    const [past, ...costly] = await crowd(community, 5);
    await subscribe([past], 256, { until: 49, limit: 0 });
    await subscribe(costly, 1024, { since: 4e9, limit: 0 });
    await publish(20);
    for (const each of costly) {
      expect((await each.take(([verb]) => verb === 'CLOSED'))[2]).toEqual(reason('rate-limited', 'cost the most'));
    }
    await past.settle();
    expect(past.frames.filter(([verb]) => verb === 'CLOSED')).toEqual([]);
    await expectNeighboursServed(community);
  });

  test("answers a neighbour's search ahead of a hundred that waited before it, and refuses none", async () => {
    const [noisy, quiet] = [await openCommunity(d), await openCommunity(d)];
    for (const { client, key } of [noisy, quiet]) await publishAll(client, key.sign({ content: 'tomato' }));
    const clients = await crowd(noisy.community, 100);
    const order = [];
    const search = async (client, name) => {
      const { events } = await client.subscribe('s', { search: 't', search_mode: 'prefix' });
      order.push(name);
      return events.length;
    };
    let searches: Promise<number>[];
    await d.database.admin.begin(async (sql) => {
      await sql`lock table search_parts`;
      searches = clients.map((client) => search(client, 'noisy'));
      await expect.poll(gauge('waiting', 'searches'), EVENTUALLY).toBe(98);
      searches.push(search(noisy.client, 'bystander'), search(quiet.client, 'quiet'));
      await expect.poll(gauge('used', 'searches'), EVENTUALLY).toBeGreaterThan(2);
    });
    expect(await Promise.all(searches)).toEqual(Array(102).fill(1));
    expect(Math.max(order.indexOf('quiet'), order.indexOf('bystander'))).toBeLessThan(50);
  });

  test("commits a member's notes in their order, ahead of the large events that wait", async () => {
    const { community, client, key } = await openCommunity(d);
    const clients = await crowd(community, 4);
    const tags = times(5000, (i) => ['t', `${i}`]);
    const queued = async () => (await scrape())['meridian_queue_depth{queue="commit"}'];
    const [order, sent] = [[], []];
    const publish = (by, name, template) =>
      sent.push(by.publish(key.sign(template)).then(({ ok }) => order.push(ok && name)));
    await d.database.admin.begin(async (sql) => {
      await sql`lock table events in share mode`;
      for (const each of clients) publish(each, 'large', { tags });
      await expect.poll(queued, EVENTUALLY).toBe(4);
      for (const name of ['one', 'two', 'three']) publish(client, name, {});
      await expect.poll(queued, EVENTUALLY).toBe(7);
    });
    await Promise.all(sent);
    expect(order).toEqual(['large', 'one', 'two', 'three', 'large', 'large', 'large']);
  });

  test("puts V8's and libuv's threads behind the socket thread", () => {
    const { pid } = d.relay;
    const threads = readdirSync(`/proc/${pid}/task`).map(Number);
    expect(threads.filter((id) => getPriority(id) >= getPriority(pid) + 10).length).toBeGreaterThanOrEqual(8);
  });

  test('refuses pushes whose deltas would take more memory than it has, and takes a large file whole', async () => {
    const { ann, announce, rawPush, init } = await forge(d);
    const { path, url } = await announce(ann, 'large');
    const update = `${ZERO} ${'1'.repeat(40)} refs/heads/main`;
    for (const answer of await Promise.all(times(4, () => rawPush(path, ann, update, packWithDelta(4700))))) {
      expect(answer).toContain("ng refs/heads/main blocked: an object is too large for this relay's memory");
    }
    const work = await init();
    writeFileSync(join(work.path, 'zeros'), Buffer.alloc(64 * 2 ** 20));
    await work.commit();
    await work.git(['push', url, 'main'], { as: ann });
  });

  test.each([
    ['are not read', 12_000_000, 'end'],
    ['never finish asking', 10, 'write'],
  ])('takes a turn at git back from clones that %s, for a newcomer', async (_, bytes, send) => {
    const { ann, announce, init, community, refs } = await forge(d, 'open');
    const { path, url } = await announce(ann, 'slow');
    const work = await init();
    const tip = await work.commit(bytes);
    await work.git(['push', url, 'main'], { as: ann });
    const revoked = async () => (await scrape())['meridian_budget_actions_total{action="revoked"}'];
    const before = await revoked();
    const places = await gauge('capacity', 'git')();
    for (let i = 0; i < places; i++) {
      post(community.host, `${path}/git-upload-pack`, { localAddress: `127.0.0.${2 + i}` })
        .on('response', (response) => response.on('error', () => {}))
        [send](`0032want ${tip}\n00000009done\n`);
    }
    // The last place is kept for another community.
    await expect.poll(gauge('waiting', 'git'), EVENTUALLY).toBe(1);
    expect(await gauge('used', 'git')()).toBe(places - 1);
    expect(await refs(url)).toEqual({ 'refs/heads/main': tip });
    expect(await revoked()).toBeGreaterThan(before);
  });
});

/** A blob of 64 KiB, and a delta that repeats it so many times. */
function packWithDelta(repeats: number): Buffer {
  const base = Buffer.alloc(65_536);
  const varint = (n) => (n < 128 ? [n] : [128 | (n % 128), ...varint(Math.floor(n / 128))]);
  const entry = (type, bytes, ...between) => {
    const header = [128 | (type << 4) | (bytes.length % 16), ...varint(bytes.length >> 4)];
    return Buffer.concat([Buffer.from(header), ...between, deflateSync(bytes)]);
  };
  const sha1 = (...parts) => parts.reduce((hash, part) => hash.update(part), createHash('sha1')).digest();
  const delta = Buffer.from([...varint(base.length), ...varint(repeats * base.length), ...Array(repeats).fill(128)]);
  const parts = [Buffer.from('PACK\0\0\0\x02\0\0\0\x02'), entry(3, base), entry(7, delta, sha1('blob 65536\0', base))];
  return Buffer.concat([...parts, sha1(...parts)]);
}
