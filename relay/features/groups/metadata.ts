import {
  CHANNEL_TYPES,
  type Channel,
  FLAGS,
  type Flags,
  LABELS,
  LONGEST_SLOW_MODE,
  TEXTS,
} from '../../../schema/channel.ts';
import { hasTag, isKind, type NostrEvent, tagValue } from '../../../schema/event.ts';
import { invalid, type Refusal } from '../../../schema/reasons.ts';

/** Sets one part of `next` from a 9007 or 9002. With `whole`, what the event leaves out is cleared. */
type Field = (next: Channel, event: NostrEvent, whole: boolean) => Refusal | undefined;

const LONGEST_TEXT = 4096;
const WORKSPACE_TAGS = ['topic', 'purpose', 'archived', 'ttl', 'visibility', 'channel_type'];
/** An edit with nothing but these changes nothing else. */
const OWN_TAGS = ['l', 'L', 'slow_mode'];
const NIP29_TAGS = [
  'name',
  'about',
  'picture',
  'banner',
  'supported_kinds',
  'parent',
  'child',
  'public',
  'open',
  ...FLAGS,
];

const texts: Field = (next, event, whole) => {
  for (const name of TEXTS) {
    const value = tagValue(event, name);
    if (value !== undefined && value.length > LONGEST_TEXT)
      return invalid(`${name} may be ${LONGEST_TEXT} characters long`);
    if (value !== undefined || (whole && NIP29_TAGS.includes(name))) next[name] = value || undefined;
  }
  return undefined;
};

/** `public` and `open` are from an earlier NIP-29, and clients still send them. */
function restatesFlags(event: NostrEvent, whole: boolean): boolean {
  return whole || [...FLAGS, 'public', 'open', 'visibility'].some((name) => hasTag(event, name));
}

/** The flags that an edit leaves out and that stay all the same, since an omission must not open a channel. */
export function keptFlags(channel: Channel, event: NostrEvent, whole: boolean): (keyof Flags)[] {
  if (!restatesFlags(event, whole) || hasTag(event, 'public') || tagValue(event, 'visibility') !== undefined) return [];
  const isPrivate = channel.private || hasTag(event, 'private');
  const lifted = (flag: keyof Flags): boolean => flag === 'closed' && hasTag(event, 'open');
  return FLAGS.filter(
    (flag) => channel[flag] && !hasTag(event, flag) && (isPrivate || flag === 'hidden') && !lifted(flag),
  );
}

const flags: Field = (next, event, whole) => {
  const visibility = tagValue(event, 'visibility');
  if (visibility !== undefined && visibility !== 'open' && visibility !== 'private')
    return invalid('visibility is open or private');
  if (!restatesFlags(event, whole)) return undefined;
  const kept = keptFlags(next, event, whole);
  for (const flag of FLAGS) next[flag] = hasTag(event, flag) || visibility === 'private' || kept.includes(flag);
  return undefined;
};

const kinds: Field = (next, event, whole) => {
  const listed = event.tags.find(([name]) => name === 'supported_kinds')?.slice(1);
  if (listed && !listed.every((kind) => /^\d+$/.test(kind) && isKind(Number(kind))))
    return invalid('supported_kinds must list kinds');
  if (listed || whole) next.kinds = listed && [...new Set(listed.map(Number))];
  return undefined;
};

/** An edit with no labels keeps them, since most clients know nothing of them. An `L` tag alone clears its namespace. */
const labels: Field = (next, event) => {
  const chosen = { ...next.labels };
  for (const [name, namespace] of event.tags) if (name === 'L') delete chosen[namespace];
  for (const [name, value, namespace] of event.tags) {
    if (name !== 'l') continue;
    if (!Object.hasOwn(LABELS, namespace))
      return invalid(`a label's namespace must be one of ${Object.keys(LABELS).join(', ')}`);
    if (!LABELS[namespace].includes(value))
      return invalid(`${namespace} must be one of ${LABELS[namespace].join(', ')}`);
    chosen[namespace] = value;
  }
  next.labels = chosen;
  return undefined;
};

const archiving: Field = (next, event) => {
  const [archived, ttl] = [tagValue(event, 'archived'), tagValue(event, 'ttl')];
  if (archived !== undefined && archived !== 'true' && archived !== 'false')
    return invalid('archived is true or false');
  if (ttl !== undefined && !/^([1-9]\d{0,8})?$/.test(ttl)) return invalid('ttl is a number of seconds, or empty');
  if (archived !== undefined) next.archived = archived === 'true';
  if (ttl !== undefined) next.ttl = Number(ttl) || undefined;
  if (ttl !== undefined || archived === 'false') next.ttlFrom = event.created_at;
  return undefined;
};

/** An edit without the tag keeps it, since most clients know nothing of it. */
const slowMode: Field = (next, event) => {
  const seconds = tagValue(event, 'slow_mode');
  if (seconds === undefined) return undefined;
  if (!/^\d*$/.test(seconds) || Number(seconds) > LONGEST_SLOW_MODE)
    return invalid(`slow_mode is a number of seconds from 0 to ${LONGEST_SLOW_MODE}`);
  next.slowMode = Number(seconds) || undefined;
  return undefined;
};

const type: Field = (next, event) => {
  const named = tagValue(event, 'channel_type');
  const known = CHANNEL_TYPES.find((each) => each === named && each !== 'dm');
  if (named !== undefined && !known) return invalid('channel_type is stream, forum or workflow');
  next.type = known ?? next.type;
  next.workspace ||= named !== undefined || hasTag(event, 'visibility');
  return undefined;
};

/**
 * NIP-29 restates everything in each edit, and a workspace client names only what it changes. A new name alone could
 * be either, so in a channel that a workspace client set up it is taken as the one that clears nothing.
 */
export function isWholeEdit(event: NostrEvent, channel: Channel): boolean {
  const has = (names: readonly string[]): boolean => names.some((name) => hasTag(event, name));
  return !channel.workspace && !has(WORKSPACE_TAGS) && (has(NIP29_TAGS) || !has(OWN_TAGS));
}

/** Any member may set these. */
export function editsOnlyTopic({ tags }: NostrEvent): boolean {
  const names = tags
    .map(([name]) => name)
    .filter((name) => [...WORKSPACE_TAGS, ...NIP29_TAGS, ...OWN_TAGS].includes(name));
  return names.length > 0 && names.every((name) => name === 'topic' || name === 'purpose');
}

/** The channel as a 9007 or 9002 would leave it, apart from its place among subgroups. */
export function applyMetadata(channel: Channel, event: NostrEvent, whole: boolean): Channel | Refusal {
  const next = { ...channel };
  for (const field of [texts, flags, kinds, labels, archiving, slowMode, type]) {
    const refusal = field(next, event, whole);
    if (refusal) return refusal;
  }
  return next;
}

/** Whether the sensitivity label went up to one of the restricted ones. */
export function raisesSensitivity(before: Channel, after: Channel): boolean {
  const level = ({ labels }: Channel): number => LABELS.sensitivity.indexOf(labels.sensitivity);
  return level(after) > level(before) && level(after) >= LABELS.sensitivity.indexOf('confidential');
}
