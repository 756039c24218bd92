import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import type { Sql } from 'postgres';
import { beforeAll, describe, expect, test } from 'vitest';
import { adminUrl, createDatabase, type TestDatabase } from '../../../relay/test/support/postgres.ts';
import { openSession, withSession } from '../client/connection.ts';
import { requireBinaries } from '../embedded/binaries.ts';
import { init } from './init.ts';
import { inspect } from './inspect.ts';
import { shippedManifest } from './manifest.ts';
import { migrate } from './migrate.ts';
import { repair } from './repair.ts';

const at = (url: string | URL) => ({ url: String(url), options: {} });

let database: TestDatabase;
let role: string;
/** The runtime role's. A new session would spend most of its time on logging in and reading the catalogue. */
let session: Sql;
beforeAll(async () => {
  database = await createDatabase();
  role = new URL(database.env.DATABASE_URL).username;
  session = openSession(relay());
  return () => session.end();
});

const relay = () => at(database.env.DATABASE_URL);
const named = (statement: string) => statement.replaceAll('@', role);
const asRelay = (statement: string) => session.unsafe(named(statement));
const asSuperuser = (statement: string) => database.admin.unsafe(named(statement));
const faults = async () => (await inspect(session)).map(({ message }) => message);
const DENIED = { code: '42501' };

describe('the runtime role', () => {
  const history = ['audit_entries', 'audit_heads', 'grants', 'channels', 'commands', 'acts', 'redactions'];
  const counts = async (c: number) => {
    const each = ['audit_entries', 'grants', 'acts'].map(
      (t) => `(select count(*)::int from ${t} where community = ${c})`,
    );
    return (await asSuperuser(`select array[${each}] as n`))[0].n;
  };
  const community = async () => {
    const [{ id }] = await asRelay(
      `insert into communities (mode, salt, self, sealed_key) values ('open', '', '', '') returning id`,
    );
    await asRelay(`
      insert into heads (community) values (${id});
      select put_change(${id}, 0, 'k', null, '{"grants":[{"subject":"k","scope":0,"role":"owner","justification":""}]}', true);
      insert into audit_entries select n, n, ${id}, 1, 0, '', '' from generate_series(1, 3) n`);
    return id as number;
  };
  beforeAll(async () => void (await community()));

  test.each([
    ...history.flatMap((table) => [
      `update ${table} set community = community`,
      `delete from ${table}`,
      `truncate ${table}`,
      `merge into ${table} using (select) s on true when matched then delete`,
      `alter table ${table} rename to gone`,
      `drop table ${table}`,
    ]),
    `insert into audit_entries values (1, 1, 1, 1, 0, '', '') on conflict (community, entry) do update set size = 0`,
    `select clear_piece('audit', 1, 10)`,
    'delete from communities',
    'truncate communities cascade',
    'delete from heads',
    'delete from purges',
    'delete from usage_totals',
    'delete from usage_spans',
    `update events set body = ''`,
    `select setval('ingest_seq', 1)`,
    'alter sequence ingest_seq restart',
    `insert into consumer_tables values ('grants', 'search')`,
    `insert into migrations values ('999_later.sql')`,
    'update migrations set manifest = null',
    'create table extra ()',
    'create temporary table grants ()',
    'create schema @',
    'create index on events (kind)',
    'create view extra as select',
    `create function extra() returns integer language sql as 'select 1'`,
    'create trigger extra before insert on grants execute function refuse_revival()',
    'create rule extra as on insert to audit_entries do instead nothing',
    'create extension pgcrypto',
    'create publication extra',
    'alter table communities disable trigger revived',
    'alter table grants owner to @',
    'alter function purge_community security invoker',
    'drop function purge_community',
    'drop schema public cascade',
    'alter database @ set search_path = extra',
    'create database extra',
    'create role extra',
    'alter role @ superuser',
    'grant @_owner to @',
    'set role @_owner',
    'set session authorization @_owner',
    'set session_replication_role = replica',
    'alter system set fsync = off',
  ])('is refused: %s', async (statement) => {
    await expect(asRelay(statement)).rejects.toMatchObject(DENIED);
  });

  test('gains nothing by granting itself a right', async () => {
    await asRelay('grant delete on grants to @');
    await expect(asRelay('delete from grants')).rejects.toMatchObject(DENIED);
  });

  test('runs as the owner only the functions that were meant to, each with a fixed search path', async () => {
    const definers = await asSuperuser(`
      select proname, 'search_path=public, pg_temp' = any (proconfig) and not has_function_privilege('public', oid, 'execute') as safe,
        prosrc ~* '(delete from|update|truncate) +(${history.join('|')})\\M|clear_piece' as erases
      from pg_proc where prosecdef and pronamespace = 'public'::regnamespace`);
    expect(definers.filter(({ safe }) => !safe)).toEqual([]);
    const erasing = definers.filter(({ erases }) => erases).map(({ proname }) => proname);
    expect(erasing.sort()).toEqual(['purge_community', 'redact']);
  });

  test('can take the text out of a grant, but only by a logged act, and nothing of who held what', async () => {
    const id = await community();
    await asSuperuser(`update grants set justification = 'words' where community = ${id}`);
    const grants = () => asSuperuser(`select * from grants where community = ${id}`);
    const [before] = await grants();
    await asRelay(`select redact(${id}, '{${before.seq}}', '{digest}', 'vanished')`);
    expect([...(await grants())]).toEqual([{ ...before, justification: '' }]);
    expect([
      ...(await asSuperuser(`select action, detail from acts where community = ${id} order by seq`)),
    ]).toMatchObject([
      { action: 'granted', detail: { actor: 'k', subject: 'k', scope: 0, role: 'owner' } },
      { action: 'redacted' },
    ]);
  });

  test('purges only a community whose time has come, and cannot bring it back with part of its history gone', async () => {
    const [id, neighbour] = [await community(), await community()];
    const purge = async () => (await asRelay(`select purge_community(${id}, 1) as more`))[0].more;
    const set = (state: string, eraseAt: string) =>
      asRelay(`update communities set state = '${state}', erase_at = ${eraseAt} where id = ${id}`);
    expect(await purge()).toBe(false);
    await set('deleted', `now() + interval '1 day'`);
    expect(await purge()).toBe(false);
    await set('active', 'null');
    expect(await counts(id)).toEqual([3, 1, 1]);

    await set('deleted', 'now()');
    expect(await purge()).toBe(true);
    expect(await counts(id)).toEqual([2, 1, 1]);
    for (const state of ['active', 'suspended']) await expect(set(state, 'null')).rejects.toMatchObject(DENIED);
    while (await purge());
    expect([await counts(id), await counts(neighbour)]).toEqual([
      [0, 0, 0],
      [3, 1, 1],
    ]);
  });
});

test('a migration that waits for a table gives up, with the status for trying again', async () => {
  await database.admin.begin(async (sql) => {
    await sql`lock table migrations`;
    await expect(migrate(at(adminUrl()), relay())).rejects.toMatchObject({ code: 'db-busy', status: 75 });
  });
});

describe('drift', () => {
  const expectOnly = async (code: string, text: string) => {
    const found = await faults();
    expect(found).toEqual([expect.stringContaining(named(text))]);
    expect(found[0].split(':')[0]).toBe(code);
  };

  test('a fresh database has none', async () => {
    expect(await faults()).toEqual([]);
  });

  test.each([
    ['alter role @ superuser', 'alter role @ nosuperuser', 'is a superuser'],
    ['alter role @ createrole', 'alter role @ nocreaterole', 'has CREATEROLE'],
    ['alter role @ createdb', 'alter role @ nocreatedb', 'has CREATEDB'],
    ['alter role @ replication', 'alter role @ noreplication', 'has REPLICATION'],
    ['alter role @ bypassrls', 'alter role @ nobypassrls', 'has BYPASSRLS'],
    ['grant @_owner to @', 'revoke @_owner from @', 'member of "@_owner", which owns the database'],
    ['grant pg_write_all_data to @', 'revoke pg_write_all_data from @', 'member of "pg_write_all_data"'],
    ['create role @_x createrole role @', 'drop role @_x', 'member of "@_x", which has CREATEROLE'],
  ])('of the role is caught: %s', async (change, undo, text) => {
    await asSuperuser(change);
    await expectOnly('role-powerful', text).finally(() => asSuperuser(undo));
  });

  test('is caught in a role that the relay would have to switch to', async () => {
    await asSuperuser('create role @_y role @; alter role @ noinherit; grant delete on acts to @_y');
    await expectOnly('rights-excess', 'delete on table acts');
    await asSuperuser('drop owned by @_y; drop role @_y; alter role @ inherit');
  });

  test.each([
    ['grant delete on audit_entries to @', 'rights-excess', 'delete on table audit_entries'],
    ['grant truncate on grants to public', 'rights-excess', 'truncate on table grants'],
    ['grant update (role) on grants to @', 'rights-excess', 'update (role) on table grants'],
    ['grant update on sequence ingest_seq to @', 'rights-excess', 'update on sequence ingest_seq'],
    ['grant create on schema public to public', 'rights-excess', 'create on schema public'],
    ['grant temporary on database @ to @', 'rights-excess', 'temporary on database'],
    ['revoke insert on events from @', 'rights-missing', 'insert on table events'],
    ['revoke select on migrations from @', 'rights-missing', 'migrations'],
    ['revoke execute on function purge_community from @', 'rights-missing', 'execute on routine purge_community'],
    ['alter role @_owner login', 'owner-powerful', '"@_owner" can log in'],
    ['alter database @ owner to admin', 'owner-powerful', '"admin" can log in'],
    ['alter table grants owner to admin', 'owner-drift', 'table grants'],
    ['alter function purge_community owner to admin', 'owner-drift', 'routine purge_community'],
  ])('of rights is caught, and `db init` undoes it: %s', async (change, code, text) => {
    await asSuperuser(change);
    await expectOnly(code, text);
    await init(at(adminUrl()), relay());
    expect(await repair(at(adminUrl()), relay())).toEqual([]);
    expect(await faults()).toEqual([]);
  });

  const there = (change: string, back: string) => (statement: string) =>
    [statement.replace('%', change), statement.replace('%', back)] as const;
  test.each([
    ['alter table pods rename to old_pods', 'alter table old_pods rename to pods', 'table pods is missing'],
    [...there('unlogged', 'logged')('alter table postings set %'), 'table postings was changed'],
    [...there('enable', 'disable')('alter table events % row level security'), 'table events was changed'],
    ['alter table events add extra integer', 'alter table events drop extra', 'column events.extra was added'],
    [...there('bigint', 'integer')('alter table audit_entries alter size type %'), 'column audit_entries.size was'],
    [...there('drop', 'set')('alter table grants alter granter % not null'), 'column grants.granter was changed'],
    [...there('1', '0')('alter table heads alter seq set default %'), 'column heads.seq was changed'],
    [
      'alter table acts add constraint extra check (seq > 0)',
      'alter table acts drop constraint extra',
      'constraint extra',
    ],
    ['drop index events_by_id', 'create unique index events_by_id on events (id)', 'index events_by_id is missing'],
    ['create unique index extra on events (kind)', 'drop index extra', 'index extra was added'],
    [...there('32', '1')('alter sequence ingest_seq cache %'), 'sequence ingest_seq was changed'],
    [...there('disable', 'enable')('alter table communities % trigger revived'), 'trigger revived on communities was'],
    [
      'create trigger extra before insert on grants execute function refuse_revival()',
      'drop trigger extra on grants',
      'trigger extra on grants was added',
    ],
    ['create rule extra as on insert to acts do instead nothing', 'drop rule extra on acts', 'rule extra on acts'],
    [
      ...there('definer', 'invoker')('alter function clear_piece security %'),
      'routine clear_piece(text,integer,integer) was',
    ],
    [
      ...there('extra', 'public, pg_temp')('alter function purge_community set search_path = %'),
      'routine purge_community',
    ],
  ])('of the schema is caught, and never undone unasked: %s', async (change, undo, text) => {
    await asSuperuser(`set role @_owner; ${change}; reset role`);
    await expectOnly('schema-drift', text);
    expect(await repair(at(adminUrl()), relay())).toMatchObject([{ code: 'schema-drift' }]);
    await asSuperuser(`set role @_owner; ${undo}; reset role`);
    expect(await faults()).toEqual([]);
  });

  test.each([
    [`pg_get_functiondef('claim'::regproc)`, 'for no key update', '', 'routine claim(integer,bigint) was changed'],
    [
      `'create or replace view live_workflows as ' || pg_get_viewdef('live_workflows')`,
      ';',
      ' limit 1',
      'live_workflows',
    ],
  ])('of a body is caught: %s', async (source, from, to, text) => {
    const [{ definition }] = await asSuperuser(`select ${source} as definition`);
    await asSuperuser(definition.replace(from, to));
    await expectOnly('schema-drift', text).finally(() => asSuperuser(definition));
  });

  test('of the migrations is caught', async () => {
    const [last] = Object.keys(shippedManifest().migrations).slice(-1);
    await asSuperuser(`update migrations set name = 'x' where name = '${last}'`);
    await expectOnly('schema-behind', last);
    await asSuperuser(`update migrations set name = '${last}' where name = 'x'`);
    await asSuperuser(`insert into migrations values ('999_later.breaking.sql')`);
    await expectOnly('schema-ahead', '999_later.breaking.sql');
    await asSuperuser(`delete from migrations where name like '999%'`);
  });

  test("is not seen in an operator's ordinary upkeep", async () => {
    await asSuperuser(`
      create extension pg_stat_statements;
      create role @_reports; grant select on events to @_reports;
      create schema reports; grant usage on schema reports to public; create view reports.notes as select from events;
      alter table events set (autovacuum_vacuum_scale_factor = 0.01)`);
    await asSuperuser('reindex table concurrently events');
    expect(await faults()).toEqual([]);
  });

  test('is not seen after a dump and a restore', async () => {
    const { env, admin } = await createDatabase();
    const url = String(new URL(new URL(env.DATABASE_URL).pathname, adminUrl()));
    const run = (program: string, flags: string[], input?: Buffer) =>
      execFileSync(join(requireBinaries(), program), [...flags, url], { input, stdio: 'pipe' });
    const dump = run('pg_dump', []);
    await admin.unsafe(`drop schema public cascade; create schema public authorization pg_database_owner;
      grant usage on schema public to public`);
    run('psql', ['-X', '-v', 'ON_ERROR_STOP=1'], dump);
    expect(await withSession(at(env.DATABASE_URL), '', inspect)).toEqual([]);
  });
});
