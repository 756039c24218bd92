import type { Queries, Transaction } from '../../../schema/sql.ts';
import type { Table } from '../../../schema/tables.ts';

/** A table whose changes a trigger records during a move. Its rows go as they are, with all their columns. */
export interface Journalled extends Table {
  readonly key: readonly string[];
  /** All but identities, which never change. */
  readonly settable: readonly string[];
}

interface Entry {
  readonly name: string;
  readonly before: string | null;
  readonly after: string | null;
}

const ENTRIES_AT_ONCE = 500;

export async function journalledTables(sql: Queries, declared: readonly Table[]): Promise<Journalled[]> {
  const tables = await sql<(Journalled & { owned: boolean })[]>`
    select name, owned, json_agg(attname order by attnum) as columns,
      json_agg(attname) filter (where attidentity = '') as settable,
      json_agg(attname) filter (where coalesce(attnum = any (conkey), true)) as key
    from journalled_tables join pg_attribute on attrelid = relation and attnum > 0 and not attisdropped
      left join pg_constraint on conrelid = relation and contype = 'p'
    group by relation, name, owned order by relation`;
  return tables.map(({ owned, ...table }) => ({
    ...table,
    belongs: owned ? (id): string => `community = ${id}` : declared.find(({ name }) => name === table.name)?.belongs,
  }));
}

/** A statement that takes the rows before as $1 and the rows after as $2, both as JSON lists. */
function statementFor({ name, key, settable }: Journalled, { before, after }: Entry): string {
  const rows = (n: number): string =>
    `unnest(array(select value::${name} from json_array_elements_text($${n}::text::json)))`;
  const given = `with o as (select * from ${rows(1)}), n as (select * from ${rows(2)})`;
  const same = key.map((column) => `t.${column} = o.${column}`).join(' and ');
  if (before === null) return `${given} insert into ${name} overriding system value select * from n`;
  if (after === null) return `${given} delete from ${name} t using o where ${same}`;
  return `${given} update ${name} t set ${settable.map((column) => `${column} = n.${column}`).join()} from o, n where ${same}`;
}

/** The journal has only the number of an event that went. One that was not copied yet never will be. */
function removeEvents(sql: Transaction, community: number, run: readonly Entry[]): PromiseLike<unknown> {
  return sql`
    with gone as (
      delete from events where ctid = any (array(
        select (select ctid from events where community = ${community} and seq = value::bigint)
        from json_array_elements_text(${JSON.stringify(run.map(({ before }) => before))}::text::json)))
      returning rank, card, terms)
    delete from postings where ctid = any (array(
      select (select p.ctid from postings p where p.term = t.term and p.rank = g.rank and p.card = g.card limit 1)
      from gone g, unnest(g.terms) t(term)))`;
}

/** Neighbours that insert into one table, or delete from one, can share a statement. */
function runsOf(entries: readonly Entry[]): Entry[][] {
  const runs: Entry[][] = [];
  for (const entry of entries) {
    const last = runs.at(-1)?.[0];
    const alike =
      last?.name === entry.name && (['before', 'after'] as const).some((side) => !last[side] && !entry[side]);
    if (alike) runs.at(-1)?.push(entry);
    else runs.push([entry]);
  }
  return runs;
}

/** Makes on `target`, in their order, the changes that `snapshot` sees and the snapshot `since` did not. Returns how many. */
export async function replay(
  snapshot: Transaction,
  target: Transaction,
  tables: readonly Journalled[],
  community: number,
  since: string,
): Promise<number> {
  const pages = snapshot<Entry[]>`
    select name, before, after from move_journal
    where community = ${community} and not pg_visible_in_snapshot(xid, ${since}::text::pg_snapshot) order by id`;
  const apply = (run: Entry[]): PromiseLike<unknown> => {
    const table = tables.find(({ name }) => name === run[0].name);
    if (!table) return removeEvents(target, community, run);
    const sides = [run.flatMap(({ before }) => before ?? []), run.flatMap(({ after }) => after ?? [])];
    return target.unsafe(
      statementFor(table, run[0]),
      sides.map((rows) => JSON.stringify(rows)),
      { prepare: true },
    );
  };
  let count = 0;
  for await (const entries of pages.cursor(ENTRIES_AT_ONCE)) {
    await Promise.all(runsOf(entries).map(apply));
    count += entries.length;
  }
  return count;
}
