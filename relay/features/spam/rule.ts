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
export class SpamRule implements VerifiedRule {
  readonly sources = CLIENTS;
  readonly #access: CommunityAccess;
  readonly #buckets: Buckets;
  readonly #strangers: Strangers;
  /** Anyone can send an event again, so neither these nor the stored ones are charged a second time. */
  readonly #charged: LRUCache<string, true>;

  constructor(access: CommunityAccess, store: TtlStore, holder: Holder) {
    this.#access = access;
    const prefix = `${uniqueNameOf(access.view.community)}:spam:`;
    this.#buckets = new Buckets(store, prefix, holder);
    this.#strangers = new Strangers(access, new KnownKeys(access, store, prefix, holder), holder);
    this.#charged = recent(holder);
  }

  async check(batch: readonly Verified[]): Promise<(Refusal | undefined)[]> {
    await this.#strangers.lookUp(batch);
    const buckets = batch.map((each) => this.#bucketsOf(each));
    const ids = batch.filter((_, i) => buckets[i].length > 0).map(({ arrival }) => arrival.event.id);
    if (ids.length === 0) return [];
    const [stored] = await Promise.all([this.#access.store.locate(ids), this.#buckets.refresh(buckets.flat())]);
    for (const { id } of stored) this.#charged.set(id, true);
    return batch.map((each, i) => (buckets[i].length > 0 ? this.#charge(each) : undefined));
  }

  /** Its buckets are found anew, since an event before it may have made its key known. */
  #charge(verified: Verified): Refusal | undefined {
    const { arrival } = verified;
    if (this.#charged.has(arrival.event.id)) return undefined;
    const refusal = this.#buckets.spend(this.#bucketsOf(verified));
    if (refusal) return refusal;
    this.#charged.set(arrival.event.id, true);
    this.#strangers.admitted(arrival);
    return undefined;
  }

  #bucketsOf(verified: Verified): Bucket[] {
    const { view } = this.#access;
    const { event, audience } = verified.accepted;
    const channel = view.channelAt(scopeOf(audience));
    const slow = channel && slowModeBucket(view, event, channel);
    return [...(slow ? [slow] : []), ...this.#strangers.bucketsOf(verified, channel)];
  }
}
