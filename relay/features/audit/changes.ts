// The words for what changed in a channel or in the settings.
import type { Channel } from '../../../schema/channel.ts';
import { isRecord } from '../../../schema/event.ts';
import { listOf, type Part, type Sentence, say } from './sentence.ts';

const LONGEST_QUOTE = 200;

const NAMES: Record<string, string> = {
  about: 'the description',
  adminKey: "the administrator's key",
  adminOnlyAgents: 'only admins add agents',
  eoseHints: 'hints at the end of stored events',
  kinds: 'the kinds that it takes',
  minPow: 'the proof of work',
  slowMode: 'the seconds of slow mode',
  hotDays: 'the days before events are archived',
  keepDays: 'the days that events are kept',
  keepKinds: 'how long some kinds are kept',
  keepMb: 'the MB of events that are kept',
  lapsing: 'the domains whose proof is missing',
  ttl: 'the idle seconds before it is archived',
};

const FLAGS: Record<string, [on: string, off: string]> = {
  private: ['made it private', 'made it public'],
  hidden: ['hid it', 'let others find it'],
  restricted: ['let only its members post', 'let others post'],
  closed: ['closed it to joining', 'opened it to joining'],
  archived: ['archived it', 'brought it back from the archive'],
};

/** They follow from other changes. */
const INTERNAL = ['workspace', 'ttlFrom', 'huddleOf', 'source', 'closedBy'];

export const quote = (text: string): string =>
  `“${text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}…` : text}”`;

function nameOf(field: string): string {
  const [group, name] = field.split('.');
  if (name) return `the ${group.slice(0, -1)} ${name}`;
  return NAMES[field] ?? `the ${field.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)}`;
}

/** With `redacted`, a value that is gone may have been erased since, and not cleared. */
function setting(field: string, values: object, redacted: boolean): string {
  const value = field.split('.').reduce<unknown>((at, name) => (isRecord(at) ? at[name] : undefined), values);
  const name = nameOf(field);
  if (value === undefined) return `${redacted ? 'changed' : 'cleared'} ${name}`;
  if (typeof value === 'boolean') return `turned ${name} ${value ? 'on' : 'off'}`;
  if (typeof value === 'string') return `set ${name} to ${quote(value)}`;
  return typeof value === 'number' ? `set ${name} to ${value}` : `changed ${name}`;
}

export function settingsChanges(changed: readonly string[], settings: object, redacted: boolean): string[] {
  return changed.filter((field) => !INTERNAL.includes(field)).map((field) => setting(field, settings, redacted));
}

/** `state` is the channel afterwards, for those who may read it. */
export function channelChange(
  place: Part,
  changed: readonly string[],
  state: Channel | undefined,
  redacted: boolean,
): Sentence {
  if (changed.includes('deleted') || state?.deleted) return say`deleted ${place}`;
  if (changed.includes('created')) return say`created ${state?.private && 'the private channel '}${place}`;
  const deeds = changed
    .filter((field) => state && !INTERNAL.includes(field))
    .map((field) => FLAGS[field]?.[state?.[field as keyof Channel] ? 0 : 1] ?? setting(field, state ?? {}, redacted));
  return say`changed ${place}${deeds.length > 0 && say`: ${listOf(deeds)}`}`;
}
