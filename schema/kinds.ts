import { type NostrEvent, tagValue, tagValues } from './event.ts';

export const Kind = {
  /** A key's profile (NIP-01). */
  profile: 0,
  /** An encrypted direct message of the older sort (NIP-04). */
  encryptedMessage: 4,
  /** Asks to delete the author's own events (NIP-09). */
  deletion: 5,
  /** A repost of a note (NIP-18). */
  repost: 6,
  /** A reaction, which takes its target's channel and readers (NIP-25). */
  reaction: 7,
  /** A chat message in a [channel](channels.md#posting). */
  message: 9,
  /** A repost of any other kind (NIP-18). */
  genericRepost: 16,
  /** Asks to erase all the author's events, and the gift wraps sent to them (NIP-62). */
  vanish: 62,
  /** An encrypted group message of Marmot, which a throwaway key signs. */
  marmotMessage: 445,
  /** An encrypted message inside a wrap that a throwaway key signs (NIP-59). */
  giftWrap: 1059,
  /** A comment in a thread (NIP-22). */
  comment: 1111,
  /** A pull request for a [repository](git.md) (NIP-34). */
  pullRequest: 1618,
  /** Moves a pull request to a new commit (NIP-34). */
  pullRequestUpdate: 1619,
  /** [Reports](moderation.md#reports) a key, an event or a blob to the moderators (NIP-56). */
  report: 1984,
  /** Announces that a key has joined the community (NIP-43). */
  memberAdded: 8000,
  /** Announces that a key has left the community (NIP-43). */
  memberRemoved: 8001,
  /** Adds a key to a channel, or sets its role there (NIP-29). */
  putUser: 9000,
  /** Removes a key from a channel (NIP-29). */
  removeUser: 9001,
  /** Edits a channel's [metadata](channels.md#metadata) (NIP-29). */
  editGroup: 9002,
  /** Deletes events in a channel, with their edits (NIP-29). */
  deleteEvent: 9005,
  /** Creates a channel (NIP-29). */
  createGroup: 9007,
  /** Deletes a channel, and erases its events (NIP-29). */
  deleteGroup: 9008,
  /** Makes an invite code for a channel (NIP-29). */
  createInvite: 9009,
  /** Replaces a channel's pins. */
  setPins: 9010,
  /** Joins a channel, or asks to (NIP-29). */
  joinGroup: 9021,
  /** Leaves a channel (NIP-29). */
  leaveGroup: 9022,
  /** Adds the keys in its `p` tags to the community. */
  addMember: 9030,
  /** Removes the keys in its `p` tags from the community. */
  removeMember: 9031,
  /** Gives the keys in its `p` tags the role in its `role` tag. */
  setRole: 9032,
  /** Sets the community's icon from its `icon` tag. */
  setIcon: 9033,
  /** Bans the keys in its `p` tags, until its `expiration` if it has one. */
  ban: 9040,
  /** Lifts the ban of the keys in its `p` tags. With an `amount` tag it is a NIP-75 zap goal instead. */
  unban: 9041,
  /** Stops the keys in its `p` tags from writing until its `expiration`. */
  timeout: 9042,
  /** Ends the timeout of the keys in its `p` tags. */
  endTimeout: 9043,
  /** Dismisses a [report](moderation.md#reports). */
  resolveReport: 9044,
  /** Lists the keys that its author has [blocked](channels.md#direct-channels) (NIP-51). */
  muteList: 10_000,
  /** Lists the community's members (NIP-43). */
  memberList: 13_534,
  /** Says whether its author is online. */
  presence: 20_001,
  /** Says that its author is typing in a channel. */
  typing: 20_002,
  /** Tells the relay how far its author has [read](feed.md). */
  readMarks: 20_003,
  /** Tells a [feed](feed.md) which events have been removed from a channel. */
  removalNotice: 20_005,
  /** A gift wrap that is delivered and not stored. */
  ephemeralGiftWrap: 21_059,
  /** Answers the relay's challenge in an `AUTH` message (NIP-42). */
  clientAuth: 22_242,
  /** A message between an app and its remote signer (NIP-46). */
  remoteSigning: 24_133,
  /** A message between two devices that are being paired. */
  devicePairing: 24_134,
  /** An [agent's](agents.md) live progress, for its owner. */
  observerFrame: 24_200,
  /** The token of a [Blossom](media.md) request. */
  blossomAuth: 24_242,
  /** The token of an [HTTP request](protocol.md#http) (NIP-98). */
  httpAuth: 27_235,
  /** Joins the community with the invite code in its `claim` tag (NIP-43). */
  joinCommunity: 28_934,
  /** An invite code, which the relay makes when an admin requests this kind alone (NIP-43). */
  inviteCode: 28_935,
  /** Leaves the community (NIP-43). */
  leaveCommunity: 28_936,
  /** Registers a device for [push notifications](push.md). */
  pushLease: 30_350,
  /** Announces a [git repository](git.md) (NIP-34). */
  repository: 30_617,
  /** Says where a repository's branches and tags point (NIP-34). */
  repositoryState: 30_618,
  /** Defines a [workflow](workflows.md). */
  workflow: 30_620,
  /** Lists the direct channels that a key has hidden. */
  hiddenDirects: 30_622,
  /** Records one of an [agent's](agents.md) last turns, for its owner. */
  turnRecord: 34_200,
  /** A channel's name and flags (NIP-29). */
  groupMetadata: 39_000,
  /** Lists a channel's moderators, admins and owners (NIP-29). */
  groupAdmins: 39_001,
  /** Lists a channel's members (NIP-29). */
  groupMembers: 39_002,
  /** Lists the roles that a channel has (NIP-29). */
  groupRoles: 39_003,
  /** Lists a channel's pins. With an `h` tag it is a thread's summary instead. */
  groupPins: 39_005,
  /** Ends a [page](channels.md#pages-and-mentions) of a channel's messages. */
  pageEnd: 39_006,
  /** Gives a key its [unread counts](feed.md). */
  feed: 39_007,
  /** Edits a message in a channel. The original stays. */
  edit: 40_003,
  /** Finds or makes the [direct channel](channels.md#direct-channels) of its author and the keys in its `p` tags. */
  openDirect: 41_010,
  /** Finds or makes the direct channel that has the people of another, and more. */
  widenDirect: 41_011,
  /** Hides a direct channel for its author. */
  hideDirect: 41_012,
  /** Tells a key that it was added to a channel. */
  addedNotice: 44_100,
  /** Tells a key that it was removed from a channel. */
  removedNotice: 44_101,
  /** Votes a post up or down, and replaces its author's earlier vote. */
  vote: 45_002,
  /** Starts a [huddle](huddles.md) in a channel. */
  huddleStarted: 48_100,
  /** Announces that a key has joined a huddle. */
  huddleJoined: 48_101,
  /** Announces that a key has left a huddle. */
  huddleLeft: 48_102,
  /** Announces that a huddle has ended. */
  huddleEnded: 48_103,
  /** Gives a channel's members the key of a [sealed stream](sealed-streams.md#the-format). */
  streamKey: 48_200,
  /** Records that a workflow's run was triggered. */
  runTriggered: 46_001,
  /** Records that a step of a run started. */
  stepStarted: 46_002,
  /** Records that a step of a run completed. */
  stepCompleted: 46_003,
  /** Records that a step of a run failed. */
  stepFailed: 46_004,
  /** Records that a run completed. */
  runCompleted: 46_005,
  /** Records that a run failed. */
  runFailed: 46_006,
  /** Records that a run was cancelled. */
  runCancelled: 46_007,
  /** Asks for the approval that a run is waiting for. */
  approvalRequested: 46_010,
  /** Records that an approval was granted. */
  approvalGranted: 46_011,
  /** Records that an approval was denied. */
  approvalDenied: 46_012,
  /** Starts a workflow's run by hand. */
  runWorkflow: 46_020,
  /** Grants the approval that has the same `d` tag. */
  grantApproval: 46_030,
  /** Denies the approval that has the same `d` tag. */
  denyApproval: 46_031,
  /** A [signed head](audit.md#signed-heads) of the audit chain. */
  auditHead: 48_002,
  /** An agent's memory, which it shares with its owner. */
  agentMemory: 30_174,
  /** Defines an agent's persona. Anyone may read it if it is tagged `["shared","true"]`. */
  agentPersona: 30_175,
  /** Describes a team of agents. Anyone may read it if it is tagged `["shared","true"]`. */
  agentTeam: 30_178,
  /** A private record about an agent. */
  agentRecord: 30_179,
  /** A reminder that its author keeps for themselves. */
  reminder: 30_300,
  /** Defines a role (NIP-43). Meridian's roles are fixed, so it only reserves this kind. */
  roleDefinition: 33_534,
  /** A notice in a channel, such as that an admin has added someone. */
  systemMessage: 40_099,
  /** The measurements of an agent's turn, for its owner. */
  turnMetrics: 44_200,
} as const;

/** What people write in a channel, and what can start or join a thread. */
export const MESSAGE_KINDS: ReadonlySet<number> = new Set([1, 9, 11, 12, 1111, 40_002, 40_008, 45_001, 45_003]);

/** What takes a row in a conversation, and can be unread. */
export const TIMELINE_KINDS: ReadonlySet<number> = new Set([
  ...MESSAGE_KINDS,
  Kind.approvalRequested,
  Kind.huddleStarted,
]);

const RELAY_KINDS = new Set<number>([
  ...[Kind.huddleJoined, Kind.huddleLeft, Kind.huddleEnded],
  ...[Kind.memberAdded, Kind.memberRemoved, Kind.memberList, Kind.inviteCode, Kind.roleDefinition],
  ...[Kind.hiddenDirects, Kind.addedNotice, Kind.removedNotice, Kind.systemMessage, Kind.auditHead, Kind.removalNotice],
]);

/** Kinds that clients trust because only the community's own key can publish them. */
export function isRelayOnly(kind: number): boolean {
  return (kind >= 39_000 && kind <= 39_009) || isRunHistory(kind) || RELAY_KINDS.has(kind);
}

export function isRunHistory(kind: number): boolean {
  return kind >= Kind.runTriggered && kind <= Kind.approvalDenied;
}

/** Anyone can write the tag. It is true of the events that the community's own key signed. */
export function isWorkflowOutput(event: Pick<NostrEvent, 'tags'>): boolean {
  return tagValue(event, 'buzz:workflow') === 'true';
}

/** The key that answers for an event. The community signs a workflow's posts, and they are its owner's. */
export function authorOf(event: Pick<NostrEvent, 'kind' | 'pubkey' | 'tags'>, self: string | undefined): string {
  const posted = event.pubkey === self && isWorkflowOutput(event) && !isRelayOnly(event.kind);
  return (posted && tagValue(event, 'p')) || event.pubkey;
}

/** NIP-29's moderation events and requests. */
export function isGroupCommand(kind: number): boolean {
  return kind >= Kind.putUser && kind <= Kind.leaveGroup;
}

/** NIP-09's request to delete, and NIP-62's to vanish. */
export function isDeletion(kind: number): boolean {
  return kind === Kind.deletion || kind === Kind.vanish;
}

export function isEphemeral(kind: number): boolean {
  return kind >= 20_000 && kind < 30_000;
}

export function isReplaceable(kind: number): boolean {
  return kind === 0 || kind === 3 || (kind >= 10_000 && kind < 20_000);
}

export function isAddressable(kind: number): boolean {
  return kind >= 30_000 && kind < 40_000;
}

export function isGiftWrap(kind: number): boolean {
  return kind === Kind.giftWrap || kind === Kind.ephemeralGiftWrap;
}

/** A throwaway key signs these, so it says nothing about who sent them. */
export function hasThrowawayKey(kind: number): boolean {
  return isGiftWrap(kind) || kind === Kind.marmotMessage;
}

/** The encrypted messages between an app and its remote signer, and between two devices that are being paired. */
export function isHandshake(kind: unknown): boolean {
  return kind === Kind.remoteSigning || kind === Kind.devicePairing;
}

/** An agent's progress. It is dropped where any other event would wait, or make others wait. */
export function isExpendable(kind: unknown): boolean {
  return kind === Kind.observerFrame;
}

/** What a reaction, an edit or a vote is aimed at: its last `e` tag. */
export function targetOf(event: Pick<NostrEvent, 'tags'>): string | undefined {
  return event.tags.findLast((tag) => tag[0] === 'e')?.[1];
}

/** `kind:pubkey:d`, for the kinds of which only the newest version is kept. A person has one vote on each post. */
export function addressOf(event: Pick<NostrEvent, 'kind' | 'pubkey' | 'tags'>): string | undefined {
  if (isReplaceable(event.kind)) return `${event.kind}:${event.pubkey}:`;
  if (isAddressable(event.kind)) return `${event.kind}:${event.pubkey}:${tagValue(event, 'd') ?? ''}`;
  return event.kind === Kind.vote ? `${event.kind}:${event.pubkey}:${targetOf(event)}` : undefined;
}

/** An `a` tag's value in the form that `addressOf` gives, and its key. Some clients drop the last colon. */
export function readAddress(value: string): { address: string; pubkey: string } | undefined {
  const [, kind, pubkey, name = ''] = /^(\d{1,5}):([0-9a-f]{64})(?::(.*))?$/s.exec(value) ?? [];
  return pubkey ? { address: `${Number(kind)}:${pubkey}:${name}`, pubkey } : undefined;
}

/** Who may read an event of a private kind: the keys in its `p` tags, its author, or both. */
export type Privacy = 'recipients' | 'author' | 'both';

const PRIVATE_KINDS = new Map<number, Privacy>([
  [Kind.encryptedMessage, 'both'],
  [Kind.giftWrap, 'recipients'],
  [Kind.ephemeralGiftWrap, 'recipients'],
  [Kind.hiddenDirects, 'recipients'],
  [Kind.addedNotice, 'recipients'],
  [Kind.removedNotice, 'recipients'],
  [Kind.readMarks, 'author'],
  [Kind.observerFrame, 'both'],
  [Kind.turnRecord, 'both'],
  [Kind.turnMetrics, 'recipients'],
  [Kind.agentMemory, 'both'],
  [Kind.agentRecord, 'author'],
  [Kind.reminder, 'author'],
  [Kind.pushLease, 'author'],
]);

/** Agent records that are their author's alone unless tagged `["shared","true"]`. */
const SHAREABLE_KINDS = new Set<number>([Kind.agentPersona, Kind.agentTeam]);

export function privacyOf(kind: number): Privacy | undefined {
  return PRIVATE_KINDS.get(kind);
}

const RESPONSE_KINDS = new Set<number>([Kind.reaction, Kind.genericRepost, Kind.comment]);

/** A response to a private event would tell who got it. Its `k` tag says so without a look at the target. */
function isPrivateResponse(event: Pick<NostrEvent, 'kind' | 'tags'>): boolean {
  if (!RESPONSE_KINDS.has(event.kind) || tagValue(event, 'h') !== undefined) return false;
  return PRIVATE_KINDS.has(Number(tagValue(event, 'k')));
}

/** The only keys that may read the event, or undefined if it is not private. */
export function partiesOf(event: Pick<NostrEvent, 'kind' | 'pubkey' | 'tags'>): string[] | undefined {
  if (SHAREABLE_KINDS.has(event.kind)) return tagValue(event, 'shared') === 'true' ? undefined : [event.pubkey];
  const privacy = isPrivateResponse(event) ? 'both' : privacyOf(event.kind);
  if (!privacy) return undefined;
  const recipients = privacy === 'author' ? [] : tagValues(event, 'p');
  return privacy === 'recipients' ? recipients : [event.pubkey, ...recipients];
}

/** Whether an `h` tag puts an event of this kind in a channel. A profile or a list is one for the whole community. */
export function goesInChannels(kind: number): boolean {
  return !isReplaceable(kind) && !privacyOf(kind) && kind !== Kind.marmotMessage && kind !== Kind.vanish;
}

/** NIP-40. A value that is no whole number sets no expiry. */
export function expiryOf(event: Pick<NostrEvent, 'tags'>): number | undefined {
  const value = tagValue(event, 'expiration');
  return value !== undefined && /^\d+$/.test(value) ? Math.min(Number(value), Number.MAX_SAFE_INTEGER) : undefined;
}

export function hasExpired(event: Pick<NostrEvent, 'kind' | 'tags'>, now: number): boolean {
  return !isEphemeral(event.kind) && (expiryOf(event) ?? Number.POSITIVE_INFINITY) <= now;
}
