import type { NostrEvent } from '../../schema/event.ts';
import { Kind, targetOf } from '../../schema/kinds.ts';
import { threadOf } from '../../schema/threads.ts';
import { BLANK_TRIGGER, type Fields, JSON_FIELDS, type Trigger } from './definition.ts';
import { textOf, tryTreeOf } from './json.ts';

const MESSAGES = [9, 11, Kind.comment, 40_002, 45_001, 45_003];

/** The kinds that set off a workflow, and the trigger that each is. */
export const TRIGGER_KINDS: ReadonlyMap<number, Trigger['on']> = new Map([
  ...MESSAGES.map((kind): [number, Trigger['on']] => [kind, 'message_posted']),
  [40_008, 'diff_posted'],
  [Kind.reaction, 'reaction_added'],
]);

export type TriggerFields = Fields & typeof BLANK_TRIGGER;

export function fieldsOfEvent(event: NostrEvent, channel: string): TriggerFields {
  const reaction = event.kind === Kind.reaction;
  return {
    text: event.content,
    author: event.pubkey,
    channel_id: channel,
    timestamp: event.created_at,
    // NIP-25 reads no content as a like.
    emoji: reaction ? event.content || '+' : '',
    message_id: reaction ? (targetOf(event) ?? '') : event.id,
    is_reply: threadOf(event) !== undefined,
  };
}

/** A caller's values become text. They replace none of the fields that the relay vouches for, but go by `input_NAME`. */
export function fieldsOfInput(input: Record<string, unknown>, known: Partial<typeof BLANK_TRIGGER>): TriggerFields {
  const { [JSON_FIELDS]: listed, ...fields } = input;
  const wereJson = new Set([...(tryTreeOf(String(listed))?.members?.values() ?? [])].map(textOf));
  const given = Object.entries(fields)
    .filter(([name]) => !(Object.hasOwn(BLANK_TRIGGER, name) && Object.hasOwn(fields, `input_${name}`)))
    .map(([name, value]) => ({
      name: Object.hasOwn(BLANK_TRIGGER, name) ? `input_${name}` : name,
      text: typeof value === 'string' ? value : JSON.stringify(value),
      isJson: typeof value !== 'string' || wereJson.has(name),
    }));
  const typed = given.flatMap(({ name, isJson }) => (isJson ? name : []));
  return {
    ...Object.fromEntries(given.map(({ name, text }) => [name, text])),
    ...(typed.length > 0 && { [JSON_FIELDS]: JSON.stringify(typed) }),
    ...BLANK_TRIGGER,
    ...known,
  };
}

/** Keyboards differ on whether a variation selector follows an emoji. */
export function fitsEmoji(trigger: Trigger, emoji: string): boolean {
  if (trigger.on !== 'reaction_added' || trigger.emoji === undefined) return true;
  return trigger.emoji.replaceAll('\ufe0f', '') === emoji.replaceAll('\ufe0f', '');
}
