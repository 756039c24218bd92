import { readPubkey } from '../../../../../schema/keys.ts';
import { MENTION, mentionOf } from '../../../../client/compose.ts';
import { nameOf, shortKey } from '../../client/profiles.ts';
import { KeptMap } from './kept.ts';

/** Where something is being written. It is fixed when the first letter is typed, whatever the page shows later. */
export interface Place {
  readonly channel: string;
  /** In this thread. */
  readonly root?: string;
  /** As the new text of this message. */
  readonly edits?: string;
}

export interface Draft {
  readonly place: Place;
  readonly text: string;
  /** The keys behind the `@name`s that were picked. */
  readonly mentions: Readonly<Record<string, string>>;
  /** Ids in `uploads`. */
  readonly files: readonly string[];
}

export const drafts = new KeptMap<Draft>('draft');

export const nameOfPlace = ({ channel, root, edits }: Place): string => `${edits ?? ''}/${root ?? ''}/${channel}`;

export const draftAt = (place: Place): Draft =>
  drafts.all.get(nameOfPlace(place)) ?? { place, text: '', mentions: {}, files: [] };

/** An empty draft is not kept, unless it is an edit, whose being there keeps its editor open. */
export function changeDraft(place: Place, change: Partial<Draft>): void {
  const draft = { ...draftAt(place), ...change };
  drafts.set(nameOfPlace(place), draft.text || draft.files.length > 0 || place.edits ? draft : undefined);
}

export const dropDraft = (place: Place): void => drafts.set(nameOfPlace(place), undefined);

/** How a key is written in a draft. Two people of one name are told apart by their keys. */
export function labelFor(key: string, mentions: Draft['mentions'], name = nameOf(key)): string {
  const label = `@${name.replace(/\s+/g, ' ').trim().slice(0, 80)}`;
  return (mentions[label] ?? key) === key ? label : `${label} (${shortKey(key)})`;
}

/** A draft's text as it is published. */
export function contentOf({ text, mentions }: Pick<Draft, 'text' | 'mentions'>): string {
  const labels = Object.keys(mentions).sort((a, b) => b.length - a.length);
  if (labels.length === 0) return text.trim();
  const any = labels.map((label) => label.replace(/[\\^$.*+?()[\]{}|/]/g, '\\$&')).join('|');
  const whole = new RegExp(`(?<![\\p{L}\\p{N}])(?:${any})(?![\\p{L}\\p{N}])`, 'gu');
  return text.trim().replace(whole, (label) => mentionOf(mentions[label]));
}

/** The reverse. */
export function editableOf(content: string): Pick<Draft, 'text' | 'mentions'> {
  const mentions: Record<string, string> = {};
  const text = content.replace(MENTION, (uri) => {
    const key = readPubkey(uri);
    if (!key) return uri;
    const label = labelFor(key, mentions);
    mentions[label] = key;
    return label;
  });
  return { text, mentions };
}
