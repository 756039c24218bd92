// What a relay owes its clients, written from the NIPs as plainly as possible. It imports no logic from the product.
import type { NostrEvent } from '../../../schema/event.ts';

/** A filter as a client writes it. */
export interface WireFilter {
  ids?: string[];
  authors?: string[];
  kinds?: number[];
  since?: number;
  until?: number;
  before_id?: string;
  limit?: number;
  [tag: `#${string}`]: string[] | undefined;
}

const DEFAULT_LIMIT = 500;
const MESSAGE = 4;
const WRAPS = [1059, 21_059];

const values = (event: NostrEvent, name: string) =>
  event.tags.filter((tag) => tag[0] === name && tag.length > 1).map((tag) => tag[1]);

export const isEphemeral = ({ kind }: NostrEvent) => kind >= 20_000 && kind <= 29_999;

/** NIP-01's order. Of two versions, the one that sorts first also wins. */
export const newestFirst = (a: NostrEvent, b: NostrEvent) =>
  b.created_at - a.created_at || Number(a.id > b.id) - Number(a.id < b.id);

export const distinct = (events: NostrEvent[]) => [...new Map(events.map((event) => [event.id, event])).values()];

export function address({ kind, pubkey, tags }: NostrEvent): string | undefined {
  if (kind === 0 || kind === 3 || (kind >= 10_000 && kind <= 19_999)) return `${kind}:${pubkey}:`;
  if (kind < 30_000 || kind > 39_999) return undefined;
  return `${kind}:${pubkey}:${tags.find(([name]) => name === 'd')?.[1] ?? ''}`;
}

export function replaces(newer: NostrEvent, event: NostrEvent): boolean {
  return address(event) !== undefined && address(newer) === address(event) && newestFirst(newer, event) < 0;
}

/** NIP-09, 59 and 62. A wrap's recipient is its first `p`. */
export function removes(request: NostrEvent, event: NostrEvent, host: string): boolean {
  const entitled = request.pubkey === event.pubkey || (event.kind === 1059 && values(event, 'p')[0] === request.pubkey);
  if (!entitled || event.kind === 62) return false;
  const inTime = event.created_at <= request.created_at;
  if (request.kind === 62) {
    return inTime && values(request, 'relay').some((url) => url === 'ALL_RELAYS' || new URL(url).hostname === host);
  }
  if (request.kind !== 5 || event.kind === 5) return false;
  return values(request, 'e').includes(event.id) || (inTime && values(request, 'a').some((a) => a === address(event)));
}

/** What the relay at `host` holds after these events. A version or a request counts even when it is gone itself. */
export function stored(sent: NostrEvent[], host: string): NostrEvent[] {
  return distinct(sent)
    .filter((event) => !isEphemeral(event))
    .filter((event) => !sent.some((other) => replaces(other, event) || removes(other, event, host)))
    .sort(newestFirst);
}

function mayRead(keys: string[], event: NostrEvent): boolean {
  const addressed = () => values(event, 'p').some((key) => keys.includes(key));
  if (WRAPS.includes(event.kind)) return addressed();
  return event.kind !== MESSAGE || keys.includes(event.pubkey) || addressed();
}

export function matches(filter: WireFilter, event: NostrEvent): boolean {
  return Object.entries(filter).every(([key, wanted]) => {
    if (wanted === undefined || key === 'limit') return true;
    if (key === 'ids') return wanted.includes(event.id);
    if (key === 'authors') return wanted.includes(event.pubkey);
    if (key === 'kinds') return wanted.includes(event.kind);
    if (key === 'since') return event.created_at >= wanted;
    if (key === 'until') return event.created_at <= wanted;
    if (key === 'before_id') return event.created_at !== filter.until || event.id > wanted;
    return values(event, key.slice(1)).some((value) => wanted.includes(value));
  });
}

/** The events that a reader may have for these filters, whatever their limits, in the order given. */
export function matching(events: NostrEvent[], filters: WireFilter[], keys: string[]): NostrEvent[] {
  return events.filter((event) => mayRead(keys, event) && filters.some((filter) => matches(filter, event)));
}

/** The answer to a REQ. */
export function history(events: NostrEvent[], filters: WireFilter[], keys: string[]): NostrEvent[] {
  const pages = filters.map((filter) =>
    matching(events, [filter], keys)
      .sort(newestFirst)
      .slice(0, filter.limit ?? DEFAULT_LIMIT),
  );
  return distinct(pages.flat()).sort(newestFirst);
}

/** The prefix with which a request is refused, if it names nothing but private kinds, and only other people's. */
export function refusal(filters: WireFilter[], keys: string[]): 'auth-required' | 'restricted' | undefined {
  const onlyOthers = (named: string[] = []) => named.length > 0 && !named.some((key) => keys.includes(key));
  const isShut = (filter: WireFilter, kind: number) => {
    if (!WRAPS.includes(kind) && kind !== MESSAGE) return false;
    return keys.length === 0 || (onlyOthers(filter['#p']) && (kind !== MESSAGE || onlyOthers(filter.authors)));
  };
  if (!filters.every((filter) => filter.kinds?.length && filter.kinds.every((kind) => isShut(filter, kind))))
    return undefined;
  return keys.length === 0 ? 'auth-required' : 'restricted';
}
