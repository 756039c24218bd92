import type { Channel } from '../../../schema/channel.ts';
import { hasTag, type NostrEvent, tagValue, tagValues } from '../../../schema/event.ts';
import { isGiftWrap, isRelayOnly, isReplaceable, isWorkflowOutput, Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { barrier, can } from './can.ts';
import { NOT_AUTHENTICATED } from './refusals.ts';
import type { AccessView } from './view.ts';

type Rule = (view: AccessView, keys: readonly string[], event: NostrEvent) => Refusal | undefined;

/** Besides profiles and lists, what a guest may publish outside their channels: the upkeep of their own account. */
const GUEST_KINDS = new Set<number>([Kind.deletion, Kind.vanish, Kind.report, Kind.presence, 30_078, 30_300, 30_315]);

function asOwnKey(keys: readonly string[], event: NostrEvent, cause: string): Refusal | undefined {
  if (keys.includes(event.pubkey)) return undefined;
  return new Refusal(keys.length === 0 ? 'auth-required' : 'restricted', cause);
}

const ownKeyOnly: Rule = (view, keys, event) => {
  if (view.community.mode !== 'members') return undefined;
  if (keys.length === 0) return NOT_AUTHENTICATED;
  return isGiftWrap(event.kind) ? undefined : asOwnKey(keys, event, 'members publish only their own events');
};

const protectedByAuthor: Rule = (_view, keys, event) =>
  hasTag(event, '-') ? asOwnKey(keys, event, 'only its author may publish a protected event') : undefined;

const notTheRelays: Rule = (_view, _keys, event) =>
  isRelayOnly(event.kind) ? new Refusal('restricted', 'relay-only kind') : undefined;

export function checkAgentKind(view: AccessView, key: string, kind: number): Refusal | undefined {
  const allowed = kind === Kind.deletion || (view.standing(key).role?.kinds?.includes(kind) ?? true);
  return allowed ? undefined : new Refusal('restricted', `this agent may not write kind ${kind}`);
}

/** A wrap is signed by a throwaway key, so the connection vouches for it: by one key that passes every check. */
function voucher(view: AccessView, keys: readonly string[], kind: number): string {
  const writers = keys.filter((key) => !can(view, key, 'write').refusal);
  return writers.find((key) => !checkAgentKind(view, key, kind)) ?? writers[0] ?? keys[0];
}

const withinAgentKinds: Rule = (view, keys, { kind, pubkey }) =>
  checkAgentKind(view, isGiftWrap(kind) && keys.length > 0 ? voucher(view, keys, kind) : pubkey, kind);

const RULES = [ownKeyOnly, notTheRelays, protectedByAuthor, withinAgentKinds];

/** The key that answers for an event which the relay signed for a workflow. */
export function workflowOwner(event: NostrEvent, view: AccessView): string | undefined {
  return event.pubkey === view.community.self && isWorkflowOutput(event) ? tagValue(event, 'p') : undefined;
}

/** Whether this connection may speak for the event at all. */
export const checkSender: Rule = (view, keys, event) => {
  for (const rule of RULES) {
    const refusal = rule(view, keys, event);
    if (refusal) return refusal;
  }
  return undefined;
};

/** Whether the event may go in a channel, or with none, in the community at large. */
export function checkWrite(
  view: AccessView,
  keys: readonly string[],
  event: NostrEvent,
  channel: Channel | undefined,
): Refusal | undefined {
  const { pubkey, kind } = event;
  const { mode } = view.community;
  const writer = mode === 'members' && isGiftWrap(kind) ? voucher(view, keys, kind) : pubkey;
  const { refusal } = can(view, writer, 'write', channel);
  if (!refusal || channel || barrier(view, writer, 'write')) return refusal;
  if (view.standing(pubkey).class === 'guest' && (isReplaceable(kind) || GUEST_KINDS.has(kind))) return undefined;
  if (mode !== 'curated') return refusal;
  return tagValues(event, 'p').some((key) => !can(view, key, 'write').refusal)
    ? undefined
    : new Refusal('restricted', 'only members, and events addressed to them, may be published here');
}
