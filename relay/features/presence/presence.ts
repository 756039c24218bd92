import { nowSeconds } from '../../../schema/event.ts';
import { Kind } from '../../../schema/kinds.ts';
import type { TtlStore } from '../../../subsystems/state/index.ts';
import type { LiveEvent } from '../../core/fanout/live-event.ts';
import { perCommunity } from '../../core/feature.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';

const PRESENT_MS = 90_000;
const TYPING_MS = 5000;
/** A typist's repeats within about this time reach readers as one. */
const TYPING_INTERVAL_MS = 500;
const LONGEST_STATUS = 64;

export interface Status {
  readonly pubkey: string;
  readonly status: string;
  readonly at: number;
}

/** What it uses of its community. */
type Community = Pick<Tenant, 'name' | 'announce'>;

/** Who is present in a community, and who is typing where. */
class Presence {
  readonly #tenant: Community;
  readonly #statuses: TtlStore;
  /** By audience: those who typed in its current interval, each with the newest event that is still to go out. */
  readonly #intervals = new Map<number, Map<string, LiveEvent | undefined>>();

  constructor(tenant: Community, statuses: TtlStore) {
    this.#statuses = statuses;
    this.#tenant = tenant;
  }

  /** Notes an ephemeral event, and says whether it goes out now. */
  pass(live: LiveEvent): boolean {
    const { event, audience } = live;
    if (event.kind === Kind.presence) this.#note(live, event.content === 'offline' ? 0 : PRESENT_MS);
    if (event.kind !== Kind.typing) return true;
    const typists = this.#intervals.get(audience) ?? this.#beginInterval(audience);
    const first = !typists.has(event.pubkey);
    typists.set(event.pubkey, first ? undefined : live);
    if (first) this.#note(live, TYPING_MS);
    return first;
  }

  /** The statuses that these keys have now, among the events of one kind and audience. */
  async of(kind: number, audience: number, keys: readonly string[]): Promise<Status[]> {
    const values = await this.#statuses.get(keys.map((key) => this.#name(kind, audience, key)));
    return values.flatMap((value) => (value === undefined ? [] : JSON.parse(value)));
  }

  #note({ event: { kind, pubkey, content }, audience }: LiveEvent, ttlMs: number): void {
    const status: Status = { pubkey, status: content.slice(0, LONGEST_STATUS), at: nowSeconds() };
    this.#statuses.put(this.#name(kind, audience, pubkey), ttlMs === 0 ? null : JSON.stringify(status), ttlMs);
  }

  #name(kind: number, audience: number, key: string): string {
    return `${this.#tenant.name}:status:${kind}:${audience}:${key}`;
  }

  /** Intervals vary in length, so that busy channels do not all write to their readers in the same turn. */
  #beginInterval(audience: number): Map<string, LiveEvent | undefined> {
    const typists = new Map<string, LiveEvent | undefined>();
    this.#intervals.set(audience, typists);
    setTimeout(() => this.#endInterval(audience), TYPING_INTERVAL_MS * (0.5 + Math.random())).unref();
    return typists;
  }

  /** What waited goes out as the first of the next interval. */
  #endInterval(audience: number): void {
    const waiting = [...(this.#intervals.get(audience)?.values() ?? [])].filter((typed) => typed !== undefined);
    this.#intervals.delete(audience);
    const events = waiting.filter((live) => this.pass(live));
    this.#tenant.announce(events, undefined);
  }
}

export const presenceOf = perCommunity((tenant, { ttlStore }) => new Presence(tenant, ttlStore));
