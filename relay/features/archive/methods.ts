import { z } from 'zod';
import { BLOBS_OFF } from '../../../schema/blobs.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { ArchiveStore } from '../../../subsystems/archive/index.ts';
import { isPermanentOwner } from '../../core/access/roles.ts';
import { type MethodCall, method, reading } from '../../core/management/method.ts';
import { amount, kind } from '../../core/management/params.ts';
import { ArchiveKeyring } from '../../runtime/archive/keyring.ts';
import {
  MOST_KINDS,
  needsFirstKey,
  type RetentionChange,
  restarting,
  retentionOf,
  startGeneration,
  withRetention,
} from './retention.ts';

const days = z.union(
  [z.number().positive().max(1_000_000), z.literal('forever')],
  'days above 0, or "forever", are needed',
);

const kindDays = z.union([days, z.literal('default')], 'days above 0, "forever" or "default" are needed');
const retentionChange = z.strictObject({
  hotDays: days,
  keepDays: days,
  keepKinds: z.array(z.strictObject({ kind, days: kindDays })).max(MOST_KINDS),
  keepMb: z.union([amount.min(1), z.literal('unlimited')], 'a whole number of megabytes, or "unlimited", is needed'),
});

const NOT_PERMANENT = new Refusal('restricted', 'only an owner whose role has no end can change what is kept');

async function setRetention(
  { access, actor, act, secret, settings }: MethodCall,
  given: RetentionChange,
): Promise<boolean | Refusal> {
  const archive = new ArchiveStore(access.router.writes, access.view.community);
  if (!isPermanentOwner(access.view, actor)) return NOT_PERMANENT;
  if (await needsFirstKey(archive, given.hotDays)) {
    if (!settings.blobs) return BLOBS_OFF;
    await startGeneration(new ArchiveKeyring(settings, () => secret), archive, access.view.community, undefined);
  }
  return restarting(archive, () =>
    act(() => {
      const { view } = access;
      const changed = isPermanentOwner(view, actor) ? withRetention(view.community.settings, given) : NOT_PERMANENT;
      return changed instanceof Refusal ? changed : { settings: changed, result: true };
    }),
  );
}

/** Buckets and keys are the operator's, since the relay connects to wherever a bucket is said to be. */
export const ARCHIVE_METHODS = {
  /** Shows how long events stay in Postgres, and how long they are [kept](archive.md) at all. */
  getretention: reading('manage', ({ access }) => retentionOf(access.view.community.settings)),
  /**
   * Changes how long events stay in Postgres and how long they are kept.
   * @params changes
   * @who Owners whose role has no end
   */
  setretention: method(z.tuple([retentionChange.partial()]), setRetention),
};
