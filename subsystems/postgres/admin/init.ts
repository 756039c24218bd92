import type { Sql, TransactionSql } from 'postgres';
import type { Connection } from '../../../schema/database.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { hasSqlState } from '../../../schema/sql.ts';
import { withSession } from '../client/connection.ts';
import { DatabaseFault } from '../client/faults.ts';
import { changeSchema, migrate } from './migrate.ts';
import { inDatabase, quoteName, type RoleNames, targetOf } from './roles.ts';

const REMEDY = 'MERIDIAN_ADMIN_DATABASE_URL must name an existing database, and a role with CREATEDB and CREATEROLE.';

/**
 * Creates the roles and the database that `relay` names, migrates it, and returns the migrations applied.
 * Every step may be repeated, so a run that was cut short is finished by the next.
 */
export async function init(admin: Connection, relay: Connection): Promise<string[]> {
  await prepare(admin, relay);
  return migrate(admin, relay);
}

/** The roles, and the database without its schema. */
export async function prepare(admin: Connection, relay: Connection): Promise<void> {
  const target = targetOf(relay);
  const altered = await withSession(admin, REMEDY, async (sql) => {
    const done = await changeSchema(sql, (transaction) => createRoles(transaction, target));
    await createDatabase(sql, target);
    return done;
  });
  await withSession(inDatabase(admin, target), REMEDY, (sql) =>
    changeSchema(sql, (transaction) => claimDatabase(transaction, target)),
  );
  if (altered) return;
  // Any role may set its own defaults, and its login shows that the password needs no change.
  const remedy = `Put the role's present password in DATABASE_URL. ${askForAdminOption(target.runtime)}`;
  await withSession(relay, remedy, (sql) => changeSchema(sql, (transaction) => setDefaults(transaction, target)));
}

function askForAdminOption(role: string): string {
  return `To let the admin change ${quoteName(role)}, its creator or a superuser must run: GRANT ${quoteName(role)} TO the_admin WITH ADMIN OPTION`;
}

/** False if Postgres refuses. From version 16, CREATEROLE covers only the roles on which the admin has ADMIN OPTION. */
async function ifPermitted(sql: TransactionSql, work: (sql: TransactionSql) => Promise<unknown>): Promise<boolean> {
  try {
    await sql.savepoint(work);
    return true;
  } catch (error) {
    if (hasSqlState(error, /^42501$/)) return false;
    throw error;
  }
}

/** False if the runtime role exists, and the admin may not alter it. */
async function createRoles(sql: TransactionSql, target: RoleNames): Promise<boolean> {
  const [owner, runtime] = [quoteName(target.owner), quoteName(target.runtime)];
  const roles = await sql<{ name: string; powerful: boolean; login: boolean }[]>`
    select rolname as name, rolcanlogin as login, rolsuper or rolcreaterole or rolcreatedb as powerful
    from pg_roles where rolname in (${target.owner}, ${target.runtime})`;
  const existing = roles.find((role) => role.name === target.runtime);
  if (existing?.powerful) {
    throw new Failure(
      EXIT.config,
      `DATABASE_URL names ${runtime}, which is an admin role. Name a new role there, and \`meridian db init\` creates it.`,
    );
  }
  const owning = roles.find((role) => role.name === target.owner);
  if (!owning) await sql.unsafe(`create role ${owner} nologin`);
  if (!existing) await sql.unsafe(`create role ${runtime} login`);
  // An admin who is not a superuser can act for the owner only as its member.
  const claim = `${owning?.login ? `alter role ${owner} nologin;` : ''} grant ${owner} to current_user`;
  if (!(await ifPermitted(sql, (inner) => inner.unsafe(claim)))) {
    const [{ member }] = await sql<{ member: boolean }[]>`select pg_has_role(${target.owner}::name, 'usage') as member`;
    if (owning?.login || !member) {
      const finding = `The admin has no ADMIN OPTION on the role ${owner}, which it did not create`;
      throw new DatabaseFault('db-refused', finding, { remedy: askForAdminOption(target.owner) });
    }
  }
  return ifPermitted(sql, async (inner) => {
    await setDefaults(inner, target);
    if (!target.password) return;
    // The text of a statement is kept by pg_stat_statements and by a log of DDL, so the password goes as a parameter.
    await inner`
      select set_config('meridian.change', format('alter role %I password %L', ${target.runtime}::text, ${target.password}::text), true)`;
    await inner`do $$ begin execute current_setting('meridian.change'); end $$`;
  });
}

async function setDefaults(sql: TransactionSql, target: RoleNames): Promise<void> {
  const runtime = quoteName(target.runtime);
  await sql.unsafe(`
    alter role ${runtime} set idle_in_transaction_session_timeout = '10s';
    alter role ${runtime} set jit = off;
    alter role ${runtime} set search_path = public;
    alter role ${runtime} set synchronous_commit = on`);
}

async function createDatabase(sql: Sql, { database, owner }: RoleNames): Promise<void> {
  const found = await sql`select from pg_database where datname = ${database}`;
  if (found.length > 0) return;
  const create = `create database ${quoteName(database)} owner ${quoteName(owner)}`;
  await sql.unsafe(`${create} template template0 encoding 'UTF8' locale 'C'`).catch((error: unknown) => {
    // It cannot run in a transaction, so no lock keeps another `init` from being first.
    if (!hasSqlState(error, /^(42P04|23505)$/)) throw error;
  });
}

/** Managed services often hand out an empty database, which is taken over. One that is in other use is left alone. */
async function claimDatabase(sql: TransactionSql, target: RoleNames): Promise<void> {
  const database = quoteName(target.database);
  const [{ ours, empty, utf8 }] = await sql<{ ours: boolean; empty: boolean; utf8: boolean }[]>`
    select pg_get_userbyid(datdba) = ${target.owner}
        or exists (select from pg_tables where tablename = 'migrations' and tableowner = ${target.owner}) as ours,
      not exists (select from pg_stat_user_tables) as empty,
      pg_encoding_to_char(encoding) = 'UTF8' as utf8
    from pg_database where datname = current_database()`;
  if (!utf8 || !(ours || empty)) {
    const fault = utf8 ? 'holds tables of another owner' : 'is not encoded in UTF-8';
    throw new Failure(EXIT.config, `The database ${database} ${fault}. Name a new one in DATABASE_URL.`);
  }
  // Since Postgres 15 the public schema belongs to whoever owns the database.
  await sql.unsafe(`
    alter database ${database} owner to ${quoteName(target.owner)};
    revoke all on database ${database} from public;
    grant connect on database ${database} to ${quoteName(target.runtime)}, current_user`);
}
