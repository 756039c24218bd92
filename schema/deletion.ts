import { isHex, tagValue, tagValues } from './event.ts';
import type { Matchable } from './filter.ts';
import { hostOfAddress } from './hosts.ts';
import { isGiftWrap, Kind, readAddress } from './kinds.ts';

/** What a request removes, and bars from coming later. It reaches only its own author's events, and wraps to them. */
export interface Deletion {
  readonly ids: readonly string[];
  /** Up to the request's own time. */
  readonly addresses: readonly string[];
  /** Everything up to the request's own time. */
  readonly everything: boolean;
}

function ownAddress(value: string, pubkey: string): string[] {
  const read = readAddress(value);
  return read?.pubkey === pubkey ? [read.address] : [];
}

export const idsIn = (event: Pick<Matchable, 'tags'>): string[] => tagValues(event, 'e').filter((id) => isHex(id, 64));

/** What a NIP-09 or NIP-62 request asks the community with these hosts to remove. */
export function deletionOf(event: Matchable, hosts: readonly string[]): Deletion | undefined {
  if (event.kind === Kind.deletion) {
    return {
      ids: idsIn(event),
      addresses: tagValues(event, 'a').flatMap((value) => ownAddress(value, event.pubkey)),
      everything: false,
    };
  }
  if (event.kind !== Kind.vanish) return undefined;
  const here = (relay: string): boolean => relay === 'ALL_RELAYS' || hosts.includes(hostOfAddress(relay) ?? '');
  return tagValues(event, 'relay').some(here) ? { ids: [], addresses: [], everything: true } : undefined;
}

/** A gift wrap's recipient, who may delete it since its author is a throwaway key. */
export function keeperOf(event: Matchable): string | undefined {
  const recipient = isGiftWrap(event.kind) ? tagValue(event, 'p') : undefined;
  return isHex(recipient, 64) ? recipient : undefined;
}
