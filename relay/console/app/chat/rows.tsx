import type { ComponentChildren, JSX } from 'preact';
import { useRef } from 'preact/hooks';
import type { NostrEvent } from '../../../../schema/event.ts';
import type { Message } from '../../../client/conversation.ts';
import { client } from '../client/http.ts';
import { me } from '../client/session.ts';
import { speakerOf } from './message.tsx';
import type { Rights } from './message-tools.tsx';
import { Row } from './row.tsx';
import type { Place } from './state/drafts.ts';
import { outgoing } from './state/outbox.ts';
import { Unsent } from './unsent.tsx';

interface Props {
  place: Place;
  messages: readonly Message[];
  rights: Rights;
  pins: readonly string[];
  /** The ids of the message that a link leads to, and of the first that is new. */
  linked?: string;
  firstNew?: string;
  /** Whether the messages go up to the newest, so that what is unsent can follow them. */
  whole: boolean;
}

const JOINS_SECONDS = 300;
const DAY_MS = 86_400_000;

const dayOf = (seconds: number): number => new Date(seconds * 1000).setHours(0, 0, 0, 0);

function nameOfDay(day: number): string {
  const ago = Math.round((dayOf(client.now()) - day) / DAY_MS);
  return ['Today', 'Yesterday'][ago] ?? new Date(day).toLocaleDateString(undefined, { dateStyle: 'full' });
}

const follows = (event: Pick<NostrEvent, 'pubkey' | 'created_at'>, above: NostrEvent | undefined): boolean =>
  above?.pubkey === event.pubkey && Math.abs(event.created_at - above.created_at) < JOINS_SECONDS;

/** The messages with the lines between their days, and then what the reader has sent and the relay has yet to show. */
export function Rows({ place, messages, rights, pins, linked, firstNew, whole }: Props): JSX.Element {
  const sent = outgoing.value.filter((entry) => entry.place.channel === place.channel);
  const shown = useRef(new WeakSet<NostrEvent>()).current;
  for (const { event } of sent) if (event && messages.some((each) => each.event.id === event.id)) shown.add(event);
  const rows: ComponentChildren[] = [];
  let above: NostrEvent | undefined;
  let day = Number.NaN;
  for (const message of messages) {
    const { event } = message;
    const its = dayOf(event.created_at);
    // A clock that is a little behind must not bring yesterday back.
    if (its !== day && !(its < day && day - event.created_at * 1000 < DAY_MS / 24)) {
      [day, above] = [its, undefined];
      rows.push(
        <div key={`day ${event.id}`} class="divider">
          <span>{nameOfDay(day)}</span>
        </div>,
      );
    }
    if (event.id === firstNew) {
      above = undefined;
      rows.push(
        <div key="new" class="divider new">
          <span>New</span>
        </div>,
      );
    }
    rows.push(
      <Row
        key={event.id}
        message={message}
        rights={rights}
        inThread={!!place.root}
        joined={follows(event, above) && speakerOf(event) === speakerOf(above ?? event)}
        linked={event.id === linked}
        pinned={pins.includes(event.id)}
        editing={sent.findLast((entry) => entry.place.edits === event.id)}
      />,
    );
    above = message.replies.length > 0 || message.reactions.size > 0 ? undefined : event;
  }
  const unsent = sent.filter(
    ({ place: { root, edits }, event }) => whole && root === place.root && !edits && !(event && shown.has(event)),
  );
  const goesOn = follows({ pubkey: me.value ?? '', created_at: client.now() }, above);
  return (
    <>
      {rows}
      {unsent.map((entry, i) => (
        <Unsent key={entry.id} entry={entry} joined={i > 0 || goesOn} />
      ))}
    </>
  );
}
