import { randomBytes } from 'node:crypto';
import { z } from 'zod';
import { lapses } from '../../../schema/archive.ts';
import type { BlobOwner } from '../../../schema/blobs.ts';
import type { CommunitySettings } from '../../../schema/community.ts';
import { invalid, type Refusal } from '../../../schema/reasons.ts';
import type { ArchiveStore } from '../../../subsystems/archive/index.ts';
import { amount, kind } from '../../core/management/params.ts';
import type { ArchiveKeyring, OwnBucket } from '../../runtime/archive/keyring.ts';

export type Days = number | 'forever';

const MOST_KINDS = 100;

const days = z.union(
  [z.number().positive().max(1_000_000), z.literal('forever')],
  'days above 0, or "forever", are needed',
);
const kindDays = z.union([days, z.literal('default')], 'days above 0, "forever" or "default" are needed');
export const retentionChange = z.strictObject({
  hotDays: days,
  keepDays: days,
  /** With `default`, a kind goes by `keepDays` again. */
  keepKinds: z.array(z.strictObject({ kind, days: kindDays })).max(MOST_KINDS),
  keepMb: z.union([amount.min(1), z.literal('unlimited')], 'a whole number of megabytes, or "unlimited", is needed'),
});
export type RetentionChange = Partial<z.output<typeof retentionChange>>;

export function retentionOf({ hotDays, keepDays, keepKinds, keepMb }: CommunitySettings) {
  return {
    hotDays: hotDays ?? 'forever',
    keepDays: keepDays ?? 'forever',
    keepKinds: keepKinds && Object.entries(keepKinds).map(([kind, days]) => ({ kind: Number(kind), days })),
    keepMb,
  };
}

/** What is left out stays as it was, and so does each kind that is not named. */
export function withRetention(settings: CommunitySettings, given: RetentionChange): CommunitySettings | Refusal {
  const limit = (value: number | string | undefined, was: number | undefined): number | undefined =>
    typeof value === 'string' ? undefined : (value ?? was);
  const kinds = { ...settings.keepKinds };
  for (const { kind, days } of given.keepKinds ?? []) {
    if (!lapses(kind)) return invalid(`kind ${kind} holds current state, which is not erased with age`);
    if (days === 'default') delete kinds[kind];
    else kinds[kind] = days;
  }
  const { length } = Object.keys(kinds);
  if (length > MOST_KINDS) return invalid(`${MOST_KINDS} kinds at most may have an age of their own`);
  return {
    ...settings,
    hotDays: limit(given.hotDays, settings.hotDays),
    keepDays: limit(given.keepDays, settings.keepDays),
    keepKinds: length > 0 ? kinds : undefined,
    keepMb: limit(given.keepMb, settings.keepMb),
  };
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
