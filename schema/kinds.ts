import { type NostrEvent, tagValue, tagValues } from './event.ts';

export const Kind = {
  profile: 0,
  encryptedMessage: 4,
  deletion: 5,
  repost: 6,
  reaction: 7,
  message: 9,
  genericRepost: 16,
  vanish: 62,
  marmotMessage: 445,
  giftWrap: 1059,
  comment: 1111,
  pullRequest: 1618,
  pullRequestUpdate: 1619,
  report: 1984,
  memberAdded: 8000,
  memberRemoved: 8001,
  putUser: 9000,
  removeUser: 9001,
  editGroup: 9002,
  deleteEvent: 9005,
  createGroup: 9007,
  deleteGroup: 9008,
  createInvite: 9009,
  setPins: 9010,
  joinGroup: 9021,
  leaveGroup: 9022,
  addMember: 9030,
  removeMember: 9031,
  setRole: 9032,
  setIcon: 9033,
  ban: 9040,
  unban: 9041,
  timeout: 9042,
  endTimeout: 9043,
  resolveReport: 9044,
  muteList: 10_000,
  memberList: 13_534,
  presence: 20_001,
  typing: 20_002,
  readMarks: 20_003,
  removalNotice: 20_005,
  ephemeralGiftWrap: 21_059,
  clientAuth: 22_242,
  remoteSigning: 24_133,
  devicePairing: 24_134,
  observerFrame: 24_200,
  blossomAuth: 24_242,
  httpAuth: 27_235,
  joinCommunity: 28_934,
  inviteCode: 28_935,
  leaveCommunity: 28_936,
  pushLease: 30_350,
  repository: 30_617,
  repositoryState: 30_618,
  workflow: 30_620,
  hiddenDirects: 30_622,
  turnRecord: 34_200,
  groupMetadata: 39_000,
  groupAdmins: 39_001,
  groupMembers: 39_002,
  groupRoles: 39_003,
  /** With an `h` tag it is a thread's summary instead. */
  groupPins: 39_005,
  pageEnd: 39_006,
  feed: 39_007,
  edit: 40_003,
  openDirect: 41_010,
  widenDirect: 41_011,
  hideDirect: 41_012,
  addedNotice: 44_100,
  removedNotice: 44_101,
  vote: 45_002,
  huddleStarted: 48_100,
  huddleJoined: 48_101,
  huddleLeft: 48_102,
  huddleEnded: 48_103,
  runTriggered: 46_001,
  stepStarted: 46_002,
  stepCompleted: 46_003,
  stepFailed: 46_004,
  runCompleted: 46_005,
  runFailed: 46_006,
  runCancelled: 46_007,
  approvalRequested: 46_010,
  approvalGranted: 46_011,
  approvalDenied: 46_012,
  runWorkflow: 46_020,
  grantApproval: 46_030,
  denyApproval: 46_031,
  auditHead: 48_002,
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
  ...[Kind.memberAdded, Kind.memberRemoved, Kind.memberList, Kind.inviteCode, 33_534],
  ...[Kind.hiddenDirects, Kind.addedNotice, Kind.removedNotice, 40_099, Kind.auditHead, Kind.removalNotice],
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
  // An agent's telemetry, last turns, turn metrics, memory and private record; then reminders and push leases.
  [Kind.observerFrame, 'both'],
  [Kind.turnRecord, 'both'],
  [44_200, 'recipients'],
  [30_174, 'both'],
  [30_179, 'author'],
  [30_300, 'author'],
  [Kind.pushLease, 'author'],
]);

/** Agent records that are their author's alone unless tagged `["shared","true"]`. */
const SHAREABLE_KINDS = new Set([30_175, 30_178]);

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
