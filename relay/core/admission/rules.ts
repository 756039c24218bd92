// The core's rules, in the order in which they run.
import { daysBefore, keepDaysOf, lapses } from '../../../schema/archive.ts';
import { hasTag, isHex, readEvent, tagValues } from '../../../schema/event.ts';
import { readJson } from '../../../schema/json.ts';
import {
  hasExpired,
  hasThrowawayKey,
  isDeletion,
  isHandshake,
  isRelayOnly,
  isReplaceable,
  Kind,
  privacyOf,
} from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { barrier, can, checkAgentKind, checkPost, isConfined } from '../access/can.ts';
import { BANNED, NOT_ACTIVE, NOT_AUTHENTICATED } from '../access/refusals.ts';
import type { AccessView } from '../access/view.ts';
import { ALL_SOURCES, type Arrival, type Candidate, CLIENTS, type Rule, Stage, TRANSFERS, WRITERS } from './rule.ts';

export const EXPIRED = invalid('the event has expired');
const RELAY_ONLY = new Refusal('restricted', 'relay-only kind');

/** Besides profiles and lists, what a guest may publish outside their channels: the upkeep of their own account. */
const GUEST_KINDS = new Set<number>([Kind.deletion, Kind.vanish, 30_078, 30_300, 30_315]);

const notExpired: Rule = {
  sources: ALL_SOURCES,
  stage: Stage.event,
  check: ({ event, now }) => (hasExpired(event, now) ? EXPIRED : undefined),
};

/** Another relay's signed state says nothing about this one, and nor does a command that is never kept. */
const notForAnotherRelay: Rule = {
  sources: TRANSFERS,
  skips: TRANSFERS,
  stage: Stage.event,
  check: ({ event, command }) => (isRelayOnly(event.kind) || (command && !command.kept) ? RELAY_ONLY : undefined),
};

/** A client's message is measured before it is parsed. */
const withinSize: Rule = {
  sources: ['workflow', 'consumer', ...TRANSFERS],
  stage: Stage.event,
  check: ({ json, view: { limits } }) =>
    Buffer.byteLength(json) > limits.maxMessageBytes
      ? invalid(`an event may be ${limits.maxMessageBytes} bytes long`)
      : undefined,
};

const withinLimits: Rule = {
  sources: ALL_SOURCES,
  stage: Stage.event,
  check({ event: { tags, content, created_at }, view: { limits }, now }) {
    const { maxTags, maxContentLength, maxFutureSeconds } = limits;
    if (tags.length > maxTags) return invalid(`an event may have ${maxTags} tags`);
    // NIP-11 counts characters, of which there are never more than UTF-16 units.
    if (content.length > maxContentLength && [...content].length > maxContentLength)
      return invalid(`content may be ${maxContentLength} characters long`);
    if (created_at > now + maxFutureSeconds)
      return invalid(`created_at is more than ${maxFutureSeconds} seconds ahead`);
    return undefined;
  },
};

/** An old request to delete still takes effect. */
const withinRetention: Rule = {
  sources: ALL_SOURCES,
  skips: ['sync'],
  stage: Stage.event,
  check({ event: { kind, created_at }, view, now }) {
    const { settings } = view.community;
    const days = keepDaysOf(settings, kind);
    if (created_at >= daysBefore(days, now) || !lapses(kind) || isDeletion(kind)) return undefined;
    return invalid(
      `this community keeps events ${settings.keepKinds?.[kind] ? `of kind ${kind} ` : ''}for ${days} days`,
    );
  },
};

const eventNotBanned: Rule = {
  sources: ALL_SOURCES,
  skips: ['sync'],
  stage: Stage.event,
  check: ({ event, view }) =>
    view.marks['banned-event'].has(event.id) ? new Refusal('blocked', 'this event is banned') : undefined,
};

const notACredential: Rule = {
  sources: ALL_SOURCES,
  stage: Stage.event,
  kinds: [Kind.clientAuth],
  check: () => invalid('kind 22242 is sent with AUTH, not EVENT'),
};

const repostsNothingProtected: Rule = {
  sources: ALL_SOURCES,
  stage: Stage.event,
  kinds: [Kind.repost, Kind.genericRepost],
  check({ event: { content } }) {
    if (content === '') return undefined;
    const embedded = readEvent(readJson(Buffer.from(content)));
    return !(embedded instanceof Refusal) && hasTag(embedded, '-')
      ? new Refusal('blocked', 'a protected event cannot be reposted')
      : undefined;
  },
};

function checkOwnKey({ keys, event }: Candidate, cause: string): Refusal | undefined {
  if (keys.includes(event.pubkey)) return undefined;
  return new Refusal(keys.length === 0 ? 'auth-required' : 'restricted', cause);
}

/** Room for the longest payload of NIP-44, and for a pairing's few keys. */
const SIGNING_BYTES = 90_000;
const PAIRING_BYTES = 8192;
const HANDSHAKE_SECONDS = 300;

/** Whether it needs no grant, and meets `handshakeWithinLimits` instead. No answer to it tells who holds a grant. */
function isStrangersHandshake({ event, source, view, keys }: Candidate): boolean {
  if (!isHandshake(event.kind) || source !== 'socket' || view.community.mode === 'open') return false;
  return !keys.includes(event.pubkey) || can(view, event.pubkey, 'write').refusal !== undefined;
}

const handshakeWithinLimits: Rule = {
  sources: ['socket'],
  stage: Stage.sender,
  kinds: [Kind.remoteSigning, Kind.devicePairing],
  check(candidate) {
    if (!isStrangersHandshake(candidate)) return undefined;
    const { event, json, view, keys, now } = candidate;
    if (view.community.state !== 'active') return NOT_ACTIVE;
    if (keys.some((key) => view.standing(key).ban)) return BANNED;
    const [recipient, another] = tagValues(event, 'p');
    if (!isHex(recipient, 64) || another !== undefined || hasTag(event, 'h'))
      return invalid(`kind ${event.kind} needs one p tag with a key in hex, and no h tag`);
    const most = event.kind === Kind.remoteSigning ? SIGNING_BYTES : PAIRING_BYTES;
    if (Buffer.byteLength(json) > most) return invalid(`an event of kind ${event.kind} may be ${most} bytes long`);
    return Math.abs(event.created_at - now) > HANDSHAKE_SECONDS
      ? invalid(`created_at must be within ${HANDSHAKE_SECONDS} seconds of now`)
      : undefined;
  },
};

const membersOwnKey: Rule = {
  sources: CLIENTS,
  stage: Stage.sender,
  check(candidate) {
    if (candidate.view.community.mode !== 'members' || isStrangersHandshake(candidate)) return undefined;
    if (candidate.keys.length === 0) return NOT_AUTHENTICATED;
    return hasThrowawayKey(candidate.event.kind)
      ? undefined
      : checkOwnKey(candidate, 'members publish only their own events');
  },
};

const notRelayOnly: Rule = {
  sources: WRITERS,
  stage: Stage.sender,
  check: ({ event }) => (isRelayOnly(event.kind) ? RELAY_ONLY : undefined),
};

/** NIP-70. */
const protectedByAuthor: Rule = {
  sources: [...CLIENTS, 'sync'],
  skips: ['sync'],
  stage: Stage.sender,
  check: (candidate) =>
    hasTag(candidate.event, '-') ? checkOwnKey(candidate, 'only its author may publish a protected event') : undefined,
};

/** The sender vouches for an event that a throwaway key has signed, by one key that passes every check. */
function writerOf({ view, keys, actor, event: { kind } }: Candidate): string {
  if (!hasThrowawayKey(kind) || keys.length === 0) return actor;
  const writers = keys.filter(
    (key) => !checkPost(view, key) || (isConfined(view, key) && !barrier(view, key, 'write')),
  );
  return writers.find((key) => !checkAgentKind(view, key, kind)) ?? writers[0] ?? keys[0];
}

function isForOwner({ traits, event, view }: Candidate): boolean {
  if (!traits?.forOwner) return false;
  const [{ role }, [recipient, another]] = [view.standing(event.pubkey), tagValues(event, 'p')];
  return role?.role === 'agent' && recipient === role.sponsor && another === undefined;
}

const withinAgentKinds: Rule = {
  sources: [...WRITERS, 'sync'],
  skips: ['sync'],
  stage: Stage.sender,
  check: (candidate) =>
    isStrangersHandshake(candidate) || isForOwner(candidate)
      ? undefined
      : checkAgentKind(candidate.view, writerOf(candidate), candidate.event.kind),
};

/** NIP-29 asks relays to refuse late publication. A workflow's event may have waited in its outbox. */
export function checkRecent({ event, view: { limits }, now }: Candidate): Refusal | undefined {
  return event.created_at < now - limits.maxChannelPastSeconds
    ? invalid(`created_at is more than ${limits.maxChannelPastSeconds} seconds ago`)
    : undefined;
}

export const commandIsRecent: Rule = { sources: CLIENTS, only: 'commands', check: checkRecent };

/** Each command checks for itself what else its author needs. */
export const notBarred: Rule = {
  sources: WRITERS,
  only: 'commands',
  check: ({ view, actor }) => barrier(view, actor, 'write')?.refusal,
};

export const mayWrite: Rule = {
  sources: WRITERS,
  only: 'posts',
  check(candidate) {
    if (isStrangersHandshake(candidate)) return undefined;
    const { view, event, actor, placement, channel, traits } = candidate;
    if (!channel && placement !== 'community') return barrier(view, actor, 'write')?.refusal;
    const { mode } = view.community;
    const writer = mode === 'members' ? writerOf(candidate) : actor;
    const refusal = checkPost(view, writer, channel);
    if (!refusal || channel || barrier(view, writer, 'write')) return refusal;
    const forGuests = isReplaceable(event.kind) || GUEST_KINDS.has(event.kind) || traits?.forGuests;
    if (forGuests && view.standing(actor).class === 'guest') return undefined;
    if (isConfined(view, writer)) return forGuests || privacyOf(event.kind) ? undefined : refusal;
    if (mode !== 'curated') return refusal;
    if (!checkPost(view, writerOf(candidate))) return undefined;
    return tagValues(event, 'p').some((key) => !can(view, key, 'write').refusal)
      ? undefined
      : new Refusal('restricted', 'only members, and events addressed to them, may be published here');
  },
};

const hasPlace: Rule = {
  sources: ALL_SOURCES,
  only: 'posts',
  check: ({ placement }) => (placement instanceof Refusal ? placement : undefined),
};

/** The kinds that the community has chosen through NIP-86. Deleting is always allowed. */
export const kindAllowed: Rule = {
  sources: [...WRITERS, 'sync'],
  skips: ['sync'],
  only: 'posts',
  check({ event: { kind }, view }) {
    const { allowedKinds, disallowedKinds } = view.community.settings;
    const refused = disallowedKinds?.includes(kind) || (allowedKinds?.length && !allowedKinds.includes(kind));
    return refused && kind !== Kind.deletion ? new Refusal('blocked', `kind ${kind} is not accepted here`) : undefined;
  },
};

/** Whether its author, or a key that its sender has proved, is no mere visitor. */
export function isFromMember(view: AccessView, { event, keys }: Arrival): boolean {
  return [event.pubkey, ...keys].some((key) => {
    const { ban, class: participant } = view.standing(key);
    return !ban && participant !== 'visitor';
  });
}

/** NIP-13. An id that was lucky does not count beyond the target that its author committed to. */
export const proofOfWork: Rule = {
  sources: CLIENTS,
  only: 'posts',
  check(candidate) {
    const { event, view } = candidate;
    const needed = view.community.settings.minPow;
    if (!needed || isHandshake(event.kind) || isDeletion(event.kind) || isFromMember(view, candidate)) return undefined;
    const value = BigInt(`0x${event.id}`);
    const zeros = value === 0n ? 256 : 256 - value.toString(2).length;
    const target = event.tags.find((tag) => tag[0] === 'nonce')?.[2];
    const difficulty = target !== undefined && /^\d+$/.test(target) ? Math.min(zeros, Number(target)) : zeros;
    return difficulty < needed ? new Refusal('pow', `difficulty ${difficulty} is less than ${needed}`) : undefined;
  },
};

export const RULES: readonly Rule[] = [
  notExpired,
  notForAnotherRelay,
  withinSize,
  withinLimits,
  withinRetention,
  eventNotBanned,
  notACredential,
  repostsNothingProtected,
  handshakeWithinLimits,
  membersOwnKey,
  notRelayOnly,
  protectedByAuthor,
  withinAgentKinds,
  commandIsRecent,
  notBarred,
  mayWrite,
  hasPlace,
  kindAllowed,
  proofOfWork,
];
