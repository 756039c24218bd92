import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test } from 'vitest';
import type { NostrEvent } from '../../../schema/event.ts';
import { publishAll } from '../properties/checks.ts';
import * as model from '../properties/model.ts';
import { EPOCH, KEYS, pubkeysOf, requestOver, SEED, signPool } from '../properties/pool.ts';
import { shuffled, signStory, story } from '../properties/stories.ts';
import type { Client } from '../support/client.ts';
import type { ClusterCommunity, TestPod } from '../support/cluster.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { metrics } from '../support/metrics.ts';
import { send, useTwoPods } from './helpers.ts';

const env = { MERIDIAN_METRICS_PORT: '0', MERIDIAN_CONSUMERS: 'none' };
const pair = useTwoPods({ env });

const PATIENT = { timeout: 30_000, interval: 10 };
const NOTHING = Array.from({ length: 10 }, (_, i) => ({ '#t': [`nowhere ${i}`] }));

async function scans(pod: TestPod) {
  const all = await metrics(pod.process.output());
  return { cache: all['meridian_scans_total{by="cache"}'], postgres: all['meridian_scans_total{by="postgres"}'] };
}

/** Asks until the pod answers these filters from its index in memory. */
async function warm(pod: TestPod, client: Client, filters: object[] = NOTHING) {
  const misses = async () => {
    const before = await scans(pod);
    for (let i = 0; i < 8; i++) await client.query(...filters);
    return (await scans(pod)).postgres - before.postgres;
  };
  await expect.poll(misses, PATIENT).toBe(0);
}

describe('between writes, replacements and deletions, the index in memory gives what the model gives', () => {
  const READERS = [[], KEYS.slice(0, 3)];
  const stories = fc.sample(story, { seed: SEED, numRuns: 3 }).flatMap(signStory);
  const POOL = model.distinct([...signPool(200, 5), ...stories]);
  const PART = 12;

  /** Returns how many filters each answered, once the index was there. */
  async function play(reading: TestPod, writing: TestPod[], events: NostrEvent[], whenWarm?: () => void) {
    const { connect, host } = await pair.cluster.community();
    const readers = await Promise.all(READERS.map((keys) => connect(reading, ...keys)));
    const writers = await Promise.all(writing.map((pod) => connect(pod)));
    const unsent = shuffled(events, SEED);
    const sent = unsent.splice(0, 5 * PART);
    await publishAll(writers[0], sent);
    await warm(reading, readers[0]);
    whenWarm?.();
    const before = await scans(reading);
    for (let seed = SEED; unsent.length > 0; seed++) {
      const parts = writers.map(() => unsent.splice(0, PART));
      await Promise.all(writers.map((writer, i) => publishAll(writer, parts[i])));
      sent.push(...parts.flat());
      const held = model.stored(sent, host);
      const requests = [[{ '#t': ['story'] }], ...fc.sample(requestOver(POOL), { seed, numRuns: 8 })];
      for (const [i, filters] of requests.entries()) {
        const [reader, keys] = [readers[(i + 1) % 2], pubkeysOf(READERS[(i + 1) % 2])];
        if (model.refusal(filters, keys)) continue;
        expect(idsOf(await reader.query(...filters))).toEqual(idsOf(model.history(held, filters, keys)));
        expect(await reader.count(...filters)).toBe(model.matching(held, filters, keys).length);
      }
    }
    const after = await scans(reading);
    return { cache: after.cache - before.cache, postgres: after.postgres - before.postgres };
  }

  test.each([
    ['its own commits', () => play(pair.a, [pair.a], POOL)],
    ["its own and another pod's", () => play(pair.a, [pair.a, pair.b], POOL)],
    ['the log, since the bus is lost', () => play(pair.a, [pair.b], POOL, () => pair.b.bus.hold())],
  ])('fed by %s', async (_, playing) => {
    onTestFinished(() => pair.b.bus.release());
    const { cache, postgres } = await playing();
    expect(cache).toBeGreaterThan(5 * postgres + 100);
  });

  test('with room for only the newest events', async () => {
    const small = await pair.cluster.addPod({ env: { ...env, MERIDIAN_CACHE_MB: '2' } });
    onTestFinished(() => small.process.kill());
    const long = Array.from({ length: 40 }, (_, i) =>
      KEYS[9].sign({ created_at: EPOCH - 20 + i, content: 'x'.repeat(60_000) }),
    );
    const { cache, postgres } = await play(small, [small, pair.b], [...POOL, ...long]);
    expect(Math.min(cache, postgres)).toBeGreaterThan(20);
  });
});

describe('a read lease, while the bus is lost', () => {
  /** Pod a answers a busy reader under a lease. Pod b writes, and nothing that it says reaches the bus. */
  async function leased(community: ClusterCommunity) {
    const { owner, connect, id } = community;
    const [busy, reader, writer] = await Promise.all([pair.a, pair.a, pair.b].map((pod) => connect(pod, owner)));
    await warm(pair.a, reader);
    let asking = true;
    const asked = (async () => {
      while (asking) await busy.query({ kinds: [1] }).catch(() => undefined);
    })();
    onTestFinished(async () => {
      asking = false;
      pair.b.bus.release();
      await asked;
    });
    const holders = () =>
      pair.cluster.database.admin`select from heads where community = ${id} and leased_to is not null`;
    await expect.poll(holders, PATIENT).toHaveLength(1);
    for (let i = 0; i < 5; i++) await reader.query({ kinds: [1] });
    pair.b.bus.hold();
    return { reader, writer, owner };
  }

  test('hides no event that another pod has acknowledged', async () => {
    const { reader, writer, owner } = await leased(await pair.cluster.community());
    const note = await send(writer, owner, 1);
    expect(await reader.query({ kinds: [1] })).toEqual([note]);
  });

  test('shows no event that another pod has deleted', async () => {
    const community = await pair.cluster.community();
    const note = await send(await community.connect(pair.a), community.owner, 1);
    const { reader, writer, owner } = await leased(community);
    await send(writer, owner, 5, ['e', note.id]);
    expect(await reader.query({ kinds: [1] })).toEqual([]);
  });

  test('answers no member whom another pod has removed', async () => {
    const [community, member] = [await pair.cluster.community('members'), newKey()];
    await send(await community.connect(pair.a, community.owner), community.owner, 9030, ['p', member.pubkey]);
    const removed = await community.connect(pair.a, member);
    const { writer, owner } = await leased(community);
    expect(await removed.query({ kinds: [1] })).toEqual([]);
    await send(writer, owner, 9031, ['p', member.pubkey]);
    await expect(removed.query({ kinds: [1] })).rejects.toThrow('restricted:');
  });

  test('has run out when its frozen pod wakes, and kept no writer waiting for that', async () => {
    const { reader, writer, owner } = await leased(await pair.cluster.community());
    const wake = () => void process.kill(pair.a.process.pid, 'SIGCONT');
    onTestFinished(wake);
    process.kill(pair.a.process.pid, 'SIGSTOP');
    const note = await send(writer, owner, 1);
    const answer = reader.query({ kinds: [1] });
    wake();
    expect(await answer).toEqual([note]);
  });

  test('is not renewed without Postgres', async () => {
    const { reader, writer, owner } = await leased(await pair.cluster.community());
    onTestFinished(() => pair.a.database.release());
    pair.a.database.hold();
    const note = await send(writer, owner, 1);
    const answer = reader.query({ kinds: [1] });
    await Promise.race([answer, sleep(100)]);
    pair.a.database.release();
    expect(await answer).toEqual([note]);
  });
});
