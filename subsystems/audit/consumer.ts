import type { Computation, Consumer, LogEntry, Services } from '../../schema/consumer.ts';
import { serializeEvent } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import { Chain } from './chain.ts';
import { EVERYTHING, extend, headTemplate, leafOf, linkOf, origin } from './format.ts';

export const AUDIT = 'audit';
export const BATCH_SIZE = 2048;

/** A proof carries every entry between its own and a signed head, so a fast chain is signed sooner. */
const MOST_UNSIGNED = 256;
const SIGNED_AT_ONCE = 20;

const ROOT: Computation<string, string> = { module: '#audit/worker.js' };

/** A head is chained like any event, but calls for no head of its own. */
const isHead = (logged: LogEntry): boolean => logged.type === 'event' && logged.kind === Kind.auditHead;

async function signHead({ sql, announce }: Services, community: number): Promise<void> {
  const last = await new Chain(sql, community).last();
  if (!last) throw new Error('An audit chain has lost its entries');
  const event = await announce(community, headTemplate(last), (writes) => [
    writes`select require_audit_entry(${community}, ${last.entry}, decode(${last.hash}, 'hex'))`,
  ]);
  await sql.batch([
    // The lock on the cursor keeps a purge from passing this row.
    sql`
      insert into audit_heads (community, entry, event)
      select community, ${last.entry}, ${serializeEvent(event)} from cursors
      where community = ${community} and consumer = ${AUDIT} for share on conflict do nothing`,
    sql`delete from audit_unsigned where community = ${community} and last <= ${last.entry}`,
    sql`update audit_unsigned set first = ${last.entry + 1}, since = now() where community = ${community}`,
  ]);
}

/** Chains every community's log, and signs a chain's head when an entry has waited `signAfterSeconds`. */
export function auditConsumer(signAfterSeconds: number): Consumer {
  return {
    name: AUDIT,
    interest: EVERYTHING,
    batchSize: BATCH_SIZE,
    rebuildable: false,
    // Each batch is a row for ever.
    lingerMs: 500,

    async apply({ community, entries, through }, sql, offload) {
      const root = await offload(ROOT, entries.map(leafOf).join('\n'));
      const chain = new Chain(sql, community.id);
      const next = extend((await chain.last()) ?? origin(community.self), linkOf(entries, through, root));
      await chain.append(next);
      if (entries.every(isHead)) return;
      await sql`
        insert into audit_unsigned (community, first, last) values (${community.id}, ${next.entry}, ${next.entry})
        on conflict (community) do update set last = excluded.last`;
    },

    async tend(services) {
      // In random order, so that chains which cannot be signed do not keep the others waiting.
      const due = await services.sql<{ community: number }[]>`
        select community from audit_unsigned
        where (since <= now() - make_interval(secs => ${signAfterSeconds}) or last - first >= ${MOST_UNSIGNED})
          and (select coalesce(erase_at > now(), true) from communities where id = community)
        order by random() limit ${SIGNED_AT_ONCE}`;
      const failures: unknown[] = [];
      for (const { community } of due) await signHead(services, community).catch((error) => failures.push(error));
      if (failures.length > 0) throw failures[0];
      return due.length === SIGNED_AT_ONCE;
    },
  };
}
