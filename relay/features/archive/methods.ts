import { z } from 'zod';
import { BLOBS_OFF } from '../../../schema/blobs.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { ArchiveStore } from '../../../subsystems/archive/index.ts';
import { isPermanentOwner } from '../../core/access/roles.ts';
import { type MethodCall, method, reading } from '../../core/management/method.ts';
import { ArchiveKeyring } from '../../runtime/archive/keyring.ts';
import {
  needsFirstKey,
  type RetentionChange,
  restarting,
  retentionChange,
  retentionOf,
  startGeneration,
  withRetention,
} from './retention.ts';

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
