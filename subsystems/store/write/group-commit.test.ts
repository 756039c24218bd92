import { afterAll, beforeAll, expect, test } from 'vitest';
import { seededRandom } from '../../../perf/load/random.ts';
import { type Deployment, deploy } from '../../../relay/test/support/deployment.ts';
import { newKey } from '../../../relay/test/support/keys.ts';
import { Audience } from '../../../schema/audience.ts';
import { deletionOf } from '../../../schema/deletion.ts';
import { type NostrEvent, serializeEvent } from '../../../schema/event.ts';
import { isDataError, isStaleEpoch } from '../../../schema/sql.ts';

let d: Deployment;
let all: Awaited<ReturnType<typeof open>>[];
beforeAll(async () => {
  d = await deploy({ MERIDIAN_CONSUMERS: 'none' });
  all = await Promise.all(Array.from({ length: 8 }, open));
});
afterAll(() => d.stop());

const key = newKey();

async function open() {
  const { id } = await d.community();
  const store = d.store.of((await d.store.directory.get(id)) as never);
  const { epoch } = (await d.store.router(id).head()) as { epoch: number };
  const accepted = (event: NostrEvent) => ({
    event,
    json: serializeEvent(event),
    audience: Audience.everyone,
    implied: [],
    deletion: deletionOf(event, []),
    unkept: false,
  });
  const commit = (events: NostrEvent[], decidedIn = epoch) => store.commit(decidedIn, events.map(accepted));
  return { id, epoch, store, commit };
}

async function transactionsOf(event: NostrEvent) {
  const rows = await d.database.admin`select xmin::text from events where substr(body, 8, 64) = ${event.id}`;
  return new Set(rows.map(({ xmin }) => xmin)).size;
}

test('communities that commit together get the outcomes, removals and postings that they would get alone', async () => {
  const random = seededRandom('groups');
  const pool = Array.from({ length: 40 }, (_, n) =>
    key.sign({
      kind: [1, 1, 0, 30_000][random(4)],
      created_at: 1000 + random(20),
      tags: [['d', `${random(3)}`], ...Array.from({ length: random(3) }, () => ['t', `${random(3)}`])],
      content: `${n}`,
    }),
  );
  pool.push(...[0, 1, 2, 3].map((n) => key.sign({ kind: 5, tags: [['e', pool[n].id]] })));
  const [together, alone] = [all.slice(0, 4), all.slice(4)];
  const [heads, names] = [new Map<number, number>(), new Map<number, string>()];
  const shown = async ({ id, commit }: (typeof all)[number], events: NostrEvent[]) => {
    const { previous, head, outcomes, erased } = await commit(events);
    const numbers = outcomes.filter((outcome) => typeof outcome === 'number');
    expect(previous).toBe(heads.get(id) ?? previous);
    expect(numbers.filter((seq) => seq <= previous || seq > head)).toEqual([]);
    heads.set(id, head);
    for (const [i, outcome] of outcomes.entries()) if (typeof outcome === 'number') names.set(outcome, events[i].id);
    return [outcomes.map((each) => names.get(each as number) ?? each), [...erased].map((seq) => names.get(seq)).sort()];
  };
  for (let round = 0; round < 40; round++) {
    const batches = together.map(() => Array.from({ length: 1 + random(2) }, () => pool[random(pool.length)]));
    const got = await Promise.all(together.map((each, i) => shown(each, batches[i])));
    for (const [i, each] of alone.entries()) expect(got[i]).toEqual(await shown(each, batches[i]));
  }
  const held = (id: number) => d.database.admin`
    select body, cardinality(terms) as terms,
      (select count(*) from postings p where p.term = any (e.terms) and p.card = e.card) as postings
    from events e where community = ${id} order by seq`;
  for (const [i, { id }] of together.entries()) expect(await held(id)).toEqual(await held(alone[i].id));
  const shared = await d.database.admin`select from events group by xmin::text having count(distinct community) > 1`;
  expect(shared.length).toBeGreaterThan(10);
});

test('a community that is locked delays nobody who would share its transaction', async () => {
  const event = key.sign();
  const [locked, others] = [all.slice(0, 2), all.slice(2)];
  const { late } = await d.database.admin.begin(async (sql) => {
    await sql`select from heads where community in ${sql(locked.map(({ id }) => id))} for update`;
    const late = Promise.all(locked.map(({ commit }) => commit([event])));
    await Promise.all(others.map(({ commit }) => commit([event])));
    expect(await transactionsOf(event)).toBeLessThan(others.length);
    return { late };
  });
  expect((await late).map(({ outcomes }) => outcomes)).toEqual([[expect.any(Number)], [expect.any(Number)]]);
});

test.each([
  ['whose epoch has ended', isStaleEpoch, ({ commit, epoch }, event) => commit([event], epoch - 1)],
  ['whose event Postgres refuses', isDataError, ({ commit }, event) => commit([{ ...event, sig: '\0' }])],
])('a community %s fails alone', async (_, isCause, fail) => {
  const event = key.sign();
  const results = await Promise.allSettled(all.map((each, i) => (i === 3 ? fail(each, event) : each.commit([event]))));
  const [failed] = results.splice(3, 1);
  expect(isCause(failed.reason)).toBe(true);
  expect(results).toMatchObject(results.map(() => ({ value: { outcomes: [expect.any(Number)] } })));
  expect((await all[3].commit([event])).outcomes).toEqual([expect.any(Number)]);
});

test("a shared transaction keeps its own read leases, and leaves another's to a commit that ends it", async () => {
  const leases = () => d.database.admin`select community from heads where leased_to is not null order by 1`.values();
  const [own, foreign] = [all.slice(1, 3), all[3]];
  for (const { store } of own) store.lease.seek();
  await d.database.admin`update heads set leased_to = 'another' where community = ${foreign.id}`;
  await expect.poll(leases).toHaveLength(3);
  const event = key.sign();
  await Promise.all(all.map(({ commit }) => commit([event])));
  expect((await leases()).flat()).toEqual(own.map(({ id }) => id).sort((a, b) => a - b));
  expect(await transactionsOf(event)).toBeLessThan(all.length - 1);
});
