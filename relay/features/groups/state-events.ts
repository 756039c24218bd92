import { type Channel, FLAGS, TEXTS } from '../../../schema/channel.ts';
import type { EventTemplate, Tag } from '../../../schema/event.ts';
import { CHANNEL_ROLES, type Grant } from '../../../schema/grants.ts';
import { Kind } from '../../../schema/kinds.ts';
import type { MemberList, MemberLists } from './member-lists.ts';

/** The tag of a list that leaves someone out. */
export const PARTIAL = 'partial';

export type UndatedEvent = Omit<EventTemplate, 'created_at'>;

/** Someone who came, went or got another role, between a published list and the present. */
export interface MembershipChange {
  readonly key: string;
  readonly before: string | undefined;
  readonly grant: Grant | undefined;
  /** Who did it, if a key did. */
  readonly actor: string | undefined;
}

const undated = (kind: number, tags: Tag[], content = ''): UndatedEvent => ({ kind, tags, content });
const when = (condition: unknown, ...tags: Tag[]): Tag[] => (condition ? tags : []);

function metadataTags(channel: Channel, members: readonly Grant[]): Tag[] {
  const { type, kinds, parent, children, labels, archived, ttl, slowMode } = channel;
  return [
    ...TEXTS.flatMap((name) => when(channel[name], [name, channel[name] as string])),
    ...FLAGS.flatMap((flag) => when(channel[flag], [flag])),
    // Workspace clients and those of an earlier NIP-29 take a group for private and closed without these.
    ...when(!channel.private, ['public']),
    ...when(!channel.closed, ['open']),
    ['t', type],
    ...members.flatMap(({ subject, role }) => [
      ...when(role === 'owner', ['owner', subject]),
      ...when(type === 'dm', ['p', subject]),
    ]),
    ...when(kinds, ['supported_kinds', ...(kinds ?? []).map(String)]),
    ...when(parent !== undefined, ['parent', parent as string]),
    ...children.map((id) => ['child', id]),
    ...Object.entries(labels).flatMap(([namespace, value]) => [
      ['L', namespace],
      ['l', value, namespace],
    ]),
    ...when(archived, ['archived', 'true']),
    ...when(ttl, ['ttl', String(ttl)]),
    ...when(slowMode, ['slow_mode', String(slowMode)]),
  ];
}

function listTags({ grants, partial }: MemberList, tagOf: (grant: Grant) => Tag): Tag[] {
  return [...when(partial, [PARTIAL]), ...grants.map(tagOf)];
}

/** NIP-29 lets this be a subset. The role is the fourth element, where workspace clients read it. */
export function channelMembers({ id }: Channel, members: MemberList): UndatedEvent {
  return undated(Kind.groupMembers, [['d', id], ...listTags(members, ({ subject, role }) => ['p', subject, '', role])]);
}

/** NIP-29's state of a channel. */
export function channelState(channel: Channel, { members, staff }: MemberLists): UndatedEvent[] {
  const d = ['d', channel.id];
  return [
    undated(Kind.groupMetadata, [d, ...metadataTags(channel, members.grants)]),
    undated(Kind.groupAdmins, [d, ...listTags(staff, ({ subject, role }) => ['p', subject, role])]),
    channelMembers(channel, members),
    undated(Kind.groupRoles, [
      d,
      ...Object.entries(CHANNEL_ROLES).map(([name, { description }]) => ['role', name, description]),
    ]),
    undated(Kind.groupPins, [d, ...channel.pins]),
  ];
}

/** NIP-43's member list, which need not be exhaustive. */
export function communityState({ members }: MemberLists): UndatedEvent[] {
  return [undated(Kind.memberList, [['-'], ...listTags(members, ({ subject, role }) => ['member', subject, role])])];
}

/** NIP-29 clients learn of their membership from the newest 9000 or 9001, and workspace clients from a private notice. */
export function channelNotices(channel: Channel, { key, before, grant, actor }: MembershipChange): UndatedEvent[] {
  const h = ['h', channel.id];
  const record = grant ? undated(Kind.putUser, [h, ['p', key, grant.role]]) : undated(Kind.removeUser, [h, ['p', key]]);
  const content = JSON.stringify({ type: grant ? 'member_added' : 'member_removed', channel_id: channel.id, actor });
  const notice = undated(grant ? Kind.addedNotice : Kind.removedNotice, [['p', key], h], content);
  return [...(channel.deleted ? [] : [record]), ...(grant && before ? [] : [notice])];
}

export function communityNotices({ key, before, grant }: MembershipChange): UndatedEvent[] {
  return grant && before ? [] : [undated(grant ? Kind.memberAdded : Kind.memberRemoved, [['-'], ['p', key]])];
}
