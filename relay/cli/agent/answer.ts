import { hasTag, type NostrEvent, type Tag, tagValue } from '../../../schema/event.ts';
import { Kind, targetOf } from '../../../schema/kinds.ts';
import { isWriting, TURN_TAG, WRITING } from '../../client/answers.ts';
import { outcomeTags } from '../../client/approvals.ts';
import { type Composed, editDraft, mentionsIn, messageDraft } from '../../client/compose.ts';
import { uniqueTag } from '../../client/messages.ts';
import { Refused } from '../../client/refused.ts';
import { retrying, sleep } from '../../client/retry.ts';
import type { Member } from './member.ts';
import type { Trigger } from './triggers.ts';

/** An answer that is complete within this time is one message. Each edit repeats the whole text, so a long one has fewer. */
const PAUSE_MS = 400;
const CHARACTERS_PER_MS = 10;
const MOST_DRAFTS = 100;
const CUT = '\n\n_The rest is too long to post._';

/**
 * What one turn writes in its channel. The answer is one message, which edits complete. Each event names the turn, so
 * the relay can tell a later run what was already said.
 */
export class Answer {
  readonly #member: Member;
  readonly #trigger: Trigger;
  readonly #streams: boolean;
  readonly #ending = new AbortController();
  #text = '';
  #message: string | undefined;
  /** The edits that showed the text so far. Each is deleted once a later one stands. */
  #drafts: string[] = [];
  #streaming: Promise<void> | undefined;

  constructor(member: Member, trigger: Trigger, streams: boolean) {
    this.#member = member;
    this.#trigger = trigger;
    this.#streams = streams && member.mayWrite(Kind.edit);
  }

  /** Takes over what an earlier run left, and says how far that got. */
  async recover(): Promise<'new' | 'interrupted' | 'complete'> {
    const { client, pubkey } = this.#member;
    const filter = { authors: [pubkey], [`#${TURN_TAG}`]: [this.#trigger.event.id] };
    const events = await retrying(() => client.queryAll(filter), client);
    const closed = new Set(events.filter((event) => hasTag(event, 'outcome')).map(targetOf));
    for (const request of events.filter((event) => hasTag(event, 'approval') && !closed.has(event.id)))
      await this.edit(
        request.id,
        `${tagValue(request, 'approval')}\n\nCancelled.`,
        outcomeTags({ outcome: 'cancelled' }),
      );
    const parts = events.filter((event) => !hasTag(event, 'approval') && !hasTag(event, 'outcome'));
    if (!parts.every(isWriting)) return 'complete';
    this.#message = parts.find(({ kind }) => kind === Kind.message)?.id;
    this.#drafts = parts.filter(({ kind }) => kind === Kind.edit).map(({ id }) => id);
    return events.length > 0 ? 'interrupted' : 'new';
  }

  add(text: string): void {
    const { max_content_length, max_message_length } = this.#member.information.limitation;
    // JSON takes up to six bytes for a character.
    const room = Math.min(max_content_length, max_message_length / 7) - 4 * CUT.length;
    if (this.#text.length > room) return;
    this.#text += text;
    if (this.#text.length > room) this.#text = this.#text.slice(0, room) + CUT;
    if (this.#streams && this.#text.trim()) this.#streaming ??= this.#stream();
  }

  newParagraph(): void {
    if (this.#text.trim()) this.#text = `${this.#text.trimEnd()}\n\n`;
  }

  /** For another attempt, whose text replaces what is shown. */
  restart(): void {
    this.#text = '';
  }

  async finish(note: string | undefined): Promise<void> {
    this.#ending.abort();
    await this.#streaming;
    const text = [this.#text.trim(), note && `_${note}_`].filter(Boolean).join('\n\n');
    await this.#show(text || '_Finished without a message._', []);
    await this.#deleteDrafts(0);
  }

  /** Posts in the turn's thread. A program is not notified of the answer, which would make it answer in turn. */
  post(text: string, tags: readonly Tag[], notify: readonly string[] = []): Promise<NostrEvent> {
    const { channel, root } = this.#trigger;
    return this.#publish(messageDraft({ channel: channel.id, text, replyTo: root, notify, tags }));
  }

  async edit(id: string, text: string, tags: readonly Tag[]): Promise<NostrEvent | undefined> {
    return this.#member.mayWrite(Kind.edit)
      ? this.#publish(editDraft(this.#trigger.channel.id, id, text, tags))
      : undefined;
  }

  async #stream(): Promise<void> {
    try {
      // A turn that the process is stopped in is never finished.
      for (let shown = ''; !this.#member.client.signal?.aborted; ) {
        await sleep(PAUSE_MS + this.#text.length / CHARACTERS_PER_MS, this.#ending.signal);
        const text = this.#text.trim();
        if (!text || text === shown) continue;
        shown = text;
        const edit = await this.#show(`${text} …`, [WRITING]);
        if (edit && this.#drafts.push(edit.id) > MOST_DRAFTS) await this.#deleteDrafts(1);
      }
    } catch {
      // It has ended, or was refused. `finish` meets a refusal again, and reports it.
    }
  }

  /** Resolves to the edit, if it took one. */
  async #show(text: string, tags: readonly Tag[]): Promise<NostrEvent | undefined> {
    const { event, author } = this.#trigger;
    const mentioned = [...new Set(mentionsIn(text))].slice(0, 20).map((key) => ['p', key]);
    if (this.#message) return this.edit(this.#message, text, [...tags, ...mentioned]);
    this.#message = (await this.post(text, tags, author.isProgram ? [] : [event.pubkey])).id;
    return undefined;
  }

  async #deleteDrafts(kept: number): Promise<void> {
    const ids = this.#drafts.splice(0, this.#drafts.length - kept);
    const tags = [['h', this.#trigger.channel.id], ...ids.map((id) => ['e', id])];
    if (ids.length > 0) await this.#member.client.publish({ kind: Kind.deletion, tags }).catch(() => undefined);
  }

  async #publish(draft: Composed): Promise<NostrEvent> {
    const { client } = this.#member;
    const tags = [...draft.tags, [TURN_TAG, this.#trigger.event.id], uniqueTag()];
    const event = await client.sign({ ...draft, tags });
    try {
      return await retrying(() => client.publish(event), client);
    } catch (error) {
      // After a long outage it is too old to be taken, unless it was before the outage.
      const aged = error instanceof Refused && /created_at is more than \d+ seconds ago/.test(error.said);
      if (!aged || client.now() - event.created_at < 2) throw error;
      const { events } = await retrying(() => client.query({ ids: [event.id] }), client);
      return events[0] ?? this.#publish(draft);
    }
  }
}
