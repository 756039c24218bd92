import type { Channel } from '../../../schema/channel.ts';
import { type NostrEvent, nowSeconds, tagValues } from '../../../schema/event.ts';
import { COMMUNITY, definitionOf } from '../../../schema/grants.ts';
import { goesInChannels, isEphemeral, isReplaceable, Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { followedTargetsOf, targetsOf } from '../../../schema/targets.ts';
import { threadOf } from '../../../schema/threads.ts';
import { StoredEvent } from '../../../subsystems/store/index.ts';
import { held, holdingOf } from '../access/rows.ts';
import type { AccessView } from '../access/view.ts';
import { checkPrevious, isGated, type Known, type References } from './references.ts';

/** It is `restricted`, so that it waits for a fresh view: the channel may have been made a moment ago on another pod. */
export const NO_SUCH_CHANNEL = new Refusal('restricted', 'there is no such channel');
export const NEEDS_CHANNEL = new Refusal('invalid', 'it needs an h tag');
const ELSEWHERE = new Refusal('invalid', 'it refers to an event in another channel');
const SEVERAL = new Refusal('invalid', 'it refers to events in several private channels');
const ABOUT_REPORT = new Refusal('invalid', 'it refers to a report, which is for moderators alone');
const NOT_FOR_CHANNELS = new Refusal(
  'invalid',
  'a replaceable kind cannot go in a private channel; leave out its h tag',
);

/** The id in an event's `h` tag, if that puts it in a channel. */
export function channelIdOf(event: NostrEvent): string | Refusal | undefined {
  let id: string | undefined;
  for (const tag of event.tags) {
    if (tag[0] !== 'h' || tag.length < 2) continue;
    if (!goesInChannels(event.kind)) return undefined;
    if (id !== undefined && id !== tag[1]) return new Refusal('invalid', 'an event can be in only one channel');
    id = tag[1];
  }
  return id;
}

/** A profile or a list is for the whole community, so one that was meant for a channel's members would be public. */
function checkOutside(event: NostrEvent, view: AccessView): Refusal | undefined {
  const closed = (channel?: Channel): boolean => channel !== undefined && (isGated(channel) || channel.hidden);
  const meant = isReplaceable(event.kind) && tagValues(event, 'h').some((id) => closed(view.channel(id)));
  return meant ? NOT_FOR_CHANNELS : undefined;
}

/** An event about a gated one is as gated as its target, so it goes in that channel or nowhere. */
function channelOfTargets(event: NostrEvent, references: References, named?: Channel): Channel | Refusal | undefined {
  const channelsOf = (targets: readonly string[]): Channel[] => targets.flatMap((id) => references.channelOf(id) ?? []);
  const targets = targetsOf(event);
  if (targets.some((id) => references.isConfidentialReport(id))) return ABOUT_REPORT;
  const gated = channelsOf(targets).filter(isGated);
  if (gated.some(({ number }) => number !== gated[0].number)) return SEVERAL;
  const theirs = gated.length > 0 ? gated : channelsOf(followedTargetsOf(event));
  if (theirs.length === 0 || !named) return theirs[0] ?? named;
  return theirs.some((channel) => channel.number === named.number) ? named : ELSEWHERE;
}

/** The channel that an event goes in: its target's, or the one that it names. */
export function channelOf(event: NostrEvent, view: AccessView, references?: References): Channel | Refusal | undefined {
  const id = channelIdOf(event) ?? checkOutside(event, view);
  if (id instanceof Refusal) return id;
  // Outside a channel nothing would check these, and an edit would show a private message's text to everyone.
  if (id === undefined && (event.kind === Kind.edit || event.kind === Kind.vote)) return NEEDS_CHANNEL;
  const named = id === undefined ? undefined : (view.channel(id) ?? NO_SUCH_CHANNEL);
  return !references || named instanceof Refusal ? named : channelOfTargets(event, references, named);
}

type Rule = (event: NostrEvent, channel: Channel, view: AccessView, references: References) => Refusal | undefined;

/** Whether its author is this key's agent, and was when the event came in. */
function wroteAsAgentOf(view: AccessView, event: Known['event'], owner: string): boolean {
  if (view.standing(event.pubkey).role?.sponsor !== owner) return false;
  if (!(event instanceof StoredEvent)) return true;
  const removed = view.removalOf(event.pubkey, COMMUNITY)?.seq ?? 0;
  const before = view
    .rowsOf(event.pubkey)
    .filter(({ scope, seq }) => scope === COMMUNITY && seq > removed && seq < event.entry.seq);
  const then = Math.max(event.created_at * 1000, before.at(-1)?.recorded ?? 0);
  const role = held(
    holdingOf(
      before.filter(({ scope, role }) => definitionOf(scope, role)),
      then,
    ),
  );
  return role?.sponsor === owner;
}

/** An edit or a vote means nothing without its target. An edit is for the author, or for an agent's owner. */
export const aimedInside: Rule = (event, channel, view, references) => {
  if (event.kind !== Kind.edit && event.kind !== Kind.vote) return undefined;
  const target = references.target(event);
  if (target?.channel?.number !== channel.number)
    return new Refusal('invalid', 'its e tag must name an event in this channel');
  if (event.kind === Kind.vote) {
    return event.content === '+' || event.content === '-' ? undefined : new Refusal('invalid', 'a vote is + or -');
  }
  return target.event.pubkey === event.pubkey || wroteAsAgentOf(view, target.event, event.pubkey)
    ? undefined
    : new Refusal('restricted', 'only its author may edit a message');
};

/** A reply to an unknown event is let in, since that may have been deleted. One to a known event must fit it. */
const inItsThread: Rule = (event, channel, _view, references) => {
  const thread = threadOf(event);
  if (!thread) return undefined;
  const [parent, root] = [references.event(thread.parent), references.event(thread.root)];
  if ([parent, root].some((known) => known?.channel && known.channel.number !== channel.number)) return ELSEWHERE;
  const expected = parent?.channel && (threadOf(parent.event)?.root ?? thread.parent);
  return expected && expected !== thread.root
    ? new Refusal('invalid', `its root marker must name ${expected}`)
    : undefined;
};

const notBlocked: Rule = (event, channel, _view, references) =>
  event.kind !== Kind.deletion && references.blockedIn(channel, event.pubkey)
    ? new Refusal('blocked', 'the other person has blocked you')
    : undefined;

const RULES: Rule[] = [
  aimedInside,
  inItsThread,
  notBlocked,
  (event, _channel, _view, known) => checkPrevious(event, known),
];

/** NIP-29 asks relays to refuse late publication. */
export function checkRecent({ created_at }: NostrEvent, { limits }: AccessView): Refusal | undefined {
  return created_at < nowSeconds() - limits.maxChannelPastSeconds
    ? new Refusal('invalid', `created_at is more than ${limits.maxChannelPastSeconds} seconds ago`)
    : undefined;
}

function checkChannelKind({ kind }: NostrEvent, { kinds }: Channel): Refusal | undefined {
  const refused = kinds && !kinds.includes(kind) && kind !== Kind.deletion && !isEphemeral(kind);
  return refused ? new Refusal('blocked', `this channel does not take kind ${kind}`) : undefined;
}

/** Those of a channel's rules that hold at any age, and so for what another relay passes on. */
export function checkPassedOn(
  event: NostrEvent,
  channel: Channel,
  view: AccessView,
  references: References | undefined,
): Refusal | undefined {
  return (
    checkChannelKind(event, channel) ??
    (references && (aimedInside(event, channel, view, references) ?? notBlocked(event, channel, view, references)))
  );
}

/** A channel's own rules for what is posted in it. */
export function checkInChannel(
  event: NostrEvent,
  channel: Channel,
  view: AccessView,
  references: References | undefined,
): Refusal | undefined {
  let refusal = checkChannelKind(event, channel) ?? checkRecent(event, view);
  if (references) for (const rule of RULES) refusal ??= rule(event, channel, view, references);
  return refusal;
}
