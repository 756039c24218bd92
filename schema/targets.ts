import { isHex, isRecord, type NostrEvent, tagValue } from './event.ts';
import { readJson } from './json.ts';
import { goesInChannels, isGroupCommand, isRelayOnly, Kind, MESSAGE_KINDS, readAddress, targetOf } from './kinds.ts';

type Referring = Pick<NostrEvent, 'kind' | 'tags' | 'content'>;

const TARGET_TAGS = new Set(['e', 'E', 'a', 'A', 'q']);
const NONE: readonly never[] = [];

/** NIP-51's sets collect events from anywhere, and are about none of them. */
const isSet = (kind: number): boolean => kind >= 30_000 && kind <= 30_007;

function isAboutOthers(event: Referring): boolean {
  const { kind } = event;
  // A message is where its author put it, whatever it mentions. Replies have rules of their own.
  if (MESSAGE_KINDS.has(kind) && kind !== Kind.comment) return tagValue(event, 'h') === undefined;
  return goesInChannels(kind) && !isRelayOnly(kind) && !isGroupCommand(kind) && !isSet(kind);
}

function embeddedId({ kind, content }: Referring): string[] {
  const embedded = (kind === Kind.repost || kind === Kind.genericRepost) && readJson(Buffer.from(content));
  return isRecord(embedded) && isHex(embedded.id, 64) ? [embedded.id] : [];
}

/** The ids and addresses of the events that an event is about: it reposts, reports, labels or answers them, and so on. */
export function targetsOf(event: Referring): readonly string[] {
  if (!isAboutOthers(event)) return NONE;
  const targets = embeddedId(event);
  for (const [name, value = ''] of event.tags) {
    const target = TARGET_TAGS.has(name) && (isHex(value, 64) ? value : readAddress(value)?.address);
    if (target) targets.push(target);
  }
  return targets;
}

/** The targets that a reaction or a deletion follows into any channel. Other events follow theirs into a private one. */
export function followedTargetsOf(event: Referring): readonly string[] {
  if (event.kind === Kind.deletion) return targetsOf(event);
  if (event.kind !== Kind.reaction) return NONE;
  return targetsOf(event).filter((target) => target === targetOf(event) || !isHex(target, 64));
}

/** Whether only its targets can say which channel an event is in. */
export function takesTargetsChannel(event: Referring): boolean {
  return tagValue(event, 'h') === undefined && targetsOf(event).length > 0;
}
