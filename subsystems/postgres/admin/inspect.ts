import type { Sql, TransactionSql } from 'postgres';
import { hasSqlState } from '../../../schema/sql.ts';
import { DatabaseFault, type FaultCode } from '../client/faults.ts';
import {
  type Entries,
  type Extra,
  readExtras,
  readObjects,
  readRights,
  readStrays,
  rightsBeyond,
} from './catalogue.ts';
import { expectedManifest, inSnapshot, migrationFiles } from './manifest.ts';

const MOST_NAMED = 5;

/** No fault for no items. */
function fault(code: FaultCode, lead: string, items: readonly string[]): DatabaseFault[] {
  if (items.length === 0) return [];
  const rest = items.length > MOST_NAMED ? ` and ${items.length - MOST_NAMED} more` : '';
  return [new DatabaseFault(code, `${lead} ${items.slice(0, MOST_NAMED).join('; ')}${rest}`)];
}

/** The runtime role, and every role that it can become, is ordinary and owns nothing. */
async function checkRole(sql: TransactionSql, runtime: string): Promise<DatabaseFault[]> {
  const roles = await sql<{ name: string; power: string | null }[]>`
    select rolname as name, case
      when rolsuper then 'is a superuser' when rolcreaterole then 'has CREATEROLE' when rolcreatedb then 'has CREATEDB'
      when rolreplication then 'has REPLICATION' when rolbypassrls then 'has BYPASSRLS'
      when oid = (select datdba from pg_database where datname = current_database()) then 'owns the database'
      when rolname ~ '^pg_(write_all_data|(read|write)_server_files|execute_server_program|maintain)$'
        then 'passes over grants' end as power
    from pg_roles where pg_has_role(${runtime}::name, oid, 'member') order by rolname <> ${runtime}, rolname`;
  const found = roles.find(({ power }) => power);
  if (!found) return [];
  const through = found.name === runtime ? '' : `is a member of "${found.name}", which `;
  return [new DatabaseFault('role-powerful', `The relay's role "${runtime}" ${through}${found.power}`)];
}

async function checkOwner(sql: TransactionSql, ignored: readonly Extra[] = []): Promise<DatabaseFault[]> {
  const [{ name, powerful }] = await sql<{ name: string; powerful: boolean }[]>`
    select rolname as name, rolcanlogin or rolsuper as powerful
    from pg_database join pg_roles on pg_roles.oid = datdba where datname = current_database()`;
  if (!powerful) return fault('owner-drift', `A role other than "${name}" owns`, await readStrays(sql, ignored));
  return [new DatabaseFault('owner-powerful', `The database's owner "${name}" can log in, or is a superuser`)];
}

/** Later migrations may be there too, unless one is named as breaking. */
export async function checkMigrations(sql: Sql | TransactionSql): Promise<DatabaseFault[]> {
  const [{ version, prepared }] = await sql<{ version: number; prepared: boolean }[]>`
    select current_setting('server_version_num')::integer / 10000 as version,
      to_regclass('public.migrations') is not null as prepared`;
  if (version < 15) return [new DatabaseFault('db-version', `The server is Postgres ${version}`)];
  if (!prepared) return [new DatabaseFault('schema-missing', "The database has none of Meridian's tables")];
  const applied = (await sql<{ name: string }[]>`select name from public.migrations`).map(({ name }) => name);
  const known = Object.keys(migrationFiles());
  const pending = known.filter((name) => !applied.includes(name));
  const breaking = applied.filter((name) => name.endsWith('.breaking.sql') && !known.includes(name));
  return [
    ...fault('schema-behind', 'The database lacks', pending),
    ...fault('schema-ahead', 'This release cannot work after', breaking),
  ];
}

/** An index's definition, and that of its constraint, would show a change such as its fill factor. */
const withoutStorage = (definition?: string): string | undefined => definition?.replace(/ WITH \(\w+=[^)]*\)/, '');

function compareObjects(found: Entries, expected: Entries): DatabaseFault[] {
  const differences = [...new Set([...Object.keys(expected), ...Object.keys(found)])]
    .filter((name) => found[name] !== expected[name] && withoutStorage(found[name]) !== withoutStorage(expected[name]))
    // A table's name says more than those of its columns.
    .sort((a, b) => Number(b.startsWith('table')) - Number(a.startsWith('table')))
    .map((name) => `${name} ${name in found ? (name in expected ? 'was changed' : 'was added') : 'is missing'}`);
  return fault('schema-drift', 'The schema differs from its manifest:', differences);
}

/** An object that was added or dropped is reported once, as that. */
function compareRights(found: Entries, expected: Entries, drifted: (name: string) => boolean): DatabaseFault[] {
  const beyond = (held: Entries, allowed: Entries): string[] =>
    rightsBeyond(held, allowed)
      .filter(([object]) => !drifted(object))
      .map(([object, rights]) => `${rights} on ${object}`);
  return [
    ...fault('rights-excess', "The relay's role should not have", beyond(found, expected)),
    ...fault('rights-missing', "The relay's role lacks", beyond(expected, found)),
  ];
}

/**
 * Compares one database's roles, rights and schema with the manifest. It reads only the catalogue and `migrations`,
 * so its cost does not grow with the data. `runtime` is the session's own role, unless an admin asks about another.
 */
export function inspect(client: Sql, runtime?: string): Promise<DatabaseFault[]> {
  const inspecting = inSnapshot(client, async (sql) => {
    const role = runtime ?? (await sql<{ name: string }[]>`select session_user as name`)[0].name;
    // After either of these, whatever else differs is only a consequence.
    const powers = await checkRole(sql, role);
    const basic = powers.length > 0 ? powers : await checkMigrations(sql);
    if (basic.length > 0) return basic;

    const manifest = await expectedManifest(sql);
    if (!manifest) return checkOwner(sql);
    const all = await readObjects(sql);
    const extras = await readExtras(
      sql,
      role,
      Object.keys(all).filter((name) => !(name in manifest.objects)),
    );
    const objects = extras.length > 0 ? await readObjects(sql, extras) : all;
    const drifted = (name: string): boolean => name in objects !== name in manifest.objects;
    return [
      ...(await checkOwner(sql, extras)),
      ...compareObjects(objects, manifest.objects),
      ...compareRights(await readRights(sql, role, extras), manifest.rights, drifted),
      ...fault(
        'schema-extra',
        'The manifest does not have',
        extras.map(({ name }) => name),
      ),
    ];
  });
  return inspecting.catch((error: Error) => {
    if (error instanceof DatabaseFault) return [error];
    if (hasSqlState(error, /^42501$/)) return [new DatabaseFault('rights-missing', `Postgres: ${error.message}`)];
    throw error;
  });
}
