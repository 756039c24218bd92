import type { Sql, TransactionSql } from 'postgres';
import type { Connection } from '../../../schema/database.ts';
import { allowForPooler, withSession } from '../client/connection.ts';
import { checkMigrations } from './inspect.ts';
import { migrationFiles, shippedManifest } from './manifest.ts';
import { inDatabase, quoteName, type RoleNames, targetOf } from './roles.ts';

/** The admin's session in the target database. */
export function asAdmin<T>(admin: Connection, target: RoleNames, work: (sql: Sql) => Promise<T>): Promise<T> {
  const remedy = 'Check MERIDIAN_ADMIN_DATABASE_URL, and that `meridian db init` was run with it.';
  return withSession(inDatabase(admin, target), remedy, work);
}

/** One transaction at a time changes a database's schema. Nothing outlives it, so this works through a pooler. */
export function changeSchema<T>(client: Sql, work: (sql: TransactionSql) => Promise<T>): Promise<T> {
  return client.begin('isolation level read committed', async (sql) => {
    // The relay's own statements queue behind one that waits for a table, so it gives up before they would.
    await sql.unsafe(`
      set local statement_timeout = 0;
      select pg_advisory_xact_lock(hashtextextended('meridian migrate', 0));
      set local search_path = public;
      set local lock_timeout = '3s'`);
    return work(sql);
  }) as Promise<T>;
}

/**
 * Applies the missing migrations as the owner role, and returns their names. They commit together with this release's
 * manifest, so a running pod never finds a schema that no manifest describes.
 */
export function migrate(admin: Connection, relay: Connection): Promise<string[]> {
  const target = targetOf(relay);
  return asAdmin(admin, target, (client) => changeSchema(client, (sql) => applyPending(sql, target)));
}

async function applyPending(sql: TransactionSql, target: RoleNames): Promise<string[]> {
  const runtime = quoteName(target.runtime);
  await sql.unsafe(`
    set local role ${quoteName(target.owner)};
    create table if not exists migrations (
      name text primary key, applied_at timestamptz not null default now(), manifest jsonb);
    grant select on migrations to ${runtime}`);
  const applied = new Set((await sql<{ name: string }[]>`select name from migrations`).map(({ name }) => name));
  const pending = Object.keys(migrationFiles()).filter((name) => !applied.has(name));
  for (const name of pending) {
    await sql.unsafe(migrationFiles()[name].replace(/(?<!:):runtime\b/g, () => runtime));
    const manifest = name === pending.at(-1) ? JSON.stringify(shippedManifest()) : null;
    await sql`insert into migrations values (${name}, clock_timestamp(), ${manifest}::text::jsonb)`;
  }
  return pending;
}

/**
 * Fails unless the relay can log in and finds every migration of this release, and returns the connection to use.
 * That is enough for a command: an export must work on a database that has drifted. `inspect` is the whole check.
 */
export function checkDatabase(relay: Connection): Promise<Connection> {
  return withSession(relay, '', async (sql) => {
    const [fault] = await checkMigrations(sql);
    if (fault) throw fault;
    return allowForPooler(relay, sql);
  });
}
