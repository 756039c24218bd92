import { daysBefore, lapses } from '../../../schema/archive.ts';
import type { CommunitySettings } from '../../../schema/community.ts';
import { hasTag, type NostrEvent, readEvent } from '../../../schema/event.ts';
import { readJson } from '../../../schema/json.ts';
import { hasExpired, Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { AccessView } from '../access/view.ts';

type Rule = (event: NostrEvent, view: AccessView, now: number) => Refusal | undefined;

const withinLimits: Rule = ({ tags, content }, { limits }) => {
  if (tags.length > limits.maxTags) return new Refusal('invalid', `an event may have ${limits.maxTags} tags`);
  // NIP-11 counts characters, of which there are never more than UTF-16 units.
  if (content.length > limits.maxContentLength && [...content].length > limits.maxContentLength) {
    return new Refusal('invalid', `content may be ${limits.maxContentLength} characters long`);
  }
  return undefined;
};

const notTooEarly: Rule = (event, { limits }, now) =>
  event.created_at > now + limits.maxFutureSeconds
    ? new Refusal('invalid', `created_at is more than ${limits.maxFutureSeconds} seconds ahead`)
    : undefined;

const notExpired: Rule = (event, _view, now) =>
  hasExpired(event, now) ? new Refusal('invalid', 'the event has expired') : undefined;

/** An old request to delete still takes effect. */
const notLapsed: Rule = ({ kind, created_at }, { community: { settings } }, now) =>
  created_at < daysBefore(settings.keepDays, now) && lapses(kind) && kind !== Kind.deletion && kind !== Kind.vanish
    ? new Refusal('invalid', `this community keeps events for ${settings.keepDays} days`)
    : undefined;

const notBanned: Rule = ({ id }, { marks }) =>
  marks['banned-event'].has(id) ? new Refusal('blocked', 'this event is banned') : undefined;

const notACredential: Rule = ({ kind }) =>
  kind === Kind.clientAuth ? new Refusal('invalid', 'kind 22242 is sent with AUTH, not EVENT') : undefined;

const repostsNothingProtected: Rule = ({ kind, content }) => {
  if ((kind !== Kind.repost && kind !== Kind.genericRepost) || content === '') return undefined;
  const embedded = readEvent(readJson(Buffer.from(content)));
  return !(embedded instanceof Refusal) && hasTag(embedded, '-')
    ? new Refusal('blocked', 'a protected event cannot be reposted')
    : undefined;
};

const RULES = [withinLimits, notTooEarly, notExpired, notLapsed, notBanned, notACredential, repostsNothingProtected];

/** The rules that hold for every event, whoever sends it and however it arrives. */
export function checkEvent(event: NostrEvent, view: AccessView, now: number): Refusal | undefined {
  for (const rule of RULES) {
    const refusal = rule(event, view, now);
    if (refusal) return refusal;
  }
  return undefined;
}

/** Whether the community has chosen not to have an event that may be sound. */
export function isUnwanted(event: NostrEvent, view: AccessView, now: number): boolean {
  return [notLapsed, notBanned].some((rule) => rule(event, view, now));
}

/** The kinds that the community has chosen through NIP-86. Deleting is always allowed. */
export function checkKind(
  { kind }: NostrEvent,
  { allowedKinds, disallowedKinds }: CommunitySettings,
): Refusal | undefined {
  const refused = disallowedKinds?.includes(kind) || (allowedKinds?.length && !allowedKinds.includes(kind));
  return refused && kind !== Kind.deletion ? new Refusal('blocked', `kind ${kind} is not accepted here`) : undefined;
}

/** NIP-13. An id that was lucky does not count beyond the target that its author committed to. */
export function checkWork(event: NostrEvent, needed: number): Refusal | undefined {
  if (needed === 0) return undefined;
  const value = BigInt(`0x${event.id}`);
  const zeros = value === 0n ? 256 : 256 - value.toString(2).length;
  const target = event.tags.find((tag) => tag[0] === 'nonce')?.[2];
  const difficulty = target !== undefined && /^\d+$/.test(target) ? Math.min(zeros, Number(target)) : zeros;
  return difficulty < needed ? new Refusal('pow', `difficulty ${difficulty} is less than ${needed}`) : undefined;
}
