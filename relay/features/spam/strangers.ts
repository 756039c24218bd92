import type { LRUCache } from 'lru-cache';
import type { Channel } from '../../../schema/channel.ts';
import { hasTag, type NostrEvent, nowSeconds } from '../../../schema/event.ts';
import { hasThrowawayKey, isDeletion, isEphemeral, isHandshake, Kind } from '../../../schema/kinds.ts';
import { checkPost } from '../../core/access/can.ts';
import { networkOf } from '../../core/access/client-name.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import type { Arrival } from '../../core/admission/rule.ts';
import { isFromMember } from '../../core/admission/rules.ts';
import type { Verified } from '../../core/admission/verified-rule.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import type { Bucket } from './buckets.ts';
import type { KnownKeys } from './known-keys.ts';
import { recent } from './recent.ts';
import { fingerprintOf } from './text.ts';

const HOUR_MS = 3_600_000;
/** An address's allowances, each a multiple of `strangersPerHour`. */
const ALLOWANCES = {
  keys: { share: 1, periodMs: HOUR_MS, what: 'new keys' },
  events: { share: 10, periodMs: HOUR_MS, what: 'events by new keys' },
  unknown: { share: 10, periodMs: HOUR_MS / 6, what: 'gift wraps, deletions and invite codes' },
  mentions: { share: 1, periodMs: HOUR_MS, what: 'events for members' },
  messages: { share: 10, periodMs: HOUR_MS, what: 'messages and reactions for members' },
};
type Allowance = keyof typeof ALLOWANCES;

/** Copies of a text by others than its first author. */
const COPIES = { size: 10, periodMs: 600_000, cause: 'too many keys have sent this text' };
/** A conversation takes many private messages, and one zap service sends everyone's receipts. */
const FREQUENT_KINDS = new Set<number>([Kind.encryptedMessage, Kind.reaction, 9735]);
/** Someone who comes to a new relay may upload all that they have written before. */
const HISTORY_SECONDS = 86_400;

/** A whole room may accept an invite from one address. */
const claimsInvite = (event: NostrEvent): boolean =>
  event.kind === Kind.joinCommunity || (event.kind === Kind.joinGroup && hasTag(event, 'code'));

/** The allowances of those who write to a community without a grant. */
export class Strangers {
  readonly #access: CommunityAccess;
  readonly #keys: KnownKeys;
  /** By fingerprint. Most texts come once, and need no bucket. */
  readonly #firstAuthors: LRUCache<string, string>;

  constructor(access: CommunityAccess, keys: KnownKeys, holder: Holder) {
    this.#access = access;
    this.#keys = keys;
    this.#firstAuthors = recent(holder);
  }

  /** Finds out which of the authors have written here before. */
  async lookUp(batch: readonly Verified[]): Promise<void> {
    const unknown = batch.filter(({ arrival }) => this.#isUnknown(arrival));
    if (unknown.length > 0) await this.#keys.lookUp(unknown.map(({ arrival }) => arrival.event.pubkey));
  }

  bucketsOf(verified: Verified, channel: Channel | undefined): Bucket[] {
    if (this.#isSpared(verified.arrival)) return [];
    const { event, address = '' } = verified.arrival;
    const buckets = [...this.#byKey(event), ...this.#asMention(verified, channel)].map((name): Bucket => {
      const { share, periodMs, what } = ALLOWANCES[name];
      const size = this.#access.view.limits.strangersPerHour * share;
      return { name: `${name}:${networkOf(address)}`, size, periodMs, cause: `too many ${what} from this address` };
    });
    const text = fingerprintOf(event);
    if (text === undefined) return buckets;
    const first = this.#firstAuthors.get(text);
    if (first === undefined) this.#firstAuthors.set(text, event.pubkey);
    else if (first !== event.pubkey) buckets.push({ ...COPIES, name: `text:${text}` });
    return buckets;
  }

  admitted(arrival: Arrival): void {
    const { event } = arrival;
    if (this.#isUnknown(arrival) && this.#byKey(event).includes('keys')) this.#keys.add(event.pubkey);
  }

  #byKey(event: NostrEvent): Allowance[] {
    const { kind, pubkey, created_at } = event;
    if (hasThrowawayKey(kind)) return isEphemeral(kind) ? [] : ['unknown'];
    const status = this.#keys.statusOf(pubkey);
    if (isDeletion(kind) || claimsInvite(event)) return status === 'unknown' ? ['unknown'] : [];
    if (status === 'known') return [];
    const first: Allowance[] = status === 'unknown' ? ['keys'] : [];
    return isEphemeral(kind) || created_at < nowSeconds() - HISTORY_SECONDS ? first : [...first, 'events'];
  }

  /** A curated community takes such an event only because it tags a member. */
  #asMention({ arrival: { event, keys }, isCommand }: Verified, channel: Channel | undefined): Allowance[] {
    const { view } = this.#access;
    const { kind, pubkey } = event;
    if (view.community.mode !== 'curated' || isCommand || isDeletion(kind)) return [];
    if ([pubkey, ...keys].some((key) => !checkPost(view, key, channel))) return [];
    return [FREQUENT_KINDS.has(kind) || hasThrowawayKey(kind) || isEphemeral(kind) ? 'messages' : 'mentions'];
  }

  #isUnknown(arrival: Arrival): boolean {
    const { kind, pubkey } = arrival.event;
    return !hasThrowawayKey(kind) && this.#keys.statusOf(pubkey) === 'unknown' && !this.#isSpared(arrival);
  }

  /** Handshakes have limits of their own. */
  #isSpared(arrival: Arrival): boolean {
    return isHandshake(arrival.event.kind) || isFromMember(this.#access.view, arrival);
  }
}
