import type postgres from 'postgres';
import type { BlobOwner } from '../../schema/blobs.ts';
import { chargeOf, type Upload } from '../../schema/media.ts';
import type { RoutedSql, Sql } from '../../schema/sql.ts';

/** In bytes. A key's own quota, if it was given one, takes the place of `key`. */
export interface Quotas {
  readonly key: number;
  readonly community: number;
}

/** The blob was taken down, the key has it already, or a quota has no room. */
export type Obstacle = 'banned' | 'held' | keyof Quotas;

export type NewUpload = Omit<Upload, 'open' | 'posted' | 'audiences' | 'portrait' | 'uploaded'>;

export interface UploadPage {
  readonly limit: number;
  /** The hash of the last upload of the page before. */
  readonly cursor?: string;
  readonly since?: number;
  readonly until?: number;
}

const COLLECTED_AT_ONCE = 32;

function uploadColumns(sql: Sql): postgres.Fragment {
  const isAttached = (where: postgres.Fragment): postgres.Fragment => sql`(
    select true from attachments a
    where a.community = u.community and a.sha256 = u.sha256 and a.owner = u.owner and ${where} and (
      select coalesce(e.expires_at > extract(epoch from now()), true) from stored e
      where e.community = a.community and e.seq = a.seq limit 1)
    order by a.portrait desc, a.seq desc limit 1) is not null`;
  return sql`
    sha256, owner, object, size, type, extension, dim, thumb_size as "thumbSize", secret, open,
    floor(extract(epoch from uploaded))::bigint as uploaded, cardinality(u.audiences) > 0 as posted,
    to_jsonb(array(select x from unnest(u.audiences) x where ${isAttached(sql`a.audience = x`)})) as audiences,
    ${isAttached(sql`a.audience = 0 and a.portrait`)} as portrait`;
}

/** One community's record of who uploaded what. Nothing here decides who may upload or fetch. */
export class UploadStore {
  readonly #reads: RoutedSql;
  readonly #writes: RoutedSql;
  readonly #id: number;

  constructor({ reads, writes }: { reads: RoutedSql; writes: RoutedSql }, id: number) {
    this.#reads = reads;
    this.#writes = writes;
    this.#id = id;
  }

  /** The copies of a blob, but only one of those that would give this key and this link the same answer. */
  copies(sha256: string, key = '', secret = ''): Promise<Upload[]> {
    return this.#reads.run(
      (sql) => sql<Upload[]>`
      select distinct on (posted, audiences, open, portrait, owner = ${key}, secret = ${secret}) ${uploadColumns(sql)}
      from uploads u
      where community = ${this.#id} and sha256 = ${sha256}
        and not exists (select from marks where community = ${this.#id} and type = 'banned-blob' and key = ${sha256})`,
    );
  }

  /** A key's uploads, newest first. */
  list(owner: string, { limit, cursor, since = 0, until = 2 ** 33 }: UploadPage): Promise<Upload[]> {
    const own = (sql: Sql): postgres.Fragment => sql`community = ${this.#id} and owner = ${owner}`;
    return this.#reads.run(
      (sql) => sql<Upload[]>`
      select ${uploadColumns(sql)} from uploads u
      where ${own(sql)} and uploaded >= to_timestamp(${since}) and uploaded < to_timestamp(${until + 1})
        ${cursor ? sql`and (uploaded, sha256) < (select uploaded, sha256 from uploads where ${own(sql)} and sha256 = ${cursor})` : sql``}
      order by u.uploaded desc, sha256 desc limit ${limit}`,
    );
  }

  /** The bytes charged to a key, or with none, to the community. */
  async usage(owner = ''): Promise<number> {
    const [row] = await this.#reads<{ bytes: number }[]>`
      select bytes from upload_totals where community = ${this.#id} and owner = ${owner}`;
    return row?.bytes ?? 0;
  }

  /** What `add` would say now. The hash may not be known yet. */
  async obstacle(owner: string, sha256: string | undefined, size: number, quotas: Quotas): Promise<Obstacle | null> {
    const charge = chargeOf({ size, thumbSize: null });
    const [{ obstacle }] = await this.#reads<{ obstacle: Obstacle | null }[]>`
      select upload_obstacle(${this.#id}, ${sha256 ?? null}, ${owner}, ${charge}, ${quotas.key}, ${quotas.community}) as obstacle`;
    return obstacle;
  }

  /** Call it before writing an object: unless `add` takes it within the hour, it is collected. */
  async expect(object: string): Promise<void> {
    await this.#writes`insert into unowned_objects values (${this.#id}, ${object}, now() + interval '1 hour')`;
  }

  /** Has an expected object collected now. It does nothing to one that was added. */
  async abandon(object: string): Promise<void> {
    await this.#writes`update unowned_objects set due = now() where community = ${this.#id} and object = ${object}`;
  }

  /** Rejects with an error for which `isStaleEpoch` holds if `epoch` has ended. */
  async add(epoch: number, upload: NewUpload, quotas: Quotas): Promise<Obstacle | null> {
    const row = JSON.stringify({ ...upload, open: false, thumb_size: upload.thumbSize, charge: chargeOf(upload) });
    const [{ obstacle }] = await this.#writes<{ obstacle: Obstacle | null }[]>`
      select put_upload(${this.#id}, ${epoch}, ${row}::text::jsonb, ${quotas.key}, ${quotas.community}) as obstacle`;
    return obstacle;
  }

  /** Removes one key's copy of a blob, or every key's, and says how many there were. */
  async drop(sha256: string, owner?: string): Promise<number> {
    const [{ dropped }] = await this.#writes<{ dropped: number }[]>`
      select drop_uploads(${this.#id}, ${sha256}, ${owner ?? null}) as dropped`;
    return dropped;
  }
}

/** Hands `remove` some objects that no upload owns, and says whether there were any. Safe on every pod at once. */
export async function collectUnowned(
  sql: Sql,
  remove: (community: BlobOwner, object: string) => Promise<unknown>,
): Promise<boolean> {
  // Moving `due` keeps other pods off them, and brings them round again if this one fails.
  const jobs = await sql<(BlobOwner & { object: string })[]>`
    update unowned_objects set taken = true, due = now() + interval '1 minute'
    where ctid = any (array(
      select ctid from unowned_objects where due <= now() and community not in (select community from absent)
      order by due limit ${COLLECTED_AT_ONCE} for update skip locked))
    returning community as id, (select self from communities where id = community), object`;
  await Promise.all(
    jobs.map(async (job) => {
      await remove(job, job.object);
      await sql`delete from unowned_objects where community = ${job.id} and object = ${job.object}`;
    }),
  );
  return jobs.length > 0;
}
