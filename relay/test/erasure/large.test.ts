import { expect, onTestFinished, test } from 'vitest';
import { type NostrEvent, nowSeconds, type Tag } from '../../../schema/event.ts';
import { ACCEPTED, EVENTUALLY, expectStored, publishAll, useDeployment } from '../support/acceptance.ts';
import { newKey } from '../support/keys.ts';
import { copyDatabase } from '../support/postgres.ts';
import { joinShard, move } from '../support/shards.ts';
import { storeUnsigned } from '../support/unsigned.ts';
import { anyId, team } from '../workspace/team.ts';

const d = useDeployment('auto');

/** More than a commit deletes itself. */
const MANY: Tag[] = Array.from({ length: 5200 }, (_, i) => ['t', String(i)]);
const LAST_TAG = { '#t': ['5199'] };

const rowsWith = async ({ id }: NostrEvent) =>
  (await d.database.admin`select from events where strpos(body, ${id}) = 8`).length;

/** Until it is released, nobody can delete these events' postings: whatever tried to would wait for ever. */
async function lockPostings(events: NostrEvent[]) {
  const sql = await d.database.admin.reserve();
  await sql`begin`;
  const { count } = await sql`
    select from events e, postings p
    where substr(e.body, 8, 64) in ${sql(events.map(({ id }) => id))} and p.term = e.terms[2000] and p.card = e.card
    for update of p`;
  expect(count).toBe(events.length);
  let held = true;
  const release = async () => {
    if (!held) return;
    held = false;
    await sql`rollback`;
    sql.release();
  };
  onTestFinished(release);
  return release;
}

test('each large erasure takes effect at once, holds up no writer, and is finished after a crash', async () => {
  const { community, owner, ann, bob } = await team(d, 'open');
  await Promise.all(['g', 'doomed'].map((id) => owner.create(id)));
  const large = (by, kind: number, ...tags: Tag[]) => by.post(kind, [...tags, ...MANY], 'enormous', nowSeconds() - 5);
  const kept = await ann.post(1, [MANY[5199]], 'enormous');
  const events = [
    await large(ann, 1),
    await large(ann, 9, ['h', 'g']),
    await large(ann, 1),
    await large(bob, 1),
    await large(ann, 3),
    await large(ann, 1, ['expiration', String(nowSeconds() + 3600)]),
    await large(ann, 9, ['h', 'doomed']),
  ];
  const [deleted, moderated, banned, , , expiring] = events;
  const app = newKey();
  await owner.call('installapp', app.pubkey, {});
  const release = await lockPostings(events);

  await ann.post(5, [['e', deleted.id]]);
  await owner.postIn('g', 9005, ['e', moderated.id]);
  await owner.call('banevent', banned.id);
  await bob.post(62, [['relay', 'ALL_RELAYS']]);
  await ann.post(3);
  await owner.postIn('doomed', 9008);
  await d.database.admin`update events set expires_at = 1 where strpos(body, ${expiring.id}) = 8`;
  await expect.poll(() => ann.client.count(LAST_TAG), EVENTUALLY).toBe(1);

  await expectStored(community, [LAST_TAG], [kept]);
  await expectStored(community, [{ ids: events.map(({ id }) => id) }], []);
  await expectStored(community, [{ search: 'enormous' }], [kept]);
  const { stdout } = await d.meridian(['export', '--host', community.host]);
  const feed = await community.call('/feed', { as: app, body: { after: 0 } });
  for (const text of [stdout, JSON.stringify(feed.json)]) expect(text.match(/enormous/g)).toHaveLength(1);
  expect(await ann.try(1)).toEqual(ACCEPTED);
  for (const event of events) expect(await rowsWith(event)).toBe(1);

  await d.relay.kill();
  await release();
  await d.restart();
  await expect.poll(() => d.database.admin`select from events where community < 0`, EVENTUALLY).toHaveLength(0);
  const [{ postings, terms }] = await d.database.admin`
    select (select count(*)::int from postings) as postings, (select sum(cardinality(terms))::int from events) as terms`;
  expect(postings).toBe(terms);
});

test('events with few tags are deleted in their commit however many go, since detaching them would take longer', async () => {
  const community = await d.community();
  const note = newKey().sign({ tags: MANY.slice(0, 3) });
  await storeUnsigned(
    d,
    community,
    0,
    Array.from({ length: 1500 }, () => ({ ...note, id: anyId() })),
  );
  const [[{ erased }], detached] = await d.database.admin.begin((sql) => [
    sql`select cardinality(erase_events(${community.id}, array_agg(id), 'purged')) as erased
      from events where community = ${community.id} and kind = 1`,
    sql`select from events where community = ${-community.id}`,
  ]);
  expect([erased, detached.length]).toEqual([1500, 0]);
});

test('a page of the log reads only its own removals, though it was planned when there were few', async () => {
  const { id } = await d.community();
  const sql = await d.database.admin.reserve();
  onTestFinished(() => sql`rollback`.then(() => sql.release()));
  const log = (count: number, eventId: Buffer | null) => sql`
    insert into acts (community, seq, action, event_id)
    select ${id}, nextval('ingest_seq'), 'deleted', ${eventId} from generate_series(1, ${count})`;
  const rowsForPage = async () => {
    const read = () =>
      sql`select sum(pg_stat_get_xact_tuples_returned(oid))::integer as rows from pg_class where relname like 'acts%'`;
    const [before] = await read();
    await sql`select read_log(${id}, 0, 100, 9e15::bigint, null, true, false, false)`;
    return (await read())[0].rows - before.rows;
  };
  await sql`begin`;
  await log(20_000, null);
  await sql`analyze acts`;
  const few = await rowsForPage();
  await log(1000, Buffer.from(anyId(), 'hex'));
  expect(few).toBeGreaterThan(0);
  expect(await rowsForPage()).toBe(few);
});

test('copies go even if the pod dies right after the commit that removed their original', async () => {
  const community = await d.community();
  const [key, client] = [newKey(), await community.connect()];
  const note = key.sign();
  await publishAll(client, note, newKey().sign({ kind: 6, content: JSON.stringify(note) }));
  // No answer waits for this removal, as none does after a crash.
  await d.database
    .admin`select erase_events(community, array[id], 'deleted') from events where strpos(body, ${note.id}) = 8`;
  await expect.poll(() => client.count({ kinds: [6] }), EVENTUALLY).toBe(0);
});

test('a key that vanishes while its community moves is erased on the new shard', async () => {
  const { community, owner, ann, bob } = await team(d);
  const second = await copyDatabase();
  await joinShard(d, 'second', second);
  await ann.create('g');
  await ann.post(
    9000,
    [
      ['h', 'g'],
      ['p', bob.pubkey],
    ],
    'her reason',
  );
  await ann.post(1, MANY);
  const stop = new Error('stopped');
  const phase = (reached: string) => {
    if (reached === 'compare') throw stop;
  };
  await expect(move(d.store, community.id, 'second', { phase })).rejects.toBe(stop);
  const copies = () => second.admin`
    select from events where community = ${community.id} and kind = 1
    union all select from grants where justification = 'her reason'`;
  expect(await copies()).toHaveLength(2);

  await ann.post(62, [['relay', 'ALL_RELAYS']]);
  await move(d.store, community.id, 'second');
  await expect.poll(copies, EVENTUALLY).toHaveLength(0);
  expect(await owner.client.count(LAST_TAG)).toBe(0);
  await expect.poll(() => owner.call('verifyaudit', {}), EVENTUALLY).toMatchObject({ status: 'valid' });
});
