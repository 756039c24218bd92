import { type NostrEvent, tagValues } from '../../schema/event.ts';
import { Kind, TIMELINE_KINDS, targetOf } from '../../schema/kinds.ts';
import { threadOf } from '../../schema/threads.ts';
import type { Numbered } from './client.ts';

/** A message with what later events did to it. It is replaced when it changes, and never altered. */
export interface Message {
  readonly event: NostrEvent;
  /** Its number in the relay's order of acceptance. */
  readonly seq: number;
  /** The first message of the thread that it is a reply in. */
  readonly root: string | undefined;
  /** The edit that the relay accepted last, and the text that now stands. */
  readonly edit: NostrEvent | undefined;
  readonly text: string;
  /** By emoji, then by key. */
  readonly reactions: ReadonlyMap<string, ReadonlyMap<string, NostrEvent>>;
  /** Oldest first, as they were posted. */
  readonly replies: readonly NostrEvent[];
}

/** The events that change how a message is shown. */
export const AUX_KINDS = [Kind.reaction, Kind.edit, Kind.deletion, Kind.deleteEvent];

const SIGNS = new Map([
  ['', '👍'],
  ['+', '👍'],
  ['-', '👎'],
]);
const LONGEST_EMOJI = 32;
/** A deletion can overtake its target, so the latest are remembered. */
const MOST_DELETIONS = 5000;
const ANYONE = '*';

const bySeq = (a: Numbered, b: Numbered): number => a.seq - b.seq;

const aimOf = (event: NostrEvent): string | undefined =>
  TIMELINE_KINDS.has(event.kind) ? threadOf(event)?.root : targetOf(event);

/** Folds one channel's events into messages. The result is the same whatever order they are added in. */
export class Conversation {
  readonly #events = new Map<string, Numbered>();
  /** By a message's id: its edits, reactions and replies. */
  readonly #aimed = new Map<string, Set<string>>();
  /** Each is an id and the key whose event it must be. */
  readonly #deletions = new Set<string>();
  readonly #folded = new Map<string, Message>();

  add(event: NostrEvent, seq: number): void {
    const { id, kind, pubkey } = event;
    if (kind === Kind.deleteEvent || kind === Kind.removalNotice) this.remove(tagValues(event, 'e'));
    // The relay has checked who may send a 9005 or an edit, but it stores a kind 5 that names another's event.
    else if (kind === Kind.deletion) for (const target of tagValues(event, 'e')) this.#delete(target, pubkey);
    if (!TIMELINE_KINDS.has(kind) && kind !== Kind.reaction && kind !== Kind.edit) return;
    if (this.#events.has(id) || this.#deletions.has(id + pubkey) || this.#deletions.has(id + ANYONE)) return;
    this.#events.set(id, { event, seq });
    const aim = aimOf(event);
    if (!aim) return;
    this.#aimed.set(aim, (this.#aimed.get(aim) ?? new Set<string>()).add(id));
    this.#folded.delete(aim);
  }

  remove(ids: readonly string[]): void {
    for (const id of ids) this.#delete(id, ANYONE);
  }

  get(id: string): Message | undefined {
    const found = this.#events.get(id);
    if (!found || !TIMELINE_KINDS.has(found.event.kind)) return undefined;
    const message = this.#folded.get(id) ?? this.#fold(found);
    this.#folded.set(id, message);
    return message;
  }

  /** Replies too, in the relay's order. */
  messages(): Message[] {
    return [...this.#events.keys()].flatMap((id) => this.get(id) ?? []).sort(bySeq);
  }

  /** Forgets all but these messages, their replies unless `replies` is false, and the edits and reactions of both. */
  keepOnly(ids: Iterable<string>, replies = true): void {
    const kept = new Set(ids);
    for (const id of kept)
      for (const aimed of this.#aimed.get(id) ?? []) if (replies || !this.get(aimed)) kept.add(aimed);
    for (const id of this.#events.keys()) if (!kept.has(id)) this.#forget(id);
  }

  #delete(id: string, by: string): void {
    this.#deletions.add(id + by);
    const [oldest] = this.#deletions;
    if (this.#deletions.size > MOST_DELETIONS) this.#deletions.delete(oldest);
    if (by === ANYONE || this.#events.get(id)?.event.pubkey === by) this.#forget(id);
  }

  #forget(id: string): void {
    const event = this.#events.get(id)?.event;
    const aim = (event && aimOf(event)) ?? '';
    this.#events.delete(id);
    this.#folded.delete(id);
    this.#folded.delete(aim);
    const siblings = this.#aimed.get(aim);
    if (siblings?.delete(id) && siblings.size === 0) this.#aimed.delete(aim);
  }

  #fold({ event, seq }: Numbered): Message {
    const aimed = [...(this.#aimed.get(event.id) ?? [])].flatMap((id) => this.#events.get(id) ?? []);
    const later = aimed.sort(bySeq).map((each) => each.event);
    const reactions = new Map<string, Map<string, NostrEvent>>();
    for (const reaction of later.filter(({ kind }) => kind === Kind.reaction)) {
      const emoji = SIGNS.get(reaction.content) ?? reaction.content.slice(0, LONGEST_EMOJI);
      reactions.set(emoji, (reactions.get(emoji) ?? new Map()).set(reaction.pubkey, reaction));
    }
    const edit = later.findLast(({ kind }) => kind === Kind.edit);
    const replies = later.filter(({ kind }) => TIMELINE_KINDS.has(kind));
    return { event, seq, root: threadOf(event)?.root, edit, text: (edit ?? event).content, reactions, replies };
  }
}
