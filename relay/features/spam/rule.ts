import type { LRUCache } from 'lru-cache';
import { scopeOf } from '../../../schema/audience.ts';
import { uniqueNameOf } from '../../../schema/community.ts';
import type { Refusal } from '../../../schema/reasons.ts';
import type { TtlStore } from '../../../subsystems/state/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { CLIENTS } from '../../core/admission/rule.ts';
import type { Verified, VerifiedRule } from '../../core/admission/verified-rule.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import { type Bucket, Buckets } from './buckets.ts';
import { KnownKeys } from './known-keys.ts';
import { recent } from './recent.ts';
import { slowModeBucket } from './slow-mode.ts';
import { Strangers } from './strangers.ts';

/** Lets an event in if each bucket that it falls under has a token left. Most events fall under none. */
export function spamRule(access: CommunityAccess, store: TtlStore, holder: Holder): VerifiedRule {
  const prefix = `${uniqueNameOf(access.view.community)}:spam:`;

  const allowances = new Buckets(store, prefix, holder);
  const strangers = new Strangers(access, new KnownKeys(access, store, prefix, holder), holder);
  /** Anyone can send an event again, so neither these nor the stored ones are charged a second time. */
  const charged: LRUCache<string, true> = recent(holder);

  /** Its buckets are found anew, since an event before it may have made its key known. */
  function charge(verified: Verified): Refusal | undefined {
    const { arrival } = verified;
    if (charged.has(arrival.event.id)) return undefined;
    const refusal = allowances.spend(bucketsOf(verified));
    if (refusal) return refusal;
    charged.set(arrival.event.id, true);
    strangers.admitted(arrival);
    return undefined;
  }

  function bucketsOf(verified: Verified): Bucket[] {
    const { view } = access;
    const { event, audience } = verified.accepted;
    const channel = view.channelAt(scopeOf(audience));
    const slow = channel && slowModeBucket(view, event, channel);
    return [...(slow ? [slow] : []), ...strangers.bucketsOf(verified, channel)];
  }

  return {
    sources: CLIENTS,
    async check(batch) {
      await strangers.lookUp(batch);
      const buckets = batch.map((each) => bucketsOf(each));
      const ids = batch.filter((_, i) => buckets[i].length > 0).map(({ arrival }) => arrival.event.id);
      if (ids.length === 0) return [];
      const [stored] = await Promise.all([access.store.locate(ids), allowances.refresh(buckets.flat())]);
      for (const { id } of stored) charged.set(id, true);
      return batch.map((each, i) => (buckets[i].length > 0 ? charge(each) : undefined));
    },
  };
}
