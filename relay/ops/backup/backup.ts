import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { DamagedSegment } from '../../../schema/archive.ts';
import type { Bucket } from '../../../schema/blobs.ts';
import type { Community } from '../../../schema/community.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import type { Queries } from '../../../schema/sql.ts';
import type { NamedObject } from '../../../schema/tables.ts';
import { countRows, inSnapshot, readCommunityRow, readRows } from '../../../subsystems/store/index.ts';
import { unseal } from '../../runtime/seal.ts';
import { type AddEntry, type Entry, entryOf } from './container.ts';
import { type End, endEntry, objectEntry, rowsEntry, startEntry } from './format.ts';
import type { BackupContext } from './job.ts';
import { AT_ONCE, namedObjects, noBucket, SMALL_BYTES, TABLES } from './tables.ts';

const MOST_SNAPSHOTS = 20;

/**
 * Rows come from one snapshot, but the store has none, and may delete an object that the snapshot names. So objects go
 * first, with no snapshot open. Then a snapshot is taken, and the few that are new in it are added. If one of those is
 * gone already, a later snapshot either no longer names it, or shows that the store has lost it.
 */
export class Backup {
  readonly #job: BackupContext;
  readonly #community: Community;
  readonly #add: AddEntry;
  readonly #copied = new Set<string>();
  readonly #missed = new Set<string>();
  readonly #bucket = (): Bucket => this.#job.blobs?.of(this.#community) ?? noBucket();
  readonly #open = (sealed: Uint8Array, purpose: string): Buffer => unseal(this.#job.secret(), sealed, purpose);

  constructor(job: BackupContext, community: Community, add: AddEntry) {
    this.#job = job;
    this.#community = community;
    this.#add = add;
  }

  async run(): Promise<End> {
    const { self, salt, sealedKey } = this.#community;
    await this.#add(startEntry({ self, salt, key: this.#open(sealedKey, self).toString('hex') }));
    await this.#addObjects(this.#job.sql);
    for (let attempt = 0; attempt < MOST_SNAPSHOTS; attempt++) {
      const end = await inSnapshot(this.#job.sql, (snapshot) => this.#addMoment(snapshot));
      if (!end) continue;
      await this.#add(endEntry(end));
      return end;
    }
    throw new Failure(EXIT.tryLater, 'Objects are being deleted faster than they can be copied. Try again.');
  }

  async #addMoment(snapshot: Queries): Promise<End | undefined> {
    const { id, hosts } = this.#community;
    const standing = await readCommunityRow(snapshot, id);
    const takenAt = new Date().toISOString();
    const missedBefore = this.#missed.size;
    const lost = await this.#addObjects(snapshot);
    if (this.#missed.size > missedBefore) return undefined;
    const rows = await this.#addRows(snapshot);
    return {
      takenAt,
      hosts: [...hosts],
      standing: { ...standing, settings: { ...standing.settings } },
      rows,
      objects: this.#copied.size,
      lost,
    };
  }

  /** Returns the names of those that are not there. */
  async #addObjects(sql: Queries): Promise<string[]> {
    const absent: string[] = [];
    const fetched = Readable.from(namedObjects(sql, this.#community.id, this.#bucket))
      .filter(({ name }: NamedObject) => !this.#copied.has(name))
      .map(async (named: NamedObject) => ({ named, small: named.size <= SMALL_BYTES && (await this.#fetch(named)) }), {
        concurrency: AT_ONCE,
      });
    for await (const { named, small } of fetched as AsyncIterable<{
      named: NamedObject;
      small: Entry | undefined | false;
    }>) {
      if (this.#copied.has(named.name)) continue;
      const entry = small === false ? await this.#fetch(named) : small;
      if (entry) await this.#add(objectEntry(entry));
      else absent.push(named.name);
      (entry ? this.#copied : this.#missed).add(named.name);
      this.#job.progress.objects = this.#copied.size;
    }
    return absent;
  }

  async #fetch({ name, size, segment }: NamedObject): Promise<Entry | undefined> {
    if (segment) return this.#job.segments.sealed(segment).then((bytes) => entryOf(name, bytes), asLost);
    const body = await this.#bucket().get(name);
    if (!body) return undefined;
    const entry = { name, size, body: whole(body, { name, size }) };
    return size <= SMALL_BYTES ? entryOf(name, await buffer(entry.body)) : entry;
  }

  async #addRows(snapshot: Queries): Promise<End['rows']> {
    const rows: End['rows'] = {};
    for (const table of TABLES.filter(({ moveOnly }) => !moveOnly)) {
      rows[table.name] = 0;
      let pieces = 0;
      const compress = (piece: Buffer): Promise<Entry> => {
        const count = countRows(piece, table.columns);
        rows[table.name] += count;
        this.#job.progress.rows += count;
        return rowsEntry(table, ++pieces, piece);
      };
      const source = Readable.from(readRows(snapshot, table, this.#community, this.#open), { highWaterMark: 1 });
      for await (const entry of source.map(compress, { concurrency: 2 })) await this.#add(entry);
    }
    return rows;
  }
}

/** One segment that its bucket has dropped or altered must not leave a community without backups. */
function asLost(error: unknown): undefined {
  if (!(error instanceof DamagedSegment)) throw error;
}

async function* whole(body: AsyncIterable<Uint8Array>, { name, size }: NamedObject): AsyncGenerator<Uint8Array> {
  let seen = 0;
  try {
    for await (const chunk of body) {
      seen += chunk.length;
      yield chunk;
    }
  } catch (error) {
    throw new Failure(EXIT.tryLater, `The object ${name} could not be read (${(error as Error).message}). Try again.`);
  }
  if (seen !== size)
    throw new Failure(EXIT.failed, `The object ${name} has ${seen} bytes in the store, and should have ${size}.`);
}
