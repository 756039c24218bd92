import { hash } from 'node:crypto';
import { scopeOf } from '../../schema/audience.ts';
import type { NostrEvent } from '../../schema/event.ts';
import { type Filter, tagCondition } from '../../schema/filter.ts';
import { takesTargetsChannel } from '../../schema/targets.ts';

export interface Term {
  readonly term: string;
  readonly kinds: readonly number[];
}

/** A collision only adds a candidate, since the filters are applied at delivery. */
export const digest = (name: string, value: string | number): string =>
  hash('sha256', `${name}:${value}`, 'base64url').slice(0, 22);

/** For a channel that has no number yet: any event that is in a channel without naming it is a candidate. */
const UNNAMED = digest('scope', 'unnamed');

/** Each filter is indexed by its narrowest condition. A reaction may name no channel, so one is also found by number. */
export function termsOfLease(filters: readonly Filter[], scopeOfId: (id: string) => number | undefined): Term[] {
  const ofChannel = (id: string): string[] => {
    const scope = scopeOfId(id);
    return [digest('h', id), scope ? digest('scope', scope) : UNNAMED];
  };
  const anchors = (filter: Filter): string[] => {
    const [recipients, channels] = [tagCondition(filter, 'p'), tagCondition(filter, 'h')];
    if (recipients) return [...recipients].map((key) => digest('p', key));
    if (channels) return [...new Set([...channels].flatMap(ofChannel))];
    return [...(filter.authors ?? [])].map((key) => digest('author', key));
  };
  return filters.flatMap((filter) => anchors(filter).map((term) => ({ term, kinds: [...(filter.kinds ?? [])] })));
}

export function termsOfEvent(event: NostrEvent, audience: number): string[] {
  const { pubkey, tags } = event;
  const unnamed = scopeOf(audience) > 0 && takesTargetsChannel(event) ? [UNNAMED] : [];
  const tagged = tags.flatMap(([name, value]) => (name === 'p' || name === 'h' ? digest(name, value) : []));
  return [...new Set([digest('author', pubkey), digest('scope', scopeOf(audience)), ...unnamed, ...tagged])];
}
