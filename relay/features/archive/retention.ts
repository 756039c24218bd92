import { randomBytes } from 'node:crypto';
import type { BlobOwner } from '../../../schema/blobs.ts';
import type { CommunitySettings } from '../../../schema/community.ts';
import type { ArchiveStore } from '../../../subsystems/archive/index.ts';
import type { ArchiveKeyring, OwnBucket } from '../../runtime/archive/keyring.ts';

export type Days = number | 'forever';

export interface Retention {
  readonly hotDays: Days;
  readonly keepDays: Days;
}

export function retentionOf({ hotDays, keepDays }: CommunitySettings): Retention {
  return { hotDays: hotDays ?? 'forever', keepDays: keepDays ?? 'forever' };
}

/** What is left out stays as it was. */
export function withRetention(
  settings: CommunitySettings,
  { hotDays, keepDays }: Partial<Retention>,
): CommunitySettings {
  const days = (given: Days | undefined, was: number | undefined): number | undefined =>
    given === 'forever' ? undefined : (given ?? was);
  return { ...settings, hotDays: days(hotDays, settings.hotDays), keepDays: days(keepDays, settings.keepDays) };
}

export async function needsFirstKey(archive: ArchiveStore, hotDays: Days | undefined): Promise<boolean> {
  return typeof hotDays === 'number' && (await archive.generations()).length === 0;
}

const addressOf = ({ endpoint, bucket }: OwnBucket): string => `${endpoint ? new URL(endpoint).href : ''} ${bucket}`;

/**
 * Starts the next generation, once its bucket has taken an object, given it back and deleted it. Returns its number,
 * unless another process took that first. Older ones in that bucket take its credentials, since theirs may be revoked.
 */
export async function startGeneration(
  keyring: ArchiveKeyring,
  archive: ArchiveStore,
  community: BlobOwner,
  bucket: OwnBucket | undefined,
): Promise<number | undefined> {
  const older = await archive.generations();
  const next = keyring.mint(community, (older.at(-1)?.generation ?? 0) + 1, bucket);
  const object = randomBytes(16).toString('hex');
  await keyring.segments.write({ ...next, number: 0, object }, [
    { sortKey: 0, seq: 0, keys: [], text: Buffer.from('{}') },
  ]);
  await keyring.segments.delete(next, object);
  for (const each of older) {
    const was = keyring.bucketOf(each);
    if (bucket && was && addressOf(was) === addressOf(bucket))
      await archive.setBucket(each.generation, keyring.sealBucket(each, bucket));
  }
  return (await archive.addGeneration(next)) ? next.generation : undefined;
}

/** Begins a pass before a change of settings as well as after, so that no crash leaves one that nothing acts on. */
export async function restarting<Result>(archive: ArchiveStore, change: () => Promise<Result>): Promise<Result> {
  await archive.restart();
  const result = await change();
  await archive.restart();
  return result;
}
