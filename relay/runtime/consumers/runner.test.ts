import { pino } from 'pino';
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { Audience } from '../../../schema/audience.ts';
import type { Batch, Consumer, Interest, LogEntry } from '../../../schema/consumer.ts';
import { serializeEvent } from '../../../schema/event.ts';
import { eventually } from '../../test/support/consumers.ts';
import { type Deployment, deploy } from '../../test/support/deployment.ts';
import { newKey } from '../../test/support/keys.ts';
import { ErrorReporter } from '../metrics/error-reporter.ts';
import { runConsumer } from './runner.ts';
import { ConsumerThrottle } from './throttle.ts';

let d: Deployment;
beforeAll(async () => {
  d = await deploy({ MERIDIAN_CONSUMERS: 'none' });
  await d.database.admin.unsafe(`
    create table seen (community integer, consumer text, seq bigint);
    create index on seen (community);
    grant select, insert, delete on seen to public`);
});
afterAll(() => d.stop());

/** A consumer that notes each entry in a table, and hands its batch to `also` before it commits. */
function follow(
  name: string,
  interest: Interest,
  also: (batch: Batch) => unknown = () => {},
  throttle = new ConsumerThrottle(),
) {
  const consumer: Consumer = {
    name,
    interest,
    batchSize: 16,
    rebuildable: true,
    async apply(batch, sql) {
      const seqs = `{${batch.entries.map(({ seq }) => seq)}}`;
      await sql`insert into seen select ${batch.community.id}, ${name}, unnest(${seqs}::bigint[])`;
      await also(batch);
    },
  };
  const stop = new AbortController();
  const place = { store: d.store, errors: new ErrorReporter(pino({ level: 'silent' })), throttle };
  const running = runConsumer(place, consumer, { sql: d.store.reads, announce: vi.fn() }, stop.signal);
  onTestFinished(() => {
    stop.abort();
    return running;
  });
}

const progress = async (name: string, id: number) => (await d.store.cursors.progress([name], id))[0];
const caughtUp = (name: string, id: number) =>
  eventually(async () => expect((await progress(name, id)).behind).toBe(0));
const seen = async (name: string, id: number) =>
  (await d.database.admin`select seq::float8 from seen where consumer = ${name} and community = ${id} order by 1`).map(
    (row) => row.seq,
  );
const stored = async (id: number) =>
  (await d.database.admin`select seq::float8 from events where community = ${id} order by 1`).map((row) => row.seq);

async function filled(count: number, content?: string) {
  const community = await d.community();
  const [client, key] = [await community.connect(), newKey()];
  const events = Array.from({ length: count }, (_, i) => key.sign({ content: `${i} ${content}` }));
  await Promise.all(events.map((event) => client.publish(event)));
  return { ...community, client, key, events };
}

test('starts cold, then follows, and gives events, removals and acts in order', async () => {
  const { id, host, client, key, events } = await filled(20, 'a\u0000\n');
  const old = key.sign({ created_at: 1000 });
  await d.meridian(['import', '--host', host], JSON.stringify(old));
  await client.publish(key.sign({ kind: 5, tags: [['e', events[0].id]] }));
  const got: LogEntry[] = [];
  const interest = { kinds: [1], bodies: true, removals: true, acts: true, erased: true };
  follow('all', interest, (batch) => batch.community.id === id && got.push(...batch.entries));
  await caughtUp('all', id);
  const late = key.sign();
  await client.publish(late);
  await caughtUp('all', id);

  expect(got).toMatchObject([
    { type: 'act', action: 'community_created' },
    { type: 'act', action: 'granted', row: expect.arrayContaining(['owner']) },
    { type: 'erased', id: events[0].id },
    ...events.slice(1).map((event) => ({ type: 'event', id: event.id, event, imported: false })),
    { event: old, imported: true, acceptedAt: expect.closeTo(Date.now(), -6) },
    { type: 'removal', action: 'deleted', id: events[0].id, kind: 1, audience: 0, eventSeq: got[2].seq },
    { event: late },
  ]);
});

test('bounds the bodies of a batch', async () => {
  const { id } = await filled(12, 'x'.repeat(250_000));
  const sizes: number[] = [];
  follow('large', { bodies: true }, (batch) => batch.community.id === id && sizes.push(batch.entries.length));
  await caughtUp('large', id);
  expect(sizes).toEqual([8, 4]);
});

test('shows a failing community as degraded, keeps nothing of its batch, and serves the others', async () => {
  const [bad, stuck, good] = [await filled(3), await filled(3), await filled(40)];
  let broken = true;
  follow('flaky', {}, async ({ community }) => {
    if (broken && community.id === bad.id) throw new Error('it broke');
    if (community.id === stuck.id) await eventually(() => expect(broken).toBe(false));
  });
  await caughtUp('flaky', good.id);
  await eventually(async () =>
    expect(await progress('flaky', bad.id)).toMatchObject({ state: 'degraded', error: 'it broke' }),
  );
  expect(await seen('flaky', bad.id)).toEqual([]);
  expect((await progress('flaky', bad.id)).lagSeconds).toBeGreaterThan(0);
  expect((await progress('flaky', good.id)).state).toBe('live');
  broken = false;
  await caughtUp('flaky', bad.id);
  expect(await seen('flaky', bad.id)).toEqual(await stored(bad.id));
  expect(await progress('flaky', bad.id)).toMatchObject({ state: 'live', error: null });
});

test('fences off a holder whose lease was taken, and a batch that was already taken', async () => {
  const { id } = await filled(1);
  const { cursors } = d.store;
  const first = await cursors.hold('fenced', 'one', 60);
  expect(await cursors.hold('fenced', 'two', 60)).toBeUndefined();
  await cursors.release('fenced', 'one');
  const second = await cursors.hold('fenced', 'two', 60);
  const [{ community }] = (await cursors.due('fenced', 0)).filter((due) => due.community.id === id);
  const batch = { ...(await cursors.read(id, {}, 0, 10)), community };
  const effect = vi.fn(async () => {});
  await expect(cursors.advance(first as never, batch, effect)).rejects.toMatchObject({ code: 'MR002' });
  await cursors.advance(second as never, batch, effect);
  await expect(cursors.advance(second as never, batch, effect)).rejects.toMatchObject({ code: 'MR002' });
  expect(effect).toHaveBeenCalledOnce();
});

test('still advances while the intake stays saturated', async () => {
  const { id } = await filled(40);
  follow('patient', { kinds: [1] }, undefined, Object.assign(new ConsumerThrottle(), { waiting: 10_000 }));
  await caughtUp('patient', id);
  expect(await seen('patient', id)).toEqual(await stored(id));
});

test('tells an import from live traffic, and takes all of it', async () => {
  const { id, key } = await filled(2);
  const { cursors } = d.store;
  expect(await cursors.isImporting(id, 2)).toBe(false);
  const drafts = Array.from({ length: 40 }, (_, i) => key.sign({ content: `old ${i}` })).map((event) => ({
    event,
    json: serializeEvent(event),
    audience: Audience.everyone,
    implied: [],
  }));
  await d.store.of(await d.store.directory.get(id)).commit(null, drafts, { imported: true });
  const acceptedIn = (interval: string) =>
    d.database.admin`update events set accepted_at = now() + ${interval}::text::interval where community = ${id}`;
  await acceptedIn('-2 s');
  expect(await cursors.isImporting(id, 40)).toBe(false);
  await acceptedIn('1 hour');
  expect([await cursors.isImporting(id, 40), await cursors.isImporting(id, 41)]).toEqual([true, false]);

  const asked = vi.spyOn(cursors, 'isImporting').mockResolvedValue(true);
  onTestFinished(() => asked.mockRestore());
  follow('yielding', { kinds: [1] });
  await caughtUp('yielding', id);
  expect(asked).toHaveBeenCalledWith(id, 256);
  expect(await seen('yielding', id)).toEqual(await stored(id));
});

test("a rebuild empties one community's rows and takes its log again, and a purge takes them in pieces", async () => {
  const { admin } = d.database;
  await admin`insert into consumer_tables values ('seen', 'again')`;
  const [one, other] = [await filled(20), await filled(2)];
  follow('again', {});
  await Promise.all([caughtUp('again', one.id), caughtUp('again', other.id)]);
  const stray = (id: number) => admin`insert into seen select ${id}, 'again', -generate_series(1, 5000)`;
  await Promise.all([stray(one.id), stray(other.id)]);
  expect(await d.store.cursors.rewind('again', one.id)).toBe(1);
  await caughtUp('again', one.id);
  expect(await seen('again', one.id)).toEqual(await stored(one.id));
  expect(await seen('again', other.id)).toHaveLength(5002);

  const left = await admin.begin(async (sql) => {
    await sql`update communities set state = 'deleted', erase_at = now() where id = ${other.id}`;
    const before = await sql`select from seen where community = ${other.id}`;
    await sql`select purge_community(${other.id}, 100)`;
    return before.length - (await sql`select from seen where community = ${other.id}`).length;
  });
  expect(left).toBe(100);
  await d.store.directory.purge(other.id);
  expect(await seen('again', other.id)).toEqual([]);
  expect(await seen('again', one.id)).toHaveLength(20);
});
