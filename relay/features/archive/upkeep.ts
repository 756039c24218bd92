import type { Community } from '../../../schema/community.ts';
import { ArchiveStore, dueArchive } from '../../../subsystems/archive/index.ts';
import type { Shard, Store } from '../../../subsystems/store/index.ts';
import { type ArchiveKeyring, keyringOf, standaloneKeyring } from '../../runtime/archive/keyring.ts';
import type { ConsumerHost } from '../../runtime/consumers/catalogue.ts';
import { every } from '../../runtime/every.ts';
import { type ArchiveStep, archiveTurn } from './archiver.ts';

const LOOK_MS = 1000;

export function archiveOf(store: Store, community: Community): ArchiveStore {
  return new ArchiveStore(store.router(community.id).writes, community);
}

/** One turn at a community's archive, under its settings as they are now. */
export async function takeTurn(store: Store, { segments }: ArchiveKeyring, id: number): Promise<ArchiveStep> {
  const community = await store.directory.get(id);
  return community ? archiveTurn(store, segments, community) : 'done';
}

/** Works on whichever archives are due until the signal, and gives way to clients as other consumers do. */
export function runArchives(
  { store, settings, errors, throttle, jobs }: ConsumerHost,
  signal: AbortSignal,
): Promise<void> {
  const isPod = jobs !== undefined;
  const keyring = isPod ? keyringOf(settings) : standaloneKeyring(settings, () => settings.secret as Buffer, store);
  const step = async (shard: Shard): Promise<boolean> => {
    const id = await dueArchive(shard.control);
    return id !== undefined && (await throttle.turn(signal, () => takeTurn(store, keyring, id))) !== 'taken';
  };
  return store.shards.each(signal, (shard) => every(LOOK_MS, signal, () => step(shard), errors.report));
}
