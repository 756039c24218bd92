import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { type Channel, othersIn, titleOf } from '../client/channels.ts';
import { me } from '../client/session.ts';
import { Empty, Loading, Problem } from '../ui/page.tsx';
import { attach, Composer, mayAttach } from './composer.tsx';
import { Icon } from './icons.tsx';
import { speakerOf } from './message.tsx';
import { mayEdit, type Rights, startEditing } from './message-tools.tsx';
import { Rows } from './rows.tsx';
import { ScrollKeeper } from './scroll.ts';
import type { Draft, Place } from './state/drafts.ts';
import type { Located } from './state/messages.ts';
import { post } from './state/outbox.ts';
import { attending } from './state/presence.ts';
import { Timeline, type View } from './state/timeline.ts';
import { inbox, markRead, readUpTo, unread } from './state/unread.ts';
import { Typing } from './typing.tsx';

interface Props {
  channel: Channel;
  root?: string;
  rights: Rights;
  pins: readonly string[];
  /** It changes when the reader's right to the channel may have. */
  access: string;
  /** The message to go to. */
  target?: Located | null;
  /** What stands in the composer's place. */
  obstacle: ComponentChildren;
  onEscape?(): void;
}

/** Marks as read what the reader has seen, and gives the number after which the messages were new to them. */
function useNewLine({ channel, root }: Place, { messages }: View, seeing: boolean): [number | undefined, () => void] {
  const from = !root && unread.value.has(channel) ? readUpTo(channel) : undefined;
  const [line, setLine] = useState(from);
  const last = messages?.at(-1)?.seq;
  useLayoutEffect(() => {
    if (seeing && last) markRead({ channel, root, seq: last });
    else if (from !== undefined) setLine(from);
  }, [seeing, last, unread.value, inbox.value]);
  return [line, () => setLine(undefined)];
}

function Beginning({ channel, root, view }: { channel: Channel; root?: string; view: View }): ComponentChildren {
  if (!view.messages) return !view.error && <Loading />;
  if (view.older) return <Loading />;
  if (root)
    return (
      !view.first && <Empty title={view.messages.length > 0 ? 'Its first message is gone' : 'This thread is gone'} />
    );
  return (
    <div class="beginning">
      <strong>
        {view.messages.length > 0
          ? `The beginning of ${channel.direct ? 'your conversation with ' : ''}${titleOf(channel)}`
          : 'No messages yet'}
      </strong>
      <p class="purpose">{channel.about ?? (view.messages.length === 0 && 'Say the first thing.')}</p>
    </div>
  );
}

/** A channel's messages or a thread's, with the field to write there. */
export function Pane({ channel, root, rights, pins, access, target, obstacle, onEscape }: Props): JSX.Element {
  const place = useMemo(() => ({ channel: channel.id, root }), []);
  const timeline = useMemo(() => new Timeline(channel.id, root, target?.seq), []);
  const keeper = useMemo(() => new ScrollKeeper(timeline), []);
  const box = useRef<HTMLDivElement>(null);
  const [dropping, setDropping] = useState(false);
  const view = timeline.view.value;
  const { messages = [], first, older, newer, error } = view;
  const [line, clearLine] = useNewLine(place, view, attending.value && keeper.atEnd.value);
  const newEarlier = line !== undefined && older && line < (messages[0]?.seq ?? 0);
  const firstNew = newEarlier
    ? undefined
    : messages.find(({ seq, event }) => seq > (line ?? seq) && event.pubkey !== me.value);

  useEffect(() => timeline.follow(), [access]);
  useLayoutEffect(() => keeper.watch(box.current as HTMLElement), []);
  useMemo(() => keeper.remember(), [view]);
  useLayoutEffect(() => {
    if (!view.messages) return;
    if (target) keeper.reveal(`[data-id="${target.id}"]`);
    else if (firstNew && !keeper.atEnd.peek()) keeper.reveal('.divider.new');
  }, [!view.messages, target]);
  useLayoutEffect(() => keeper.restore(), [view]);
  useEffect(() => void (target && view.messages && timeline.jump(target.seq)), [target]);

  const toEnd = (): Promise<void> => timeline.jump().then(() => keeper.reveal());
  const toNew = (after: number): Promise<void> => timeline.jump(after).then(() => keeper.reveal('.divider.new'));
  const send = (draft: Draft): void => {
    // Everyone in a direct channel or a thread is told of its messages.
    const speakers = root
      ? [...(first ? [first] : []), ...messages.toReversed()].map(({ event }) => speakerOf(event))
      : [];
    post(draft, {
      notify: [...(channel.direct ? othersIn(channel) : []), ...speakers].filter((key) => key !== me.value),
    });
    clearLine();
    void toEnd();
  };
  const editLast = (): void => {
    const last = messages.findLast(mayEdit);
    if (last) startEditing(channel.id, last);
  };
  const pressed = (event: KeyboardEvent): void => {
    if (!(event.target as HTMLElement).matches('.scroller, article') || event.altKey) return;
    if (event.key === 'Escape')
      box.current?.closest('.pane')?.querySelector<HTMLElement>('.composer textarea')?.focus();
    if (event.key !== 'ArrowUp' && event.key !== 'ArrowDown') return;
    event.preventDefault();
    keeper.step(event.key === 'ArrowUp' ? -1 : 1);
  };
  const dragged = (event: DragEvent): void => {
    if (!event.dataTransfer?.types.includes('Files')) return;
    // Left to itself, the browser would open the file in place of the page.
    event.preventDefault();
    const takes = !obstacle && mayAttach(place);
    setDropping(takes && event.type === 'dragover');
    if (takes && event.type === 'drop') attach(place, event.dataTransfer.files);
  };
  const all = first && !older ? [first, ...messages] : messages;
  const label = root ? 'Reply in the thread' : `Message ${titleOf(channel)}`;
  const locked = error && !view.messages && channel.private && !rights.writes;
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: dropping a file repeats what the Attach button does.
    <div class={`pane ${dropping ? 'dropping' : ''}`} onDragOver={dragged} onDragLeave={dragged} onDrop={dragged}>
      <div class="window">
        {newEarlier && (
          <button type="button" class="primary jump up" onClick={() => toNew(line)}>
            Go to the first new message
          </button>
        )}
        <div
          ref={box}
          class="scroller"
          // biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys go on from here to the messages.
          tabIndex={0}
          role="log"
          aria-label={root ? 'Replies' : 'Messages'}
          aria-live={keeper.atEnd.value ? 'polite' : 'off'}
          onKeyDown={pressed}
        >
          <div>
            <Beginning channel={channel} root={root} view={view} />
            <Rows
              place={place}
              messages={all}
              rights={rights}
              pins={pins}
              linked={target?.id}
              firstNew={firstNew?.event.id}
              whole={!newer}
            />
            {locked && <Empty title="This channel is private">Only its members read it.</Empty>}
          </div>
        </div>
        {view.messages && !keeper.atEnd.value && (
          <button type="button" class="jump" onClick={toEnd}>
            <Icon of="down" /> {!root && unread.value.has(channel.id) ? 'New messages' : 'Go to the newest'}
          </button>
        )}
      </div>
      {error && !locked && <Problem error={error} retry={() => timeline.reload()} />}
      {!root && view.messages ? <Typing channel={channel.id} /> : <small class="typing" />}
      {obstacle ? (
        <div class="obstacle">{obstacle}</div>
      ) : (
        <Composer place={place} label={label} onSend={send} onUp={editLast} onEscape={onEscape} />
      )}
    </div>
  );
}
