import { buffer } from 'node:stream/consumers';
import type { BlobOwner, Bucket } from '../../../schema/blobs.ts';
import { remask } from '../../../schema/index-keys.ts';
import { IncomingCommunity, type NewCommunityId, RowWriter } from '../../../subsystems/store/index.ts';
import { seal } from '../../runtime/seal.ts';
import { type Container, DamagedBackup } from './container.ts';
import { readParts } from './format.ts';
import type { BackupContext } from './job.ts';
import { AT_ONCE, namedObjects, noBucket, SMALL_BYTES, TABLE_SETS, TABLES } from './tables.ts';
import type { BackupContents } from './verify.ts';

/** Writes the rows and the objects, and returns the size of each object by its name. */
async function load(
  job: BackupContext,
  container: Container,
  incoming: IncomingCommunity,
  writer: RowWriter,
  bucket: () => Bucket,
): Promise<Map<string, number>> {
  const objects = new Map<string, number>();
  const puts: Promise<void>[] = [];
  // The next piece is unpacked while Postgres takes this one.
  let writing = Promise.resolve();
  const later = (work: Promise<void>): Promise<void> => {
    work.catch(() => {});
    return work;
  };
  try {
    for await (const part of readParts(container)) {
      if (part.type === 'object') {
        const { name, size } = part.object;
        const body = part.object.body as AsyncIterable<Uint8Array>;
        if (puts.length === AT_ONCE) await puts.shift();
        if (size > SMALL_BYTES) await bucket().put(name, body, size);
        else puts.push(later(bucket().put(name, await buffer(body), size)));
        job.progress.objects = objects.set(name, size).size;
      } else if (part.type === 'rows' && !part.table.moveOnly) {
        await writing;
        writing = later(
          incoming.step(async (sql) => {
            job.progress.rows += await writer.write(sql, part.table, part.piece, part.columns);
          }),
        );
      }
    }
    await Promise.all([writing, ...puts]);
  } finally {
    await Promise.allSettled([writing, ...puts]);
  }
  return objects;
}

/** Checks that each object that a row names has come, and deletes those that went while the backup was being made. */
async function matchObjects(
  { sql }: BackupContext,
  { id }: BlobOwner,
  bucket: () => Bucket,
  objects: Map<string, number>,
  lost: Set<string>,
): Promise<void> {
  const unnamed = new Set(objects.keys());
  for await (const { name, size } of namedObjects(sql, id, bucket)) {
    if (objects.get(name) !== size && !lost.has(name)) throw new DamagedBackup('it lacks an object that its rows name');
    unnamed.delete(name);
  }
  for (const name of unnamed) await bucket().delete(name);
}

/** Makes a new community of a verified backup. No host leads to it until the last transaction. */
export async function restoreBackup(
  job: BackupContext,
  container: Container,
  contents: BackupContents,
  hosts: readonly string[],
  { id, admit }: NewCommunityId,
): Promise<Record<string, number>> {
  const { self, key, standing, takenAt, lost } = contents;
  if (contents.objects > 0 && !job.blobs) noBucket();
  const { salt, mask } = remask(contents.salt);
  const sealed = (value: Buffer, purpose: string): Buffer => seal(job.secret(), value, purpose);
  const incoming = await IncomingCommunity.begin(job.sql, {
    id,
    salt,
    self,
    sealedKey: sealed(Buffer.from(key, 'hex'), self),
  });
  const { community } = incoming;
  const bucket = (): Bucket => job.blobs?.of(community) ?? noBucket();
  try {
    const objects = await load(job, container, incoming, new RowWriter({ community, seal: sealed, mask }), bucket);
    await matchObjects(job, community, bucket, objects, new Set(lost));
    const counts = {};
    for (const { restored } of TABLE_SETS)
      if (restored) Object.assign(counts, await incoming.step((sql) => restored(sql, community.id)));
    await admit(hosts, () => incoming.finish(standing, hosts, takenAt, TABLES));
    return counts;
  } catch (error) {
    // What this cannot clear away, a relay will.
    await clearAway(job, incoming).catch(() => {});
    // Only the names and the manifests in the file can cause these.
    throw error instanceof RangeError || error instanceof SyntaxError
      ? new DamagedBackup('an object is malformed', { cause: error })
      : error;
  }
}

async function clearAway({ blobs }: BackupContext, incoming: IncomingCommunity): Promise<void> {
  if (!(await incoming.giveUp())) return;
  await incoming.purge();
  await blobs?.purge(incoming.community);
}
