import {
  Audience,
  audienceIn,
  audienceOfPrivate,
  COMMUNITY_STAFF,
  scopeOf,
  Visibility,
} from '../../../schema/audience.ts';
import type { Channel } from '../../../schema/channel.ts';
import { deletionOf } from '../../../schema/deletion.ts';
import type { NostrEvent } from '../../../schema/event.ts';
import type { Matchable } from '../../../schema/filter.ts';
import { isGroupCommand, isHandshake, Kind, partiesOf } from '../../../schema/kinds.ts';
import { impliedTags } from '../../../schema/threads.ts';
import type { AcceptedEvent } from '../../../subsystems/store/index.ts';
import type { AccessView } from './view.ts';

const NONE: readonly never[] = [];

const VISIBILITIES = new Map<number, Visibility>([
  [Kind.groupMetadata, Visibility.listing],
  [Kind.groupAdmins, Visibility.listing],
  [Kind.groupRoles, Visibility.listing],
  [Kind.groupMembers, Visibility.roster],
  [Kind.groupPins, Visibility.roster],
  [Kind.deleteEvent, Visibility.contents],
  // Both may hold an invite code.
  [Kind.createInvite, Visibility.staff],
  [Kind.joinGroup, Visibility.staff],
  [Kind.report, Visibility.staff],
]);

/** Which of a channel's readers see its events of this kind. */
export function visibilityOfKind(kind: number): Visibility {
  return VISIBILITIES.get(kind) ?? (isGroupCommand(kind) ? Visibility.roster : Visibility.contents);
}

function audienceOf(event: NostrEvent, view: AccessView, channel: Channel | undefined): number {
  if (partiesOf(event)) return audienceOfPrivate(event);
  // It outlives its channel: see `isChannelDeletion`.
  if (channel?.deleted && event.kind === Kind.deleteGroup) return Audience.parties;
  if (channel) return audienceIn(channel.number, visibilityOfKind(event.kind));
  if (!channel && isHandshake(event.kind) && view.community.mode === 'members') return Audience.parties;
  // Among colleagues a report is for the moderators. In public it is a note like any other, as NIP-56 has it.
  const confidential = event.kind === Kind.report && view.community.mode === 'members';
  return confidential ? COMMUNITY_STAFF : Audience.everyone;
}

/** How an event is stored, once it is allowed and its channel is known. */
export function asAccepted(
  event: NostrEvent,
  json: string,
  view: AccessView,
  channel: Channel | undefined,
): AcceptedEvent {
  return {
    event,
    json,
    audience: audienceOf(event, view, channel),
    implied: channel ? impliedTags(event, channel.id) : NONE,
    deletion: deletionOf(event, view.community.hosts),
    unkept: false,
  };
}

/** An event as filters see it: with the tags that its channel implies. */
export function asFiltered(event: Matchable, audience: number, view: AccessView): Matchable {
  const channel = view.channelAt(scopeOf(audience));
  if (!channel) return event;
  const implied = impliedTags(event, channel.id);
  if (implied.length === 0) return event;
  const { id, pubkey, kind, created_at, tags, content } = event;
  return { id, pubkey, kind, created_at, content, tags: [...tags, ...implied] };
}
