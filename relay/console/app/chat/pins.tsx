import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { tagValues } from '../../../../schema/event.ts';
import { Kind } from '../../../../schema/kinds.ts';
import type { Filter } from '../../../client/client.ts';
import { command } from '../channel/join.tsx';
import { query } from '../client/http.ts';
import { newestOf, useEvents } from '../client/load.ts';
import { href } from '../client/router.ts';
import { Close, Modal } from '../ui/forms.tsx';
import { Empty, Loading } from '../ui/page.tsx';
import { Tool } from './icons.tsx';
import { Post } from './message.tsx';
import { useMessages } from './state/messages.ts';

const filterOf = (channel: string): Filter => ({ kinds: [Kind.groupPins], '#d': [channel] });

/** The ids of a channel's pinned messages. They are asked for again when `access` changes. */
export function usePins(channel: string, access: unknown): readonly string[] {
  const events = useEvents([filterOf(channel)], [access]).value;
  return useMemo(() => newestOf(events ?? []).flatMap((list) => tagValues(list, 'e')), [events]);
}

/** The command replaces the whole list, so that is read just before. */
export async function setPinned(channel: string, id: string, pinned: boolean): Promise<void> {
  const [list] = (await query(filterOf(channel))).events;
  const others = list?.tags.filter(([name, value]) => (name === 'e' || name === 'a') && value !== id) ?? [];
  await command(Kind.setPins, channel, pinned ? [['e', id], ...others] : others);
}

function Pinned({ channel, ids, close }: { channel: string; ids: readonly string[]; close(): void }): JSX.Element {
  const found = useMessages(ids);
  const messages = ids.flatMap((id) => found?.get(id) ?? []);
  if (!found) return <Loading />;
  return (
    <div class="posts">
      {messages.length === 0 && <Empty title="Nothing is pinned">A moderator pins a message from its menu.</Empty>}
      {messages.map(({ event, edit }) => (
        <Post key={event.id} event={event} edit={edit}>
          <a href={href(['channels', channel], { at: event.id })} onClick={close}>
            Show in the channel
          </a>
        </Post>
      ))}
    </div>
  );
}

export function Pins({ channel, ids }: { channel: string; ids: readonly string[] }): JSX.Element {
  const [open, setOpen] = useState(false);
  return (
    <>
      <Tool icon="pin" label="Pinned messages" onClick={() => setOpen(true)} />
      {open && (
        <Modal title="Pinned messages" close={() => setOpen(false)}>
          <Close class="corner" />
          <Pinned channel={channel} ids={ids} close={() => setOpen(false)} />
        </Modal>
      )}
    </>
  );
}
