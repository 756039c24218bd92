import type { JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { Kind } from '../../../../schema/kinds.ts';
import { deletionDraft } from '../../../client/compose.ts';
import type { Message } from '../../../client/conversation.ts';
import { client } from '../client/http.ts';
import { href } from '../client/router.ts';
import { me } from '../client/session.ts';
import { Copy } from '../ui/data.tsx';
import { Ask, Button, Danger, Field, type Values } from '../ui/forms.tsx';
import { Tool } from './icons.tsx';
import { speakerOf, textOf } from './message.tsx';
import { setPinned } from './pins.tsx';
import { changeDraft, drafts, editableOf, nameOfPlace } from './state/drafts.ts';

export interface Rights {
  readonly channel: string;
  readonly writes: boolean;
  readonly moderates: boolean;
}

interface Props {
  message: Message;
  rights: Rights;
  /** Where its thread is, unless this is it. */
  thread?: string;
  pinned: boolean;
  react(emoji: string): void;
}

const EMOJIS = '👍 ❤️ 😂 🎉 👀 ✅ 🙏 🙌 🔥 🚀 💯 👏 😊 😍 🤔 😮 😢 😅 👋 👌 💡 ⚠️ ❌ 👎'.split(' ');

export const mayEdit = ({ event }: Message): boolean => event.pubkey === me.value && event.kind !== Kind.huddleStarted;

/** An edit that is already open keeps what has been typed. */
export function startEditing(channel: string, message: Message): void {
  const place = { channel, edits: message.event.id };
  if (!drafts.peek(nameOfPlace(place))) changeDraft(place, editableOf(textOf(message)));
}

function More({
  message: { event },
  rights: { channel, moderates },
  pinned,
  close,
}: Props & { close(): void }): JSX.Element {
  const author = speakerOf(event);
  const own = author === me.value;
  const remove = (): Promise<unknown> => client.publish(deletionDraft(channel, event, me.value as string));
  const report = async ({ reason }: Values): Promise<void> => {
    const tags = [['h', channel], ['e', event.id, 'other'], ['p', author], ['share']];
    await client.publish({ kind: Kind.report, content: reason, tags });
    close();
  };
  return (
    <>
      <Copy label="Link to this message" text={`${location.origin}/${href(['channels', channel], { at: event.id })}`} />
      {moderates && (
        <Button onClick={() => setPinned(channel, event.id, !pinned).then(close)}>
          {pinned ? 'Unpin' : 'Pin to the channel'}
        </Button>
      )}
      {me.value && !own && (
        <Ask button="Report" title="Report this message" submit="Send the report" onSubmit={report}>
          <Field
            label="What is wrong with it?"
            name="reason"
            hint="The moderators will be shown this message."
            required
          />
        </Ask>
      )}
      {(own || moderates) && <Danger verb="Delete" what="this message" run={remove} />}
    </>
  );
}

/** The bar that a message shows under the pointer or the focus. */
export function MessageTools(props: Props): JSX.Element {
  const { message, rights, thread, react } = props;
  const bar = useRef<HTMLDivElement>(null);
  const [open, setOpen] = useState<'emojis' | 'more'>();
  const close = (): void => {
    setOpen(undefined);
    bar.current?.closest('article')?.focus({ preventScroll: true });
  };
  const toggle = (which: 'emojis' | 'more') => (): void => setOpen(open === which ? undefined : which);
  const inDialog = (): boolean => !!bar.current?.querySelector('dialog');
  const pressed = (event: KeyboardEvent): void => {
    if (event.key !== 'Escape' || !open || inDialog()) return;
    event.stopPropagation();
    close();
  };
  const left = ({ relatedTarget }: FocusEvent): void => {
    if (relatedTarget && !bar.current?.closest('article')?.contains(relatedTarget as Node) && !inDialog())
      setOpen(undefined);
  };
  const choose = (emoji: string) => (): void => {
    react(emoji);
    close();
  };
  const low = open && (bar.current?.getBoundingClientRect().top ?? 0) > innerHeight / 2;
  return (
    <div ref={bar} class="tools" role="toolbar" aria-label="Message actions" onKeyDown={pressed} onFocusOut={left}>
      {rights.writes && <Tool icon="react" label="React" expanded={open === 'emojis'} onClick={toggle('emojis')} />}
      {open === 'emojis' && (
        <div class={`popup emojis ${low ? 'above' : ''}`}>
          {EMOJIS.map((emoji) => (
            <button key={emoji} type="button" class="tool" onClick={choose(emoji)}>
              {emoji}
            </button>
          ))}
        </div>
      )}
      {rights.writes && thread && <Tool icon="reply" label="Reply" to={thread} />}
      {rights.writes && mayEdit(message) && (
        <Tool icon="edit" label="Edit" onClick={() => startEditing(rights.channel, message)} />
      )}
      <Tool icon="more" label="More" expanded={open === 'more'} onClick={toggle('more')} />
      {open === 'more' && (
        <div class={`popup ${low ? 'above' : ''}`}>
          <More {...props} close={close} />
        </div>
      )}
    </div>
  );
}
