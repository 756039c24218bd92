import type { BlobOwner } from '../../../schema/blobs.ts';
import type { Shard, Store } from '../../../subsystems/store/index.ts';
import type { Pod } from '../../core/tenants/pod.ts';
import { every } from '../../runtime/every.ts';
import { Archiver, type ArchiveStep } from './archiver.ts';
import { type ArchiveKeyring, vaultsOf } from './keyring.ts';

/** Its name among the consumers. It goes by age and not by the log, so a community without an archive costs it nothing. */
export const ARCHIVE = 'archive';

const LOOK_MS = 1000;

type Host = Pick<Pod, 'store' | 'settings' | 'errors' | 'pace'>;

/** One turn at a community's archive, under its settings as they are now. */
export async function takeTurn(store: Store, { segments }: ArchiveKeyring, id: number): Promise<ArchiveStep> {
  const community = await store.directory.get(id);
  return community ? new Archiver(store.of(community).archive, segments, community).turn() : 'done';
}

/** Works on whichever archives are due until the signal, and gives way to clients as other consumers do. */
export function runArchives(
  { store, settings, errors, pace }: Host,
  signal: AbortSignal,
  vaults = vaultsOf(settings),
): Promise<void> {
  const failed = (error: unknown): void => errors.report(error);
  const step = async (shard: Shard): Promise<boolean> => {
    const id = await shard.dueArchive();
    return id !== undefined && (await pace.turn(signal, () => takeTurn(store, vaults, id))) !== 'taken';
  };
  return store.shards.each(signal, (shard) => every(LOOK_MS, signal, () => step(shard), failed));
}

/** Deletes a purged community's objects, wherever they are. */
export async function purgeObjects({ settings, blobs }: Pod, shard: Shard, community: BlobOwner): Promise<void> {
  await Promise.all([vaultsOf(settings).purge(shard, community), blobs?.purge(community)]);
}
