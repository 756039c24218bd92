import { useComputed } from '@preact/signals';
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { type NostrEvent, tagValues } from '../../../../schema/event.ts';
import { deletionDraft, reactionDraft } from '../../../client/compose.ts';
import type { Message } from '../../../client/conversation.ts';
import { attachmentsOf } from '../../../client/media.ts';
import { client } from '../client/http.ts';
import { nameOf } from '../client/profiles.ts';
import { href } from '../client/router.ts';
import { me } from '../client/session.ts';
import { Avatar, counted, Time } from '../ui/data.tsx';
import { useAction } from '../ui/forms.tsx';
import { Problem } from '../ui/page.tsx';
import { Composer } from './composer.tsx';
import { Icon } from './icons.tsx';
import { Markdown } from './markdown.tsx';
import { Said, speakerOf, textOf } from './message.tsx';
import { MessageTools, type Rights } from './message-tools.tsx';
import { contentOf, type Draft, drafts, dropDraft, nameOfPlace } from './state/drafts.ts';
import { nextDate, type Outgoing, post } from './state/outbox.ts';
import { Progress } from './unsent.tsx';

interface Props {
  message: Message;
  rights: Rights;
  inThread: boolean;
  /** It goes on from the row above, by the same author. */
  joined?: boolean;
  /** A link leads to it. */
  linked?: boolean;
  pinned: boolean;
  /** An edit of it that is in the outbox. */
  editing?: Outgoing;
}

const MOST_FACES = 3;
const MOST_NAMED = 20;
const MOST_EMOJIS = 30;
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: 'short' });

function Replies({ replies, to }: { replies: readonly NostrEvent[]; to: string }): JSX.Element {
  const faces = [...new Set(replies.map(speakerOf))].slice(-MOST_FACES);
  return (
    <div class="replies">
      {faces.map((key) => (
        <Avatar key={key} of={key} />
      ))}
      <a href={to}>{counted(replies.length, 'reply', 'replies')}</a>
      <small>
        Last <Time at={replies[replies.length - 1].created_at} brief />
      </small>
    </div>
  );
}

export function Row({ message, rights, inThread, joined, linked, pinned, editing }: Props): JSX.Element {
  const { event, edit, root, reactions, replies } = message;
  const { channel } = rights;
  const place = { channel, edits: event.id };
  const inEditor = useComputed(() => drafts.all.has(nameOfPlace(place))).value;
  // Most rows are only scrolled past, and never need their tools.
  const [touched, setTouched] = useState(false);
  const action = useAction();
  const mine = (emoji: string): NostrEvent | undefined => reactions.get(emoji)?.get(me.value ?? '');
  const react = (emoji: string): Promise<void> => {
    const given = mine(emoji);
    const draft = given ? deletionDraft(channel, given, given.pubkey) : reactionDraft(channel, event, emoji);
    return action.run(() => client.publish({ ...draft, created_at: nextDate() }));
  };
  const endEditing = (draft?: Draft): void => {
    const pane = document.activeElement?.closest('.pane');
    if (draft && contentOf(draft) !== textOf(message))
      post(draft, { links: attachmentsOf(event).map(({ url }) => url) });
    else dropDraft(place);
    pane?.querySelector<HTMLElement>('.composer textarea')?.focus();
  };
  const instead = inEditor ? (
    <Composer place={place} label="Edit the message" onSend={endEditing} onEscape={() => endEditing()} />
  ) : (
    editing && (
      <>
        <Markdown text={contentOf(editing)} />
        <Progress entry={editing} />
      </>
    )
  );
  const thread = inThread ? undefined : href(['channels', channel, root ?? event.id]);
  const date = new Date(event.created_at * 1000);
  const time = (
    <a href={href(['channels', channel], { at: event.id })} title={date.toLocaleString()} tabIndex={-1}>
      {CLOCK.format(date)}
    </a>
  );
  const forMe =
    message.text.includes('nostr:') && tagValues(event, 'p').includes(me.value ?? '') && speakerOf(event) !== me.value;
  const marks = Object.entries({ joined: joined && !pinned, linked, 'for-me': forMe }).filter(([, on]) => on);
  return (
    <article
      class={['post', ...marks.map(([name]) => name)].join(' ')}
      data-id={event.id}
      tabIndex={-1}
      onPointerEnter={() => setTouched(true)}
      onFocusIn={() => setTouched(true)}
    >
      {pinned && (
        <small class="pinned">
          <Icon of="pin" /> Pinned
        </small>
      )}
      <Said event={event} edit={edit} time={time} instead={instead}>
        {reactions.size > 0 && (
          <div class="row reactions">
            {[...reactions].slice(0, MOST_EMOJIS).map(([emoji, by]) => (
              <button
                key={emoji}
                type="button"
                aria-pressed={!!mine(emoji)}
                title={touched ? [...by.keys()].slice(0, MOST_NAMED).map(nameOf).join(', ') : undefined}
                disabled={!rights.writes}
                onClick={() => react(emoji)}
              >
                {emoji} {by.size}
              </button>
            ))}
          </div>
        )}
        {action.error && <Problem error={action.error} />}
        {thread && replies.length > 0 && <Replies replies={replies} to={thread} />}
        {thread && root && <a href={thread}>In a thread</a>}
      </Said>
      {touched && !inEditor && (
        <MessageTools message={message} rights={rights} thread={thread} pinned={pinned} react={react} />
      )}
    </article>
  );
}
