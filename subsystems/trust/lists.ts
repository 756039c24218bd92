// Follow lists, mute lists and reports, reduced to the keys that they name.

import { Audience } from '../../schema/audience.ts';
import type { Consumer } from '../../schema/consumer.ts';
import { isHex, tagValues } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import { CommunitySql, plainArray, type Querier } from '../../schema/sql.ts';
import type { TableSet } from '../../schema/tables.ts';

export const FOLLOW_LIST = 3;

const NAME = 'trust';
const KINDS = [FOLLOW_LIST, Kind.muteList, Kind.report];

export interface ListHead {
  readonly seq: number;
  readonly author: string;
  readonly bytes: number;
}

export interface StoredList {
  readonly seq: number;
  readonly author: string;
  readonly kind: number;
  readonly keys: Buffer;
}

interface Changes {
  /** The consumer's cursor. It is below the number that was asked about during a rebuild. */
  readonly through: number;
  readonly added: ListHead[];
  readonly removed: number[];
}

export const trustTables: TableSet = {
  leftOut: { trust_lists: 'its consumer builds it again' },
  rebuiltBy: NAME,
  eraser: 'erase_from_trust_lists',
};

/** It takes only what every reader of the community may read, so nothing that follows from it gives a secret away. */
export const trustConsumer: Consumer = {
  name: NAME,
  interest: { kinds: KINDS, bodies: true, removals: true },
  batchSize: 5000,
  rebuildable: true,
  lingerMs: 200,
  async apply({ community: { id }, entries }, sql) {
    const rows = entries.flatMap((entry) => {
      if (entry.type !== 'event' || entry.audience !== Audience.everyone || !entry.event) return [];
      const keys = [...new Set(tagValues(entry.event, 'p'))].filter((key) => isHex(key, 64));
      const { seq, kind, event } = entry;
      return keys.length > 0 ? { seq, kind, author: event.pubkey, keys: keys.join('') } : [];
    });
    if (rows.length > 0) {
      await sql`
        insert into trust_lists select ${id}, seq, author, kind, decode(keys, 'hex')
        from json_to_recordset(${JSON.stringify(rows)}::text::json) l(seq bigint, author text, kind integer, keys text)`;
    }
    const gone = entries.flatMap((entry) => (entry.type === 'removal' ? entry.eventSeq : []));
    if (gone.length > 0)
      await sql`delete from trust_lists where community = ${id} and seq = any (${plainArray(gone)}::text::bigint[])`;
  },
};

/** One community's lists. */
export class ListStore extends CommunitySql<Querier> {
  /** What the consumer has done since its cursor was at `after`, in one snapshot. Without that, only where it is now. */
  async changes(after: number | null): Promise<Changes> {
    const [changes] = await this.sql<Changes[]>`
      select through,
        (select coalesce(json_agg(l), '[]') from (
          select seq, author, length(keys) as bytes from trust_lists
          where community = ${this.community} and seq > ${after}::bigint) l) as added,
        (select coalesce(json_agg(event_seq), '[]') from acts
          where community = ${this.community} and seq > ${after}::bigint and seq <= through
            and event_kind = any (${plainArray(KINDS)}::integer[])) as removed
      from (select coalesce(max(seq), 0) as through from cursors where community = ${this.community} and consumer = ${NAME}) k`;
    return changes;
  }

  /** `offset 0` keeps each author a look-up in the index. */
  headsOf(authors: readonly string[]): Promise<ListHead[]> {
    return this.sql<ListHead[]>`
      select l.* from unnest(${plainArray(authors)}::text[]) key, lateral (
        select seq, author, length(keys) as bytes from trust_lists
        where author = key and community + 0 = ${this.community} offset 0) l`;
  }

  read(heads: readonly ListHead[]): Promise<StoredList[]> {
    return this.sql<StoredList[]>`
      select l.* from unnest(${plainArray(heads.map(({ seq }) => seq))}::bigint[]) wanted, lateral (
        select seq, author, kind, keys from trust_lists where community = ${this.community} and seq = wanted offset 0) l`;
  }
}
