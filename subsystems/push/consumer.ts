import { type Consumer, inPieces, type LoggedEvent } from '../../schema/consumer.ts';
import type { NostrEvent } from '../../schema/event.ts';
import type { NewJob } from '../../schema/jobs.ts';
import { Kind } from '../../schema/kinds.ts';
import { plainArray, type Queries } from '../../schema/sql.ts';
import { PushLeaseStore, WAKE } from './leases.ts';
import { termsOfEvent } from './terms.ts';

const MOST_PENDING = 1000;
const CHUNK_BYTES = 2 * 1024 * 1024;
const SWEEP = 100;

type Enqueue = (sql: Queries, jobs: readonly NewJob[]) => PromiseLike<unknown>;

/** Adds to `found`, by lease, the numbers of the events that the index offers it. */
async function match(
  sql: Queries,
  community: number,
  events: LoggedEvent[],
  found: Map<number, number[]>,
): Promise<void> {
  const audiences = new Map(events.map(({ seq, audience }) => [seq, audience]));
  const bodies = await sql<{ seq: number; body: string }[]>`
    select seq, body from events
    where community = ${community} and seq = any (${plainArray([...audiences.keys()])}::text::bigint[])`;
  const probes = bodies.flatMap(({ seq, body }) => {
    const event: NostrEvent = JSON.parse(body);
    const terms = termsOfEvent(event, audiences.get(seq) as number);
    return terms.map((term) => ({ seq, kind: event.kind, author: event.pubkey, term }));
  });
  // `offset 0` keeps each probe a look-up in the index.
  const rows = await sql<{ id: number; seqs: number[] }[]>`
    select m.id, json_agg(distinct p.seq order by p.seq) as seqs
    from json_to_recordset(${JSON.stringify(probes)}::text::json) p(seq bigint, kind integer, author text, term text),
      lateral (
        select l.id from push_terms t, lateral (select id, seq, holder from push_leases where id = t.lease offset 0) l
        where t.community = ${community} and t.term = p.term and p.kind = any (t.kinds)
          and l.seq < p.seq and l.holder <> p.author offset 0) m
    group by m.id`;
  for (const { id, seqs } of rows) found.set(id, [...(found.get(id) ?? []), ...seqs]);
}

/** Notes which events may concern which leases. Whether one does, and may be told, is for the job to decide. */
export function pushConsumer(enqueue: Enqueue): Consumer {
  return {
    name: 'push',
    // It reads bodies itself, so that a community without leases does not pay for them.
    interest: { removals: true },
    batchSize: 2000,
    rebuildable: false,
    enqueues: true,
    lingerMs: 200,
    async apply({ community: { id: community }, entries }, sql) {
      const [leased] = await sql`select true from push_terms where community = ${community} order by term limit 1`;
      if (!leased) return;
      const found = new Map<number, number[]>();
      const events = entries.filter((entry) => entry.type === 'event').filter(({ imported }) => !imported);
      for (const chunk of inPieces(events, CHUNK_BYTES)) await match(sql, community, chunk, found);
      if (found.size > 0) {
        // Jobs are locked before leases, as a job's holder does.
        await enqueue(
          sql,
          [...found.keys()].map((id) => ({ community, type: WAKE, key: String(id) })),
        );
        await sql`
          update push_leases l
          set pending = (l.pending || f.seqs)[cardinality(l.pending || f.seqs) - ${MOST_PENDING}::integer + 1:]
          from json_to_recordset(${JSON.stringify([...found].map(([id, seqs]) => ({ id, seqs })))}::text::json)
            f(id bigint, seqs bigint[])
          where l.id = f.id and l.sealed is not null`;
      }
      const gone = entries.flatMap((each) =>
        each.type === 'removal' && each.kind === Kind.pushLease ? each.eventSeq : [],
      );
      if (gone.length > 0) await new PushLeaseStore(sql, community).end('seq', gone);
    },
    async tend({ sql }) {
      const { count } = await sql`
        delete from push_leases where id = any (array(
          select id from push_leases where expires <= now() and community not in (select community from absent)
          order by expires limit ${SWEEP} for update skip locked))`;
      return count === SWEEP;
    },
  };
}
