import { type Generation, type Segment, type SegmentEntry, shortKey } from '../../schema/archive.ts';
import type { Community } from '../../schema/community.ts';
import { keeperOf } from '../../schema/deletion.ts';
import { entriesIn, type IndexEntry } from '../../schema/index-entry.ts';
import { IndexKeys } from '../../schema/index-keys.ts';
import { isGiftWrap } from '../../schema/kinds.ts';
import { CommunitySql, plainArray, type Querier, type RoutedSql, type Sql } from '../../schema/sql.ts';

/** A pass first erases by kind and by size, and then walks over a community's old hot events. */
export interface Pass {
  /** The sort key that the walk has come to. It is negative before the walk, and then holds `pruned`. */
  readonly reached: number;
  /** The sort key up to which hot events have been looked at for the limit on size. */
  readonly pruned: number;
  readonly due: boolean;
  /** Whether a segment that is not full may be written. */
  readonly mayFlush: boolean;
}

export interface ArchiveStatus {
  readonly events: number;
  readonly segments: number;
  readonly bytes: number;
  /** Segments that still hold an erased event, or are under an older key. */
  readonly toRewrite: number;
  readonly error: string | null;
}

/** A hot event that is about to move. */
export interface Moving extends SegmentEntry {
  readonly keeper: string | undefined;
}

/** A segment is cut short at this many index keys, and a transaction moves at most so many postings. */
const MOST_KEYS = 50_000;
const KEYS_AT_ONCE = 2000;
const ERASED_AT_ONCE = 500;
const HOLD = '1 minute';
const LITTER_AFTER = '10 minutes';
const BETWEEN_PASSES = '10 minutes';
const BETWEEN_FLUSHES = '1 day';

export function readSegments(sql: Querier, community: number, numbers: readonly number[]): Promise<Segment[]> {
  return sql<Segment[]>`
    select s.community, self, s.generation, "sealedKey", "sealedBucket", s.number, object, size, index_size as "indexSize"
    from unnest(${plainArray(numbers)}::integer[]) q(number)
    cross join lateral (select * from segments where community = ${community} and number = q.number limit 1) s
    left join lateral (select * from generations where community = s.community and generation = s.generation limit 1) g
      on true`;
}

/** A community whose archive has work to do that no process is doing. The one that has waited longest comes first. */
export async function dueArchive(sql: Sql): Promise<number | undefined> {
  const [due] = await sql<{ community: number }[]>`
    select community from archives a
    where held_until <= now() and (unfinished or due <= now() or community in (
        select community from segments where stale union all select community from archive_litter where due <= now()))
      and (select state from communities where id = a.community) <> 'deleted'
      and community in (select community from heads) and community not in (select community from moves where phase = 'leaving')
    order by held_until limit 1`;
  return due?.community;
}

/** The host of one community whose archive fails, if any does, and how many do. */
export function failingArchives(sql: Sql): Promise<{ host: string; count: number }[]> {
  return sql`
    select host, count(*) over () from archives join hosts using (community) join communities on id = community
    where error is not null and canonical and state <> 'deleted' order by host limit 1`;
}

/** Takes the sealed addresses of the buckets in which a purged community had segments. */
export function takeBuckets(sql: Sql, community: number): Promise<{ generation: number; sealed: Buffer }[]> {
  return sql`
    delete from archive_buckets where community = ${community} and not exists (select from communities where id = community)
    returning generation, sealed`;
}

/** What Postgres holds of one community's archive. Every change is safe beside another process that makes one too. */
export class ArchiveStore extends CommunitySql {
  readonly #indexKeys: IndexKeys;

  constructor(sql: RoutedSql, { id, salt }: Pick<Community, 'id' | 'salt'>) {
    super(sql, id);
    this.#indexKeys = new IndexKeys(salt);
  }

  /** Oldest first. The last is the one in use. */
  generations(): Promise<Generation[]> {
    return this.sql<Generation[]>`select * from generations where community = ${this.community} order by generation`;
  }

  /** Says whether it was the first to take that number. */
  async addGeneration({ generation, sealedKey, sealedBucket }: Generation): Promise<boolean> {
    const [, added] = await this.sql.run((sql) =>
      sql.batch([
        sql`select claim(${this.community}, null)`,
        sql`
        with keyed as (
          insert into archive_keys select ${this.community}, ${generation}, ${sealedKey}
          where ${generation} > all (select generation from archive_keys where community = ${this.community}) returning *
        ), placed as (
          insert into archive_buckets select community, generation, ${sealedBucket} from keyed where ${!!sealedBucket})
        select record_act(community, 'archive_key_added', jsonb_build_object('generation', generation)) from keyed`,
        sql`insert into archives (community) values (${this.community}) on conflict (community) do update set due = now()`,
      ]),
    );
    return added.length > 0;
  }

  async setBucket(generation: number, sealed: Uint8Array): Promise<void> {
    await this.sql`
      update archive_buckets set sealed = ${sealed} where community = ${this.community} and generation = ${generation}`;
  }

  /** Destroys the older keys that no object is sealed with. */
  async dropUnusedKeys(): Promise<void> {
    await this.sql.run((sql) =>
      sql.batch([
        sql`select claim(${this.community}, null)`,
        sql`
        delete from archive_keys where community = ${this.community}
          and generation < (select max(generation) from archive_keys where community = ${this.community})
          and generation not in (
            select generation from segments where community = ${this.community}
            union select generation from archive_litter where community = ${this.community})`,
        sql`
        delete from archive_buckets where community = ${this.community}
          and generation not in (select generation from archive_keys where community = ${this.community})`,
      ]),
    );
  }

  /** Starts a pass now, which leaves nothing for a later one. */
  async restart(): Promise<void> {
    await this.sql`
      insert into archives (community) values (${this.community})
      on conflict (community) do update set due = now(), reached = -1, flushed = '-infinity'`;
  }

  /** Takes a turn at the work, unless another process has it, or the community is changing shards. */
  async hold(): Promise<Pass | undefined> {
    const [pass] = await this.sql<Pass[]>`
      update archives set held_until = now() + ${HOLD}::interval where community = ${this.community} and held_until <= now()
        and community not in (select community from moves where phase = 'leaving')
      returning reached, -2 - reached as pruned, due <= now() as due, flushed < now() - ${BETWEEN_FLUSHES}::interval as "mayFlush"`;
    return pass;
  }

  /** Ends the turn. After a failure the next one comes some seconds later. */
  async release(more: boolean, error: string | null): Promise<void> {
    await this.sql`
      update archives set unfinished = ${more || error !== null}, error = ${error?.replaceAll('\0', '') ?? null},
        held_until = now() + ${error === null ? 0 : 5} * interval '1 second'
      where community = ${this.community}`;
  }

  /** Moves the pass on to a sort key, or with none ends it. A `restart` since the turn began is not undone. */
  async advance(from: Pass, reached: number | undefined, flushed: boolean): Promise<void> {
    await this.sql`
      update archives set reached = ${reached ?? -1}, flushed = case when ${flushed} then now() else flushed end,
        due = case when ${reached === undefined} then now() + ${BETWEEN_PASSES}::interval else due end
      where community = ${this.community} and reached = ${from.reached} and due <= held_until - ${HOLD}::interval`;
  }

  advancePruning(from: Pass, pruned: number): Promise<void> {
    return this.advance(from, -2 - pruned, false);
  }

  /** The oldest archived events of other kinds than these, lowest first: up to `most`, and any that tie with the last. */
  async oldestArchived(spared: readonly number[], most: number): Promise<IndexEntry[]> {
    const kinds = plainArray(spared);
    const [{ entries }] = await this.sql<{ entries: Buffer }[]>`
      with first as (
        select top from (select number, top from segments where community = ${this.community} order by bottom) s
        where (select true from archived where segment = s.number and community = ${this.community}
          and card_field(card, 1, 2) <> all (${kinds}::bigint[]) limit 1)
        limit 1)
      select coalesce(string_agg(int8send(rank) || int8send(seq) || card, '' order by rank), '') as entries from (
        select a.* from first, segments s, lateral (
          select rank, seq, card from archived where segment = s.number and community = s.community offset 0) a
        where s.community = ${this.community} and s.bottom <= first.top and rank <= first.top
          and card_field(card, 1, 2) <> all (${kinds}::bigint[])
        order by rank fetch first (${most}) rows with ties) oldest`;
    return entriesIn(entries);
  }

  /** Hot events above sort key `after` and below `before`, lowest first: `most`, and any that tie with the last. */
  async oldest(after: number, before: number, most: number): Promise<IndexEntry[]> {
    const keys = plainArray([this.#indexKeys.time(false), this.#indexKeys.time(true)]);
    const [{ entries }] = await this.sql<{ entries: Buffer }[]>`
      select oldest_events(${keys}, ${after}, ${before}, ${most}) as entries`;
    return entriesIn(entries);
  }

  /** The first of these events that fit one segment. It passes over those that are gone, or that must stay hot for now. */
  async read(candidates: readonly IndexEntry[]): Promise<{ entries: Moving[]; cut: boolean }> {
    if (candidates.length === 0) return { entries: [], cut: false };
    const rows = await this.sql<{ seq: number; sortKey: number; kind: number; keys: string; text: Buffer }[]>`
      select seq, rank as "sortKey", kind, keys, text from read_moving(${this.community}, ${plainArray(candidates.map(({ seq }) => seq))})`;
    const entries: Moving[] = [];
    let total = 0;
    for (const { seq, sortKey, kind, keys, text } of rows) {
      if (total >= MOST_KEYS) break;
      const recipient = isGiftWrap(kind) ? keeperOf(JSON.parse(text.toString())) : undefined;
      const keeper = recipient && this.#indexKeys.author(recipient);
      // A wrap is posted under its recipient's key as an author, which in a segment would pass for having written it.
      const own = keys.split(' ').filter((key, i) => i < 3 || key !== keeper);
      entries.push({
        seq,
        sortKey,
        keys: Array.from(new Set(own), (key) => this.#indexKeys.flipMask(key)),
        text,
        keeper,
      });
      total += own.length;
    }
    return { entries, cut: entries.length < rows.length };
  }

  /** Lists an object that is about to be written, and returns its segment's number: a new one, unless given. */
  async reserve({ generation }: Generation, object: string, number?: number): Promise<number> {
    const [reserved] = await this.claiming(
      (sql) => sql<{ number: number }[]>`
      with listed as (
        insert into archive_litter select community, ${object}, generation, now() + ${LITTER_AFTER}::interval
        from archive_keys where community = ${this.community} and generation = ${generation} returning object)
      update archives set last_segment = last_segment + ${number === undefined ? 1 : 0} from listed
      where community = ${this.community} returning last_segment as number`,
    );
    if (!reserved) throw new Error(`Generation ${generation} has ended`);
    return number ?? reserved.number;
  }

  /** Records a segment's new object, whose entries are in order. Rejects with an error for which `isFenced` may hold. */
  async put(segment: Segment, entries: readonly SegmentEntry[], former?: Segment): Promise<void> {
    const { number, generation, object, size, indexSize } = segment;
    const [top, bottom] = [entries[0].sortKey, entries[entries.length - 1].sortKey];
    const row = { number, generation, object, size, index_size: indexSize, bottom, top };
    const keys = Float64Array.from(new Set(entries.flatMap((entry) => entry.keys.map(shortKey)))).sort();
    await this.#put(former, row, [...keys], entries);
  }

  /** Drops a segment that has no event left. */
  drop(segment: Segment): Promise<void> {
    return this.#put(segment, { number: segment.number }, [], []);
  }

  /** Takes a new segment's events out of the hot tables, in transactions short enough for writers not to notice. */
  async move({ number, object }: Segment, moving: readonly Moving[]): Promise<void> {
    // An index fills its pages only if its keys come in order.
    const entries = moving.toSorted((a, b) => a.seq - b.seq);
    for (let start = 0, end = 0; start < entries.length; start = end) {
      for (let keys = 0; end < entries.length && keys < KEYS_AT_ONCE; end++) keys += entries[end].keys.length;
      const piece = entries.slice(start, end);
      await this.sql`
        select move_events(${this.community}, ${number}, ${object}, ${plainArray(piece.map(({ seq }) => seq))},
          ${plainArray(piece.map(({ keeper }) => keeper ?? 'NULL'))}, ${end === entries.length})`;
    }
  }

  /** A segment to rewrite: first those that hold something erased, but after a failure any, since one may be damaged. */
  async outdated(current: number): Promise<Segment | undefined> {
    const found = await this.sql<{ number: number }[]>`
      select number from segments where community = ${this.community} and (stale or generation < ${current})
      order by stale and (select error is null from archives where community = ${this.community}) desc, random() limit 1`;
    return found.length > 0 ? this.segment(found[0].number) : undefined;
  }

  async segment(number: number): Promise<Segment | undefined> {
    return (await readSegments(this.sql, this.community, [number]))[0];
  }

  /** The numbers of the events that are archived in a segment. */
  async keptIn({ number }: Segment): Promise<Set<number>> {
    const rows = await this.sql`select seq from archived where segment = ${number} and community = ${this.community}`;
    return new Set(rows.map(({ seq }) => seq));
  }

  /** Erases the events of these numbers, hot or archived, and bars none from coming again. */
  async lapse(seqs: readonly number[]): Promise<void> {
    for (let left = seqs; left.length > 0; ) {
      const [{ erased }] = await this.sql<{ erased: number[] | null }[]>`
        select lapse_events(${this.community}, ${plainArray(left.slice(0, ERASED_AT_ONCE))}) as erased`;
      const done = new Set(erased ?? left.slice(0, ERASED_AT_ONCE));
      left = left.filter((seq) => !done.has(seq));
    }
  }

  /** Erases one segment's events below a sort key, but for those of some kinds, and says whether there were any. */
  async lapseArchived(before: number, spared: readonly number[]): Promise<boolean> {
    const kinds = plainArray(spared);
    const rows = await this.sql<{ seq: number }[]>`
      select seq from archived where community = ${this.community} and rank < ${before}
        and card_field(card, 1, 2) <> all (${kinds}::bigint[]) and segment = (
        select number from (
          select number, community from segments where community = ${this.community} and bottom < ${before} order by bottom) s
        where (select true from archived where segment = s.number and community = s.community and rank < ${before}
          and card_field(card, 1, 2) <> all (${kinds}::bigint[]) limit 1)
        limit 1)`;
    await this.lapse(rows.map(({ seq }) => seq));
    return rows.length > 0;
  }

  /** Objects that are due to be deleted. */
  litter(): Promise<{ object: string; generation: number }[]> {
    return this.sql`
      select object, generation from archive_litter where community = ${this.community} and due <= now() limit 100`;
  }

  async forget(object: string): Promise<void> {
    await this.sql`delete from archive_litter where community = ${this.community} and object = ${object}`;
  }

  async status(): Promise<ArchiveStatus> {
    const [status] = await this.sql<ArchiveStatus[]>`
      select coalesce(sum(case when stale then (
          select count(*) from archived where segment = s.number and community = s.community) else events end), 0)::bigint
          as events,
        count(*) as segments, coalesce(sum(size), 0) as bytes,
        count(*) filter (where stale or generation < (
          select max(generation) from archive_keys where community = ${this.community})) as "toRewrite",
        (select error from archives where community = ${this.community})
      from segments s where community = ${this.community}`;
    return status;
  }

  async #put(
    former: Segment | undefined,
    row: object,
    keys: number[],
    entries: readonly SegmentEntry[],
  ): Promise<void> {
    await this.sql`
      select put_segment(${this.community}, ${former?.object ?? null}, ${JSON.stringify(row)}::text::json,
        ${plainArray(keys)}, ${plainArray(entries.map(({ seq }) => seq))})`;
  }
}
