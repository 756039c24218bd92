import type { LRUCache } from 'lru-cache';
import type { Channel } from '../../../schema/channel.ts';
import { hasTag } from '../../../schema/event.ts';
import { hasThrowawayKey, isDeletion, isEphemeral, isHandshake, Kind } from '../../../schema/kinds.ts';
import { can } from '../../core/access/can.ts';
import { networkOf } from '../../core/access/client-name.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import type { Arrival } from '../../core/admission/rule.ts';
import { isFromMember } from '../../core/admission/rules.ts';
import type { Verified } from '../../core/admission/verified-rule.ts';
import { lookUpEntries } from '../../core/query/look-up.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import type { Bucket } from './buckets.ts';
import { recent } from './recent.ts';
import { fingerprintOf } from './text.ts';

const HOUR_MS = 3_600_000;
/** Copies of a text by others than its first author. */
const COPIES = { size: 10, periodMs: 600_000 };
/** A conversation takes many private messages, and one zap service sends everyone's receipts. */
const FREQUENT_KINDS = new Set<number>([Kind.encryptedMessage, Kind.reaction, 9735]);
const FREQUENT_SHARE = 10;
/** Of a key's newest events, to find one that makes it known. */
const LOOKED_AT = 20;

/** The other kinds are let in whatever their key, so they must not make it known either. */
const introducesKey = (kind: number): boolean => !hasThrowawayKey(kind) && !isDeletion(kind);

/** The allowances of those who write to a community without a grant. */
export class Strangers {
  readonly #access: CommunityAccess;
  /** Keys that have written here. Postgres has the rest. */
  readonly #known: LRUCache<string, true>;
  /** By fingerprint. Most texts come once, and need no bucket. */
  readonly #firstAuthors: LRUCache<string, string>;

  constructor(access: CommunityAccess, holder: Holder) {
    this.#access = access;
    this.#known = recent(holder);
    this.#firstAuthors = recent(holder);
  }

  /** Finds out which of the authors have written here before. */
  async lookUp(batch: readonly Verified[]): Promise<void> {
    const unknown = batch.filter(({ arrival }) => this.#isNew(arrival) && !this.#isSpared(arrival));
    await Promise.all(
      [...new Set(unknown.map(({ arrival }) => arrival.event.pubkey))].map(async (key) => {
        const entries = await lookUpEntries(this.#access, { authors: new Set([key]), limit: LOOKED_AT });
        if (entries.some(({ kind }) => introducesKey(kind))) this.#known.set(key, true);
      }),
    );
  }

  bucketsOf({ arrival, isCommand }: Verified, channel: Channel | undefined): Bucket[] {
    if (this.#isSpared(arrival)) return [];
    const { view } = this.#access;
    const { event, keys, address = '' } = arrival;
    const hourly = (name: string, share: number, what: string): Bucket => ({
      name: `${name}:${networkOf(address)}`,
      size: view.limits.strangersPerHour * share,
      periodMs: HOUR_MS,
      cause: `too many ${what} from this address`,
    });
    const buckets = this.#isNew(arrival) ? [hourly('keys', 1, 'new keys')] : [];
    const mayNotWrite = (key: string): boolean => can(view, key, 'write', channel).refusal !== undefined;
    if (view.community.mode === 'curated' && !isCommand && [event.pubkey, ...keys].every(mayNotWrite)) {
      const frequent = FREQUENT_KINDS.has(event.kind) || hasThrowawayKey(event.kind) || isEphemeral(event.kind);
      buckets.push(hourly(frequent ? 'messages' : 'mentions', frequent ? FREQUENT_SHARE : 1, 'events for members'));
    }
    const text = fingerprintOf(event);
    if (text === undefined) return buckets;
    const first = this.#firstAuthors.get(text);
    if (first === undefined) this.#firstAuthors.set(text, event.pubkey);
    else if (first !== event.pubkey)
      buckets.push({ ...COPIES, name: `text:${text}`, cause: 'too many keys have sent this text' });
    return buckets;
  }

  admitted(arrival: Arrival): void {
    if (this.#isNew(arrival) && !this.#isSpared(arrival)) this.#known.set(arrival.event.pubkey, true);
  }

  #isNew({ event }: Arrival): boolean {
    return introducesKey(event.kind) && !this.#known.get(event.pubkey);
  }

  /** A whole room may accept an invite from one address. Handshakes have limits of their own. */
  #isSpared(arrival: Arrival): boolean {
    const { event } = arrival;
    const { kind } = event;
    const invited = kind === Kind.joinCommunity || (kind === Kind.joinGroup && hasTag(event, 'code'));
    return invited || isHandshake(kind) || isDeletion(kind) || isFromMember(this.#access.view, arrival);
  }
}
