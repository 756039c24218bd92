import { type Channel, newChannel } from '../../../schema/channel.ts';
import { type NostrEvent, tagValues } from '../../../schema/event.ts';
import { goesInChannels, isReplaceable, Kind } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { followedTargetsOf, targetsOf } from '../../../schema/targets.ts';
import type { AccessView } from '../access/view.ts';
import type { References } from './references.ts';

/** It is `restricted`, so that it waits for a fresh view: the channel may have been made a moment ago on another pod. */
export const NO_SUCH_CHANNEL = new Refusal('restricted', 'there is no such channel');
export const NEEDS_CHANNEL = invalid('it needs an h tag');
export const ELSEWHERE = invalid('it refers to an event in another channel');
const SEVERAL = invalid('it refers to events in several private channels');
const ABOUT_REPORT = invalid('it refers to a report, which is for moderators alone');
const NOT_FOR_CHANNELS = invalid('a replaceable kind cannot go in a private channel; leave out its h tag');

const LONGEST_ID = 1024;

/** A deleted channel counts as private, since its flags are erased. */
const isGated = (channel: Channel): boolean => channel.private || channel.deleted;

/** The id in an event's `h` tag, if that puts it in a channel. */
export function channelIdOf(event: NostrEvent): string | Refusal | undefined {
  let id: string | undefined;
  for (const tag of event.tags) {
    if (tag[0] !== 'h' || tag.length < 2) continue;
    if (!goesInChannels(event.kind)) return undefined;
    if (id !== undefined && id !== tag[1]) return invalid('an event can be in only one channel');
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

/** The next channel of the community, if there is room for it. An id is never used twice, even after a deletion. */
export function nextChannel(view: AccessView, id: string, details?: Partial<Channel>, ahead = 0): Channel | Refusal {
  const number = view.channels.length + ahead + 1;
  if (view.channel(id)) return new Refusal('duplicate', 'channel already exists');
  if (id === '' || id.length > LONGEST_ID) return invalid(`a channel id is 1 to ${LONGEST_ID} characters long`);
  if (number > view.limits.maxChannels)
    return new Refusal('blocked', `a community may have ${view.limits.maxChannels} channels`);
  return newChannel(number, id, details);
}
