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
export async function writeBackup(job: BackupContext, community: Community, add: AddEntry): Promise<End> {
  const copied = new Set<string>();
  const missed = new Set<string>();

  const bucket = (): Bucket => job.blobs?.of(community) ?? noBucket();
  const open = (sealed: Uint8Array, purpose: string): Buffer => unseal(job.secret(), sealed, purpose);

  async function addMoment(snapshot: Queries): Promise<End | undefined> {
    const { id, hosts } = community;
    const standing = await readCommunityRow(snapshot, id);
    const takenAt = new Date().toISOString();
    const missedBefore = missed.size;
    const lost = await addObjects(snapshot);
    if (missed.size > missedBefore) return undefined;
    const rows = await addRows(snapshot);
    return {
      takenAt,
      hosts: [...hosts],
      standing: { ...standing, settings: { ...standing.settings } },
      rows,
      objects: copied.size,
      lost,
    };
  }

  /** Returns the names of those that are not there. */
  async function addObjects(sql: Queries): Promise<string[]> {
    const absent: string[] = [];
    const fetched: AsyncIterable<{ named: NamedObject; small: Entry | undefined | false }> = Readable.from(
      namedObjects(sql, community.id, bucket),
    )
      .filter(({ name }: NamedObject) => !copied.has(name))
      .map(async (named: NamedObject) => ({ named, small: named.size <= SMALL_BYTES && (await fetchObject(named)) }), {
        concurrency: AT_ONCE,
      });
    for await (const { named, small } of fetched) {
      if (copied.has(named.name)) continue;
      const entry = small === false ? await fetchObject(named) : small;
      if (entry) await add(objectEntry(entry));
      else absent.push(named.name);
      (entry ? copied : missed).add(named.name);
      job.progress.objects = copied.size;
    }
    return absent;
  }

  async function fetchObject({ name, size, segment }: NamedObject): Promise<Entry | undefined> {
    if (segment) return job.segments.sealed(segment).then((bytes) => entryOf(name, bytes), asLost);
    const body = await bucket().get(name);
    if (!body) return undefined;
    const entry = { name, size, body: whole(body, { name, size }) };
    return size <= SMALL_BYTES ? entryOf(name, await buffer(entry.body)) : entry;
  }

  async function addRows(snapshot: Queries): Promise<End['rows']> {
    const rows: End['rows'] = {};
    for (const table of TABLES.filter(({ moveOnly }) => !moveOnly)) {
      rows[table.name] = 0;
      let pieces = 0;
      const compress = (piece: Buffer): Promise<Entry> => {
        const count = countRows(piece, table.columns);
        rows[table.name] += count;
        job.progress.rows += count;
        return rowsEntry(table, ++pieces, piece);
      };
      const source = Readable.from(readRows(snapshot, table, community, open), { highWaterMark: 1 });
      for await (const entry of source.map(compress, { concurrency: 2 })) await add(entry);
    }
    return rows;
  }

  const { self, salt, sealedKey } = community;
  await add(startEntry({ self, salt, key: open(sealedKey, self).toString('hex') }));
  await addObjects(job.sql);
  for (let attempt = 0; attempt < MOST_SNAPSHOTS; attempt++) {
    const end = await inSnapshot(job.sql, (snapshot) => addMoment(snapshot));
    if (!end) continue;
    await add(endEntry(end));
    return end;
  }
  throw new Failure(EXIT.tryLater, 'Objects are being deleted faster than they can be copied. Try again.');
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
