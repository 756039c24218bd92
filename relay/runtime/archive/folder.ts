// Any process can write to a data folder and read it back. Segments are safe only in the one that the pod reads.
import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Store } from '../../../subsystems/store/index.ts';
import type { Settings } from '../settings.ts';

/** A bucket is named on purpose, and the embedded database is found through the pod's folder, so neither needs one. */
async function markOf({ blobs, databaseUrl, dataDir }: Settings, store: Store): Promise<string | undefined> {
  return databaseUrl && blobs && 'folder' in blobs ? join(dataDir, `serves-${await store.deployment()}`) : undefined;
}

/** For a pod. One that cannot write to its folder has no objects there either. */
export async function markFolder(settings: Settings, store: Store): Promise<void> {
  const mark = await markOf(settings, store);
  if (!mark) return;
  await mkdir(settings.dataDir, { recursive: true, mode: 0o700 })
    .then(() => writeFile(mark, ''))
    .catch(() => undefined);
}

/** For a process that is no pod. */
export async function requireMarkedFolder(settings: Settings, store: Store): Promise<void> {
  const mark = await markOf(settings, store);
  if (!mark || existsSync(mark)) return;
  throw new Error(
    `No pod has served this database from ${settings.dataDir}. Give this process the relay's MERIDIAN_S3_BUCKET or MERIDIAN_DATA_DIR.`,
  );
}
