import { describe, expect, onTestFinished, test } from 'vitest';
import {
  adminUrl,
  createDatabase,
  freePort,
  newDatabaseEnv,
  startPostgres,
} from '../../../relay/test/support/postgres.ts';
import { withSession } from '../client/connection.ts';
import { init } from './init.ts';
import { checkDatabase, migrate } from './migrate.ts';

const at = (url: string | URL) => ({ url: String(url), options: {} });
const run = (url: string | URL, statement: string) => withSession(at(url), '', (sql) => sql.unsafe(statement));
const changed = (url: string, parts: Partial<URL>) => Object.assign(new URL(url), parts);
const refusal = (status: number, text: string) => ({ status, message: expect.stringContaining(text) });

describe('init', () => {
  test('applies each migration once, however many run at once or afterwards', async () => {
    const relay = at(newDatabaseEnv().DATABASE_URL);
    const applied = (await Promise.all([1, 2, 3, 4].map(() => init(at(adminUrl()), relay)))).flat();
    const recorded = await run(relay.url, 'select name from migrations order by name');
    expect(applied.length).toBeGreaterThan(0);
    expect(applied).toEqual(recorded.map((row) => row.name));
    expect(await init(at(adminUrl()), relay)).toEqual([]);
  });

  test('gives the schema to a role that cannot log in, and the relay no DDL', async () => {
    const { env, admin } = await createDatabase();
    const owners = await admin`
      select distinct rolname, rolcanlogin from pg_class join pg_roles on pg_roles.oid = relowner
      where relnamespace = 'public'::regnamespace`;
    expect([...owners]).toEqual([{ rolname: `${new URL(env.DATABASE_URL).username}_owner`, rolcanlogin: false }]);
    for (const statement of [
      'create table extra ()',
      'create temporary table extra ()',
      'create schema extra',
      'drop table migrations',
      'delete from migrations',
      `set role ${owners[0].rolname}`,
    ]) {
      await expect(run(env.DATABASE_URL, statement), statement).rejects.toMatchObject({ cause: { code: '42501' } });
    }
    const [defaults] = await run(
      env.DATABASE_URL,
      `select current_setting('idle_in_transaction_session_timeout') as idle, current_setting('jit') as jit`,
    );
    expect(defaults).toEqual({ idle: '10s', jit: 'off' });
  });

  test("keeps one deployment's role out of another's database", async () => {
    const [one, other] = await Promise.all([createDatabase(), createDatabase()]);
    const crossed = changed(one.env.DATABASE_URL, { pathname: new URL(other.env.DATABASE_URL).pathname });
    await expect(run(crossed, 'select 1')).rejects.toMatchObject({ cause: { code: '42501' } });
  });

  test('takes names and passwords with quotes in them', async () => {
    const odd = encodeURIComponent(`O'dd "$&\\ :runtime`);
    const url = changed(newDatabaseEnv().DATABASE_URL, { username: odd, password: odd, pathname: odd });
    await init(at(adminUrl()), at(url));
    expect([...(await run(url, 'select current_user'))]).toEqual([{ current_user: decodeURIComponent(odd) }]);
  });

  test("leaves the runtime role's password out of the statements that Postgres keeps", async () => {
    const server = await startPostgres({ fsync: 'off', shared_preload_libraries: 'pg_stat_statements' });
    onTestFinished(server.destroy);
    const { env, admin } = await server.createDatabase();
    await admin`create extension pg_stat_statements`;
    const kept = (await admin`select query from pg_stat_statements`).map(({ query }) => query).join();
    expect(kept).toContain('alter role');
    expect(kept).not.toContain(new URL(env.DATABASE_URL).password);
  });

  test('takes over an empty database, and leaves one that is in use or not UTF-8', async () => {
    const prepare = async (options: string, statement = 'select 1') => {
      const url = new URL(newDatabaseEnv().DATABASE_URL);
      await run(adminUrl(), `create database ${url.username} template template0 ${options}`);
      await run(changed(adminUrl(), { pathname: url.pathname }), statement);
      return init(at(adminUrl()), at(url));
    };
    expect(await prepare('')).not.toEqual([]);
    await expect(prepare('', 'create table theirs ()')).rejects.toMatchObject(refusal(78, 'another owner'));
    await expect(prepare(`encoding 'LATIN1'`)).rejects.toMatchObject(refusal(78, 'UTF-8'));
  });

  test('refuses to make the admin the runtime role', async () => {
    const url = changed(adminUrl(), { pathname: 'relay' });
    await expect(init(at(adminUrl()), at(url))).rejects.toMatchObject(refusal(78, 'admin role'));
  });
});

describe('the start-up check', () => {
  test('names the remedy for a refused login, and for a missing database or schema', async () => {
    const { env, admin } = await createDatabase();
    await admin`drop table migrations`;
    for (const parts of [{ password: 'wrong' }, { pathname: 'absent' }, {}]) {
      const check = checkDatabase(at(changed(env.DATABASE_URL, parts)));
      await expect(check).rejects.toMatchObject(refusal(78, 'meridian db init'));
    }
  });

  test('accepts a newer schema, and refuses an older one until it is migrated', async () => {
    const { env, admin } = await createDatabase();
    const relay = at(env.DATABASE_URL);
    await admin`insert into migrations (name) values ('999_later.sql')`;
    await checkDatabase(relay);
    await admin.unsafe(`
      create temporary table kept (like migrations including all);
      drop schema public cascade;
      create schema public authorization pg_database_owner;
      create table public.migrations (like kept including all);
      alter table migrations owner to ${new URL(relay.url).username}_owner;
      grant usage on schema public to public;
      grant select on migrations to public`);
    await expect(checkDatabase(relay)).rejects.toMatchObject(refusal(78, 'meridian db migrate'));
    await migrate(at(adminUrl()), relay);
    await checkDatabase(relay);
  });

  test('says to try later when nothing listens', async () => {
    const url = changed(adminUrl(), { port: String(await freePort()) });
    await expect(checkDatabase(at(url))).rejects.toMatchObject(refusal(75, 'cannot be reached'));
  });
});
