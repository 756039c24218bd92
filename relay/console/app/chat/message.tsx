import type { ComponentChildren, JSX } from 'preact';
import { useState } from 'preact/hooks';
import type { NostrEvent } from '../../../../schema/event.ts';
import { npubOf } from '../../../../schema/keys.ts';
import { authorOf, Kind } from '../../../../schema/kinds.ts';
import { information } from '../client/community.ts';
import { givenName, nameOf, shortKey } from '../client/profiles.ts';
import { me } from '../client/session.ts';
import { Avatar, counted, ExternalLink, Time } from '../ui/data.tsx';
import { Ask, Button, Field } from '../ui/forms.tsx';
import { Badge, type Parent } from '../ui/states.tsx';
import { Attached, attachmentsOf } from './attachments.tsx';
import type { Message } from './conversation.ts';
import type { Timeline } from './timeline.ts';

const EMOJIS = ['👍', '❤️', '😂', '🎉', '👀', '✅'];
const LINK = /(https?:\/\/[^\s<>"]*[^\s<>".,;:!?)'])/;

function withLinks(text: string): ComponentChildren {
  return text.split(LINK).map((part, at) => (at % 2 === 0 ? part : <ExternalLink key={at} to={part} />));
}

/** Who said what, and when. `edit` has the text that now stands. */
export function Post({ event, edit, children }: Parent & { event: NostrEvent; edit?: NostrEvent }): JSX.Element {
  const attachments = attachmentsOf(event);
  const text = attachments.reduce((rest, { url }) => rest.replace(url, ''), (edit ?? event).content).trim();
  const self = information.value?.self;
  const author = authorOf(event, self);
  return (
    <article class="post">
      <Avatar of={author} />
      <div>
        <header>
          <bdi title={npubOf(author)}>{nameOf(author)}</bdi>
          {author !== self && givenName(author) && <small>{shortKey(author)}</small>}
          {event.pubkey === self && <Badge>{author === self ? 'relay' : 'workflow'}</Badge>}
          <small>
            <Time at={event.created_at} brief />
            {edit && ' · edited'}
          </small>
        </header>
        {text && <p dir="auto">{withLinks(text)}</p>}
        {attachments.map((attachment) => (
          <Attached key={attachment.url} attachment={attachment} />
        ))}
        {children}
      </div>
    </article>
  );
}

interface Props {
  message: Message;
  timeline: Timeline;
  /** Where its thread is, unless this is it. */
  thread?: string;
  writable: boolean;
  moderated: boolean;
}

export function MessageView({ message, timeline, thread, writable, moderated }: Props): JSX.Element {
  const { event, edit, root, reactions, replies } = message;
  const [choosing, setChoosing] = useState(false);
  const target = ['e', event.id];
  const author = authorOf(event, information.value?.self);
  const own = author === me.value;
  const toggle = async (emoji: string): Promise<void> => {
    const given = reactions.get(emoji)?.get(me.value ?? '');
    if (given) await timeline.post(Kind.deletion, '', ['e', given.id]);
    else await timeline.post(Kind.reaction, emoji, target, ['p', event.pubkey]);
    setChoosing(false);
  };
  const report = ({ reason }: Record<string, string>): Promise<void> =>
    timeline.post(Kind.report, reason, [...target, 'other'], ['p', author]);
  return (
    <Post event={event} edit={edit}>
      <div class="row reactions">
        {[...new Set([...reactions.keys(), ...(choosing ? EMOJIS : [])])].map((emoji) => (
          <Button key={emoji} pressed={reactions.get(emoji)?.has(me.value ?? '')} onClick={() => toggle(emoji)}>
            {emoji} {reactions.get(emoji)?.size}
          </Button>
        ))}
        {thread && (replies > 0 || root) && (
          <a href={thread}>{root ? 'In a thread' : counted(replies, 'reply', 'replies')}</a>
        )}
      </div>
      {writable && (
        <div class="tools">
          <button type="button" aria-expanded={choosing} onClick={() => setChoosing(!choosing)}>
            React
          </button>
          {thread && (
            <a class="button" href={thread}>
              Reply
            </a>
          )}
          {!own && (
            <Ask button="Report" title="Report this message" submit="Send the report" onSubmit={report}>
              <Field label="What is wrong with it?" name="reason" required />
            </Ask>
          )}
          {(own || moderated) && (
            <Ask
              button="Delete"
              title="Delete this message?"
              submit="Delete it"
              tone="danger"
              onSubmit={() => timeline.post(event.pubkey === me.value ? Kind.deletion : Kind.deleteEvent, '', target)}
            />
          )}
        </div>
      )}
    </Post>
  );
}
