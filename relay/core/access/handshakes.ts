// A remote signer (NIP-46) and a device that is being paired speak under throwaway keys, and most never answer AUTH.
// Their encrypted, ephemeral events are the only ones that strangers may send and receive in a `members` community.
import { type Filter, isAllHandshakes, type Matchable, matches, tagCondition } from '../../../schema/filter.ts';
import { isHandshake } from '../../../schema/kinds.ts';

const MOST_RECIPIENTS = 32;

/** Whether a filter asks for nothing but the handshakes that are addressed to a few keys. */
export function awaitsHandshakes(filter: Filter): boolean {
  const { kinds, search } = filter;
  const recipients = tagCondition(filter, 'p');
  if (!kinds?.size || !recipients?.size || recipients.size > MOST_RECIPIENTS || search) return false;
  return isAllHandshakes(kinds);
}

/** To name the recipient's key stands in for AUTH. */
export function isAwaited(filters: readonly Filter[], event: Matchable): boolean {
  return isHandshake(event.kind) && filters.some((filter) => awaitsHandshakes(filter) && matches(filter, event));
}
