import { useEffect, useState } from 'preact/hooks';
import { isHex } from '../../../../../schema/event.ts';
import { Kind, targetOf } from '../../../../../schema/kinds.ts';
import { isTopLevel, threadOf } from '../../../../../schema/threads.ts';
import { Conversation, type Message } from '../../../../client/conversation.ts';
import { client } from '../../client/http.ts';
import { collecting } from '../../client/load.ts';
import { queryOrdered } from './timeline.ts';

const MOST_EDITS = 2000;

/** Some messages from any channels, by id, kept current with their edits and removals. */
export function useMessages(ids: readonly string[]): ReadonlyMap<string, Message> | undefined {
  const [found, setFound] = useState<ReadonlyMap<string, Message>>();
  useEffect(() => {
    if (ids.length === 0) return setFound(new Map());
    let conversation = new Conversation();
    const clear = (): unknown => (conversation = new Conversation());
    const show = (): void => setFound(new Map(conversation.messages().map((each) => [each.event.id, each])));
    const changes = [Kind.edit, Kind.deletion, Kind.deleteEvent, Kind.removalNotice];
    const order = 'accepted';
    return client.subscribe(
      [
        { ids: [...ids], limit: ids.length, order },
        { kinds: changes, '#e': [...ids], limit: MOST_EDITS, order },
      ],
      collecting({ clear }, (event, position) => conversation.add(event, position?.seq ?? 0), show),
    );
  }, [ids.join()]);
  return found;
}

export interface Located {
  readonly id: string;
  readonly seq: number;
  /** The thread that shows it, if its channel's own page does not. */
  readonly root?: string;
}

/** Finds a message of a channel by its id, or by that of one of its edits. It is null if there is none. */
export async function locate(channel: string, id: string): Promise<Located | null> {
  const [found] = isHex(id, 64) ? (await queryOrdered({ ids: [id], '#h': [channel] })).numbered : [];
  if (!found) return null;
  const { event, seq } = found;
  if (event.kind === Kind.edit) return locate(channel, targetOf(event) ?? '');
  return { id, seq, root: isTopLevel(event) ? undefined : threadOf(event)?.root };
}
