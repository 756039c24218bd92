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

export type Answer = ReturnType<typeof beginAnswer>;

/**
 * What one turn writes in its channel. The answer is one message, which edits complete. Each event names the turn, so
 * the relay can tell a later run what was already said.
 */
export function beginAnswer(member: Member, trigger: Trigger, mayStream: boolean) {
  const { client, pubkey } = member;
  const ending = new AbortController();
  let said = '';
  let message: string | undefined;
  /** The edits that showed the text so far. Each is deleted once a later one stands. */
  let drafts: string[] = [];
  let streaming: Promise<void> | undefined;
  const streams = mayStream && member.mayWrite(Kind.edit);

  /** Posts in the turn's thread. A program is not notified of the answer, which would make it answer in turn. */
  function post(text: string, tags: readonly Tag[], notify: readonly string[] = []): Promise<NostrEvent> {
    const { channel, root } = trigger;
    return publish(messageDraft({ channel: channel.id, text, replyTo: root, notify, tags }));
  }

  async function edit(id: string, text: string, tags: readonly Tag[]): Promise<NostrEvent | undefined> {
    return member.mayWrite(Kind.edit) ? publish(editDraft(trigger.channel.id, id, text, tags)) : undefined;
  }

  async function stream(): Promise<void> {
    try {
      // A turn that the process is stopped in is never finished.
      for (let shown = ''; !client.signal?.aborted; ) {
        await sleep(PAUSE_MS + said.length / CHARACTERS_PER_MS, ending.signal);
        const text = said.trim();
        if (!text || text === shown) continue;
        shown = text;
        const draft = await show(`${text} …`, [WRITING]);
        if (draft && drafts.push(draft.id) > MOST_DRAFTS) await deleteDrafts(1);
      }
    } catch {
      // It has ended, or was refused. `finish` meets a refusal again, and reports it.
    }
  }

  /** Resolves to the edit, if it took one. */
  async function show(text: string, tags: readonly Tag[]): Promise<NostrEvent | undefined> {
    const { event, author } = trigger;
    const mentioned = [...new Set(mentionsIn(text))].slice(0, 20).map((key) => ['p', key]);
    if (message) return edit(message, text, [...tags, ...mentioned]);
    message = (await post(text, tags, author.isProgram ? [] : [event.pubkey])).id;
    return undefined;
  }

  async function deleteDrafts(kept: number): Promise<void> {
    const ids = drafts.splice(0, drafts.length - kept);
    const tags = [['h', trigger.channel.id], ...ids.map((id) => ['e', id])];
    if (ids.length > 0) await client.publish({ kind: Kind.deletion, tags }).catch(() => undefined);
  }

  async function publish(draft: Composed): Promise<NostrEvent> {
    const tags = [...draft.tags, [TURN_TAG, trigger.event.id], uniqueTag()];
    const event = await client.sign({ ...draft, tags });
    try {
      return await retrying(() => client.publish(event), client);
    } catch (error) {
      // After a long outage it is too old to be taken, unless it was before the outage.
      const aged = error instanceof Refused && /created_at is more than \d+ seconds ago/.test(error.said);
      if (!aged || client.now() - event.created_at < 2) throw error;
      const { events } = await retrying(() => client.query({ ids: [event.id] }), client);
      return events[0] ?? publish(draft);
    }
  }

  return {
    post,
    edit,
    /** Takes over what an earlier run left, and says how far that got. */
    async recover(): Promise<'new' | 'interrupted' | 'complete'> {
      const filter = { authors: [pubkey], [`#${TURN_TAG}`]: [trigger.event.id] };
      const events = await retrying(() => client.queryAll(filter), client);
      const closed = new Set(events.filter((event) => hasTag(event, 'outcome')).map(targetOf));
      for (const request of events.filter((event) => hasTag(event, 'approval') && !closed.has(event.id)))
        await edit(request.id, `${tagValue(request, 'approval')}\n\nCancelled.`, outcomeTags({ outcome: 'cancelled' }));
      const parts = events.filter((event) => !hasTag(event, 'approval') && !hasTag(event, 'outcome'));
      if (!parts.every(isWriting)) return 'complete';
      message = parts.find(({ kind }) => kind === Kind.message)?.id;
      drafts = parts.filter(({ kind }) => kind === Kind.edit).map(({ id }) => id);
      return events.length > 0 ? 'interrupted' : 'new';
    },

    add(text: string): void {
      const { max_content_length, max_message_length } = member.information.limitation;
      // JSON takes up to six bytes for a character.
      const room = Math.min(max_content_length, max_message_length / 7) - 4 * CUT.length;
      if (said.length > room) return;
      said += text;
      if (said.length > room) said = said.slice(0, room) + CUT;
      if (streams && said.trim()) streaming ??= stream();
    },

    newParagraph(): void {
      if (said.trim()) said = `${said.trimEnd()}\n\n`;
    },

    /** For another attempt, whose text replaces what is shown. */
    restart(): void {
      said = '';
    },

    async finish(note: string | undefined): Promise<void> {
      ending.abort();
      await streaming;
      const text = [said.trim(), note && `_${note}_`].filter(Boolean).join('\n\n');
      await show(text || '_Finished without a message._', []);
      await deleteDrafts(0);
    },
  };
}
