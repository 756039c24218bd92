import type postgres from 'postgres';
import type { Community, Head, Mode } from '../../../schema/community.ts';
import type { Grant } from '../../../schema/grants.ts';
import { plainArray, type Sql, type Transaction } from '../../../schema/sql.ts';
import { type AccessDelta, GRANTS_AT_ONCE, VIEW_MARKS } from '../../../schema/workspace.ts';

export function selectCommunities(
  sql: Sql | Transaction,
  where: postgres.Fragment = sql`true`,
): postgres.PendingQuery<Community[]> {
  return sql`
    select id, state, mode, settings, salt, self, sealed_key as "sealedKey", created_at as "createdAt",
      erase_at as "eraseAt", array(select host from hosts where community = id order by not canonical, host) as hosts
    from communities where ${where} order by id`;
}

function inMs(sql: Sql | Transaction, column: string): postgres.Fragment {
  return sql`(extract(epoch from ${sql(column)}) * 1000)::bigint as ${sql(column)}`;
}

/** The column `interest` also holds the other terms of a program, so the audit log's digest of a row covers them. */
export function grantColumns(sql: Sql | Transaction): postgres.Fragment {
  return sql`seq, epoch, subject, scope, role, granter, justification, ${inMs(sql, 'recorded')}, ${inMs(sql, 'since')},
    ${inMs(sql, 'until')}, admits, sponsor, kinds,
    case when role = 'app' then interest - 'access' end as interest, interest -> 'access' as access,
    interest -> 'withinOwner' is not null as "withinOwner"`;
}

/** The mode and the state that the log shows at some time. Before it was created, a community was as good as deleted. */
async function settingsAt(sql: Sql, id: number, time: Date): Promise<Pick<Community, 'mode' | 'state'>> {
  const latest = (name: string): postgres.Fragment => sql`(
    select detail ->> ${name} from acts where community = ${id} and at <= ${time} and action like 'community\\_%'
      and detail ? ${name} order by seq desc limit 1)`;
  const [{ mode, state }] = await sql<{ mode: Mode | null; state: Community['state'] | null }[]>`
    select ${latest('mode')} as mode, ${latest('state')} as state`;
  return mode ? { mode, state: state ?? 'active' } : { mode: 'members', state: 'deleted' };
}

/**
 * The rows that a load needs: those last saved as live and all since, without the channel rows that a removal voids
 * and those removals themselves. The view forgets whatever else decides nothing.
 */
function selectLiveGrants(tx: Transaction, id: number): postgres.PendingQuery<Grant[]> {
  const saved = tx`live_grants where community = ${id}`;
  const since = tx`grants where community = ${id} and seq > coalesce((select through from ${saved}), 0)`;
  // A full join is never a nested loop, whatever Postgres's statistics say.
  return tx`
    select ${grantColumns(tx)} from (
      select g.* from unnest((select seqs from ${saved})) live(number), lateral (
        select * from grants where community = ${id} and seq = live.number offset 0) g
      union all select * from ${since}) candidates
    full join (
      select scope, subject, max(seq) as removal from ${since} and role = 'removed' and scope <> 0 group by scope, subject
    ) removals using (scope, subject)
    where coalesce(seq, 0) > coalesce(removal, 0) order by seq`;
}

/** A large community's rows would keep the thread busy for a second, so `pause` is awaited after each full part. */
async function inParts(
  query: postgres.PendingQuery<Grant[]>,
  { query_timeout }: Sql['options'],
  pause?: () => Promise<void>,
): Promise<Grant[]> {
  const grants: Grant[] = [];
  // The driver gives a cursor no deadline, so each part has the one of a statement.
  const deadline = query_timeout ? setTimeout(() => query.cancel().catch(() => {}), query_timeout * 1000) : undefined;
  try {
    for await (const part of query.cursor(GRANTS_AT_ONCE)) {
      deadline?.refresh();
      grants.push(...part);
      if (part.length === GRANTS_AT_ONCE) await pause?.();
    }
    return grants;
  } finally {
    clearTimeout(deadline);
  }
}

/** What was recorded after number `after`, in one snapshot. With a `time`, what was recorded by then, but no grants. */
export async function readAccess(
  sql: Sql,
  id: number,
  after: number,
  time: Date | null,
  pause?: () => Promise<void>,
): Promise<AccessDelta | undefined> {
  const range = sql`community = ${id} and seq > ${after}`;
  const lostText = sql`community = ${id} and seq = any (array(
    select seq from redactions where community = ${id} and act > ${after} and ${after > 0}))`;
  const by = sql`recorded <= coalesce(${time}::timestamptz, 'infinity')`;
  const loading = after === 0 && !time;
  const candidates = sql`, (
    select coalesce(cardinality(seqs), 0) + (select count(*) from grants where community = ${id} and seq > coalesce(through, 0))
    from (select) one left join live_grants on community = ${id}) as candidates`;
  const [[head], [community], grants, channels, marks, redacted] = await sql.begin(
    'isolation level repeatable read read only',
    (tx) => [
      tx<(Head & Pick<AccessDelta, 'began' | 'candidates'>)[]>`
        select seq, epoch, current_timeline() as timeline, ${inMs(sql, 'began')} ${loading ? candidates : sql``}
        from heads where community = ${id}`,
      selectCommunities(tx, tx`id = ${id}`),
      loading
        ? inParts(selectLiveGrants(tx, id), sql.options, pause)
        : tx<Grant[]>`select ${grantColumns(sql)} from grants where ${range} and ${time === null} order by seq`,
      tx<
        { state: string }[]
      >`select distinct on (number) state from channels where ${range} and ${by} order by number, seq desc`,
      tx<{ type: (typeof VIEW_MARKS)[number]; key: string; detail: string | null }[]>`
      select type, key, detail from marks where ${range} and type = any (${plainArray(VIEW_MARKS)})
      union select type, key, detail from marks where ${lostText} and type = any (${plainArray(VIEW_MARKS)})`,
      tx<Pick<Grant, 'seq' | 'subject'>[]>`select seq, subject from grants where ${lostText}`,
    ],
  );
  if (!head) return undefined;
  return {
    ...head,
    began: time?.getTime() ?? head.began,
    community: time ? { ...community, ...(await settingsAt(sql, id, time)) } : community,
    grants,
    redacted,
    channels: channels.map(({ state }) => JSON.parse(state)),
    marks: marks.map((mark) => ({ ...mark, detail: JSON.parse(mark.detail ?? 'null') })),
  };
}
