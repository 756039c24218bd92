import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { createDatabase, type TestDatabase } from '../../../relay/test/support/postgres.ts';
import { withSession } from '../client/connection.ts';
import { inspect } from './inspect.ts';

let database: TestDatabase;
beforeAll(async () => {
  database = await createDatabase();
});

async function faultsAfter(change: string, undo: string) {
  await database.admin.unsafe(change);
  onTestFinished(async () => void (await database.admin.unsafe(undo)));
  return withSession({ url: database.env.DATABASE_URL, options: {} }, '', inspect);
}

test.each([
  ['create index extra on events (kind)', 'drop index extra'],
  ['create index extra on events using brin (seq) where kind = 1', 'drop index extra'],
  ['create table extra as select * from acts', 'drop table extra'],
  ['create table extra (id serial primary key, note text unique check (true))', 'drop table extra'],
  ['create view extra as select kind from events; grant select on extra to public', 'drop view extra'],
  [`create function extra() returns integer language sql as 'select 1'`, 'drop function extra'],
])('what cannot affect the relay is only a warning: %s', async (change, undo) => {
  expect(await faultsAfter(change, undo)).toMatchObject([
    { code: 'schema-extra', harmless: true, finding: expect.stringContaining(' extra') },
  ]);
});

test.each([
  ['create unique index extra on events (kind)', 'drop index extra'],
  ['create table extra () inherits (events)', 'drop table extra'],
  ['create table extra (id integer references communities)', 'drop table extra'],
  ['create view extra as select * from grants; grant delete on extra to public', 'drop view extra'],
  ['create view extra as select * from grants; grant update (role) on extra to public', 'drop view extra'],
  [`create function extra() returns integer security definer language sql as 'select 1'`, 'drop function extra'],
  [`create function claim(text) returns integer language sql as 'select 1'`, 'drop function claim(text)'],
  [`create function length(varchar) returns integer language sql as 'select 1'`, 'drop function length(varchar)'],
])('what can is a fault: %s', async (change, undo) => {
  expect(await faultsAfter(change, undo)).toContainEqual(
    expect.objectContaining({ code: 'schema-drift', harmless: false }),
  );
});

test("an index's storage parameters are no drift", async () => {
  const alter = (how: string) => `alter index events_by_kind ${how}; alter index communities_pkey ${how}`;
  expect(await faultsAfter(alter('set (fillfactor = 70)'), alter('reset (fillfactor)'))).toEqual([]);
});
