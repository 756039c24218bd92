import { afterAll, beforeAll, expect, test } from 'vitest';
import { TABLES } from '../../../relay/ops/backup/tables.ts';
import { FEATURES } from '../../../relay/relay.ts';
import { openStore } from '../../../relay/runtime/database.ts';
import { newKey } from '../../../relay/test/support/keys.ts';
import { copyDatabase, type TestDatabase } from '../../../relay/test/support/postgres.ts';
import { LEFT_OUT } from '../../../relay/test/support/tables.ts';
import { serializeEvent } from '../../../schema/event.ts';
import { remask } from '../../../schema/index-keys.ts';
import type { Sql } from '../../../schema/sql.ts';
import { openPool } from '../../postgres/client/connection.ts';
import type { Store } from '../index.ts';
import { IncomingCommunity, readCommunityRow } from './incoming.ts';
import { inSnapshot, readRows } from './reader.ts';
import { BadRows, decodeRows, encodeRows, type Row } from './rows.ts';
import { RowWriter } from './writer.ts';

let database: TestDatabase;
let sql: Sql;
let store: Store;

beforeAll(async () => {
  database = await copyDatabase();
  sql = openPool({ url: database.env.DATABASE_URL, options: {} }, 3);
  store = openStore({ connection: { url: database.env.DATABASE_URL, options: {} }, secret: Buffer.alloc(32) }, 0);
});
afterAll(() => Promise.all([sql.end(), store.close()]));

async function columnsOf(table: string, type = '%') {
  const rows = await database.admin`
    select column_name as name from information_schema.columns
    where table_schema = 'public' and table_name = ${table} and udt_name like ${type}`;
  return rows.map(({ name }) => name as string).sort();
}

test('every table is either copied or left out for a reason by its subsystem', async () => {
  const tables = await database.admin`select tablename as name from pg_tables where schemaname = 'public'`;
  const known = [...TABLES.map(({ name }) => name), ...Object.keys(LEFT_OUT)];
  expect(known.sort()).toEqual(tables.map(({ name }) => name).sort());
});

test('every column of a copied table is accounted for', async () => {
  for (const { name, columns, fresh = [], belongs, digests = [], sealed } of TABLES) {
    const all = await columnsOf(name);
    expect([...columns, ...fresh, ...(belongs ? [] : ['community'])].sort(), name).toEqual(all);
    expect(sealed?.column, name).toBe(all.find((column) => column.includes('sealed')));
    // A run's id is the one uuid that is no digest.
    if (name !== 'workflow_runs') expect(digests.toSorted(), name).toEqual(await columnsOf(name, '%uuid'));
  }
});

test('a table that refers to a numbered one comes after it, and says so', async () => {
  const links = await database.admin`
    select conrelid::regclass::text as child, confrelid::regclass::text as parent from pg_constraint
    where contype = 'f' and confrelid <> 'communities'::regclass`;
  const place = (name: string) => TABLES.findIndex((table) => table.name === name);
  for (const { child, parent } of links.filter(({ child }) => place(child) >= 0)) {
    expect(place(parent), child).toBeLessThan(place(child));
    if (TABLES[place(parent)].number) expect(Object.values(TABLES[place(child)].refers ?? {}), child).toContain(parent);
  }
});

test("a feature's rows go when their community is purged", async () => {
  const purged = await database.admin`
    select conrelid::regclass::text as name from pg_constraint where contype = 'f' and confdeltype = 'c'
    union select name from consumer_tables`;
  const declared = FEATURES.flatMap(({ tables }) => tables?.copied ?? []).map(({ name }) => name);
  // The keys to a community's own buckets outlive it, until its objects there have been deleted.
  expect(declared.filter((name) => !purged.some((table) => table.name === name))).toEqual(['archive_buckets']);
});

test('raising the sequence never gives a number twice', async () => {
  const numbers: number[] = [];
  let raising = true;
  const take = async () => {
    while (raising) {
      const rows = await sql`select nextval('ingest_seq') as seq from generate_series(1, 200)`;
      numbers.push(...rows.map(({ seq }) => seq));
    }
  };
  const taking = Promise.all([take(), take()]);
  for (let i = 0; i < 30; i++) await sql`select raise_ingest_seq(${(numbers.at(-1) ?? 0) + 500})`;
  await sql`select raise_ingest_seq(50000000)`;
  raising = false;
  await taking;
  expect(new Set(numbers).size).toBe(numbers.length);
  await sql`select raise_ingest_seq(5)`;
  expect((await sql`select nextval('ingest_seq') as seq`)[0].seq).toBeGreaterThan(50_000_000);
  await expect(sql`select raise_ingest_seq(${2 ** 52})`).rejects.toMatchObject({ code: '22003' });
});

const asItIs = (value: Buffer) => value;
const draft = (event) => ({ event, json: serializeEvent(event), audience: 0, implied: [] });

/** A community with three megabytes of events, one of which has expired, and a copy of it that has no rows yet. */
async function begin(host: string) {
  const key = newKey();
  const from = await store.directory.create({
    hosts: [host],
    mode: 'open',
    self: key.pubkey,
    sealedKey: key.secret,
    owner: key.pubkey,
  });
  const events = Array.from({ length: 30 }, (_, i) =>
    key.sign({ content: String(i).repeat(60_000), tags: [['t', 'x']] }),
  );
  events.push(key.sign({ kind: 0 }), key.sign({ tags: [['expiration', '1']] }));
  await store.of(from).commit(null, events.map(draft));
  const { salt, mask } = remask(from.salt);
  const arrival = await IncomingCommunity.begin(sql, { ...from, salt, id: (await store.directory.allot()).id });
  const writer = new RowWriter({ community: arrival.community, seal: asItIs, mask });
  const copy = (spoil = (_table: string, _rows: Row[]) => {}) =>
    inSnapshot(sql, async (snapshot) => {
      for (const table of TABLES) {
        for await (const piece of readRows(snapshot, table, from, asItIs)) {
          expect(piece.length).toBeLessThan(1_500_000);
          const rows = decodeRows(piece, table.columns);
          spoil(table.name, rows);
          await arrival.step((step) => writer.write(step, table, encodeRows(rows)));
        }
      }
      return readCommunityRow(snapshot, from.id);
    });
  return { from, events, arrival, copy, to: { ...arrival.community, salt } };
}

const count = async (table: string, id: number) =>
  (await sql`select from ${sql(table)} where community = ${id}`).length;
const sweepAll = async () => {
  while (await store.directory.sweep(store));
};

test('a copy beside its original is left alone until it is whole, and then has keys of its own', async () => {
  const { from, events, arrival, copy, to } = await begin('whole.test');
  const standing = await copy();
  await sweepAll();
  await store.directory.purge(to.id);
  expect([await count('events', from.id), await count('events', to.id)]).toEqual([31, 32]);
  expect((await store.directory.list()).map(({ id }) => id)).not.toContain(to.id);
  await arrival.finish(standing, ['copy.test'], new Date().toISOString(), TABLES);
  expect(await arrival.giveUp()).toBe(false);
  await store.directory.change(from.id, () => ({ state: 'deleted', eraseAt: new Date(0) }));
  await sweepAll();
  expect((await store.of(to).commit(null, [draft(events[0])])).outcomes).toEqual(['duplicate']);
  expect(await sql`select from postings`).toHaveLength(31);
});

test('a copy whose copier has died is purged, and takes no more rows', async () => {
  const { arrival, copy, to } = await begin('dead.test');
  const standing = await copy();
  await sql`update arrivals set until = now() where community = ${to.id}`;
  await sweepAll();
  expect(await store.directory.get(to.id)).toBeUndefined();
  await expect(arrival.finish(standing, ['late.test'], new Date().toISOString(), TABLES)).rejects.toThrow(
    'cleared away',
  );
});

test.each([
  ['a body that is not the size on its card', (rows: Row[]) => rows[0].set('body', Buffer.from('{"id":"x"}'))],
  [
    'a card that is too long',
    (rows: Row[]) => rows[0].set('card', Buffer.concat([rows[0].get('card'), Buffer.alloc(1)])),
  ],
  ['rows out of order', (rows: Row[]) => rows.reverse()],
  ['a field too many', (rows: Row[]) => rows[0].fields.push(Buffer.alloc(4))],
])('%s is refused', async (name, spoil) => {
  const { arrival, copy, to } = await begin(`${name.replaceAll(' ', '-')}.test`);
  await expect(copy((table, rows) => table === 'events' && spoil(rows))).rejects.toThrow(BadRows);
  await arrival.giveUp();
  await arrival.purge();
  expect(await store.directory.get(to.id)).toBeUndefined();
});
