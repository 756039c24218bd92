import { hash } from 'node:crypto';
import type { TransactionSql } from 'postgres';

// These queries read the same on Postgres 15 to 18, and after a dump and a restore. They need `search_path = public`.

export type Entries = Record<string, string>;

/**
 * The tables, views, sequences and functions in `public` that belong to no extension, named as GRANT names them.
 * $1 has the oids of objects to pass over.
 */
const OWN = `
  with ignored as (select unnest(string_to_array($1::text, ',')::oid[])), relations as (
    select c.*, case relkind when 'S' then 'sequence ' else 'table ' end || c.oid::regclass as name from pg_class c
    where relnamespace = to_regnamespace('public') and relkind in ('r', 'p', 'v', 'm', 'f', 'S') and c.oid not in (table ignored)
      and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')
  ), routines as (
    select p.*, 'routine ' || p.oid::regprocedure as name from pg_proc p
    where pronamespace = to_regnamespace('public') and p.oid not in (table ignored)
      and not exists (select from pg_depend where classid = 'pg_proc'::regclass and objid = p.oid and deptype = 'e')
  )`;

const OBJECTS = `${OWN}
  select name, concat_ws(' ',
      case relkind when 'r' then 'table' when 'v' then 'view' when 'S' then 'sequence' else 'kind ' || relkind::text end,
      case when relpersistence <> 'p' then 'unlogged' end, case when relrowsecurity then 'with row security' end,
      (select format('of %s by %s to %s cache %s%s', seqtypid::regtype, seqincrement, seqmax, seqcache,
         case when seqcycle then ' cycle' end) from pg_sequence where seqrelid = relations.oid)) as definition,
    -- Postgres 15 qualifies a view's columns where later versions do not.
    regexp_replace(pg_get_viewdef(oid, true), '\\w+\\.|\\s', '', 'g') as body
  from relations
  union all
  select format('column %s.%I', r.oid::regclass, attname), concat_ws(' ',
    format_type(atttypid, atttypmod), 'collate ' || nullif(nullif(attcollation, 0), 100)::regcollation,
    case when attnotnull then 'not null' end, 'identity ' || nullif(attidentity::text, ''),
    'generated ' || nullif(attgenerated::text, ''), 'default ' || pg_get_expr(adbin, adrelid, true)), null
  from relations r join pg_attribute on attrelid = r.oid and attnum > 0 and not attisdropped
  left join pg_attrdef on adrelid = r.oid and adnum = attnum
  where relkind <> 'S'
  union all
  -- Postgres 18 lists NOT NULL among the constraints.
  select format('constraint %I on %s', conname, r.oid::regclass), pg_get_constraintdef(k.oid, true) ||
    case when exists (select from pg_trigger where tgconstraint = k.oid and tgenabled <> 'O') then ' disabled' else '' end,
    null
  from relations r join pg_constraint k on conrelid = r.oid and contype <> 'n'
  union all
  -- REINDEX CONCURRENTLY keeps an invalid copy while it runs.
  select 'index ' || indexrelid::regclass, pg_get_indexdef(indexrelid, 0, true), null
  from relations r join pg_index on indrelid = r.oid and indisvalid and indexrelid not in (table ignored)
  union all
  select format('trigger %I on %s', tgname, r.oid::regclass),
    pg_get_triggerdef(t.oid, true) || case when tgenabled <> 'O' then ' disabled' else '' end, null
  from relations r join pg_trigger t on tgrelid = r.oid and not tgisinternal
  union all
  select format('rule %I on %s', rulename, r.oid::regclass), pg_get_ruledef(w.oid, true), null
  from relations r join pg_rewrite w on ev_class = r.oid and rulename <> '_RETURN'
  union all
  select name, concat_ws(' ', 'returns ' || prorettype::regtype, case when prosecdef then 'security definer' end),
    concat_ws(' ', pg_get_function_arguments(oid), pg_get_function_result(oid), provolatile, proisstrict, proconfig,
      prosrc, pg_get_function_sqlbody(oid))
  from routines`;

const SELVES = `selves as (select oid as self from pg_roles where pg_has_role($2::name, oid, 'member'))`;

/** What role $2 can do, whether by its own grants, by PUBLIC's, or as any role that it can become. */
const RIGHTS = `${OWN}, ${SELVES}
  select name, string_agg(distinct held collate "C", ', ' order by held collate "C") as definition from selves, lateral (
    select name, p as held from relations, unnest('{select,insert,update,delete,truncate,references,trigger}'::text[]) p
    where relkind <> 'S' and has_table_privilege(self, oid, p)
    union all
    select name, format('%s (%I)', p, attname) from relations r, unnest('{select,insert,update,references}'::text[]) p,
      pg_attribute
    where attrelid = r.oid and attacl is not null and not attisdropped
      and has_column_privilege(self, r.oid, attnum, p) and not has_table_privilege(self, r.oid, p)
    union all
    select name, p from relations, unnest('{usage,select,update}'::text[]) p
    where case when relkind = 'S' then has_sequence_privilege(self, oid, p) end
    union all
    select name, 'execute' from routines where has_function_privilege(self, oid, 'execute')
    union all
    -- Managed services add schemas that anyone may use.
    select 'schema ' || oid::regnamespace, p from pg_namespace, unnest('{usage,create}'::text[]) p
    where nspname !~ '^pg_' and (p = 'create' or nspname = 'public') and has_schema_privilege(self, oid, p)
    union all
    select 'database', p from unnest('{connect,create,temporary}'::text[]) p
    where has_database_privilege(self, current_database(), p)
    union all
    -- It turns triggers and foreign keys off.
    select 'parameter session_replication_role', 'set'
    where has_parameter_privilege(self, 'session_replication_role', 'set')
  ) rights group by name`;

const STRAYS = `${OWN}
  select name from (select name, relowner as owner from relations union all select name, proowner from routines
    union all select 'schema public', nspowner from pg_namespace where nspname = 'public') objects
  where owner not in ((select datdba from pg_database where datname = current_database()), 'pg_database_owner'::regrole)
  order by name desc`;

/** Of the added objects that $3 names, those that change neither what role $2 can do nor what its statements do. */
const HARMLESS = `${OWN}, ${SELVES}, added as (select jsonb_array_elements_text($3::text::jsonb)),
  kept as (select oid from relations where name not in (table added))
  select oid::text, name from relations r
  where name in (table added)
    and not exists (select from pg_inherits where r.oid in (inhrelid, inhparent)
      and (inhrelid in (table kept) or inhparent in (table kept)))
    and not exists (select from pg_constraint where conrelid = r.oid and confrelid in (table kept))
    -- Through a view or a trigger, a write could reach history.
    and not exists (select from selves where has_table_privilege(self, r.oid, 'delete, truncate, trigger')
      or has_any_column_privilege(self, r.oid, 'insert, update'))
  union all
  select indexrelid::text, 'index ' || indexrelid::regclass from pg_index
  where 'index ' || indexrelid::regclass in (table added) and indrelid in (table kept)
    and not (indisunique or indisexclusion)
  union all
  -- An overload could take the place of a function that the relay calls.
  select oid::text, name from routines r
  where name in (table added) and not prosecdef and not exists (select from pg_proc p where proname = r.proname
    and pronamespace in ('pg_catalog'::regnamespace, r.pronamespace) and 'routine ' || p.oid::regprocedure not in (table added))
  order by name`;

/** An object that the manifest does not have, and that the relay can work beside. */
export interface Extra {
  oid: string;
  name: string;
}

const oidsOf = (extras: readonly Extra[]): string => extras.map(({ oid }) => oid).join();

interface Row {
  name: string;
  definition: string;
  body?: string | null;
}

function entriesOf(rows: Row[]): Entries {
  const text = ({ definition, body }: Row): string =>
    body ? `${definition} #${hash('sha256', body).slice(0, 16)}` : definition;
  // `Object.fromEntries` makes a hidden class for each name, and a pod does this on its clients' thread every minute.
  const entries: Entries = Object.create(null);
  for (const row of rows.sort((a, b) => (a.name < b.name ? -1 : 1))) entries[row.name] = text(row);
  return entries;
}

/** Each object's definition, with a digest in place of a body. */
export async function readObjects(sql: TransactionSql, ignored: readonly Extra[] = []): Promise<Entries> {
  return entriesOf(await sql.unsafe<Row[]>(OBJECTS, [oidsOf(ignored)]));
}

export async function readRights(
  sql: TransactionSql,
  runtime: string,
  ignored: readonly Extra[] = [],
): Promise<Entries> {
  return entriesOf(await sql.unsafe<Row[]>(RIGHTS, [oidsOf(ignored), runtime]));
}

/** The objects that are not the database owner's. Tables come before their sequences. */
export async function readStrays(sql: TransactionSql, ignored: readonly Extra[] = []): Promise<string[]> {
  return (await sql.unsafe<Row[]>(STRAYS, [oidsOf(ignored)])).map(({ name }) => name);
}

export async function readExtras(sql: TransactionSql, runtime: string, added: readonly string[]): Promise<Extra[]> {
  return added.length === 0 ? [] : sql.unsafe<Extra[]>(HARMLESS, ['', runtime, JSON.stringify(added)]);
}

/** The rights in `held` that `allowed` lacks, by object. */
export function rightsBeyond(held: Entries, allowed: Entries): [object: string, rights: string][] {
  return Object.entries(held).flatMap(([object, rights]) => {
    const beyond = rights.split(', ').filter((right) => !allowed[object]?.split(', ').includes(right));
    return beyond.length > 0 ? [[object, beyond.join(', ')]] : [];
  });
}
