import type { Client } from '../load/client.ts';
import { type LiveNote, type LiveNotes, liveNotes } from '../load/live-notes.ts';
import { type Seat, topicFilter } from '../load/traffic.ts';
import { eventsIn, expectEvents } from './answers.ts';
import type { Context } from './workload.ts';

export const LISTENERS = 2000;
export const WRITERS = 20;
/** These listeners keep all that they receive. The others only count it. */
const WITNESSES = [0, 1013, LISTENERS - 1];
/** Begins the id of a listener's subscription to something other than the notes. The others are in hex. */
export const ASIDE = 'x';
const ASIDE_BYTE = ASIDE.charCodeAt(0);
const ID_AT = '["EVENT","'.length;

/** Writers and listeners. Listener n follows topic n, counted round and round. */
export interface Audience {
  source: LiveNotes;
  writers: Client[];
  listeners: Client[];
  subscriptions: string[];
}

export async function gather(
  { connections, traffic }: Pick<Context, 'connections' | 'traffic'>,
  topicCount: number,
  size = LISTENERS,
): Promise<Audience> {
  const source = liveNotes(traffic, WRITERS, topicCount);
  const { authors, topics } = source;
  const writtenBy = (writer: number): string[] =>
    Array.from({ length: topicCount }, (_, turn) => topics[(writer + turn * WRITERS) % topicCount]);
  const identityOf = (index: number): Seat =>
    index < size
      ? { topics: [topics[index % topicCount]] }
      : { key: authors[index - size], topics: writtenBy(index - size) };
  const listeners = await traffic.connect(connections, size + WRITERS, identityOf);
  const writers = listeners.splice(size);
  const filterOf = (index: number): object => topicFilter(traffic, topics[index % topicCount]);
  return { source, writers, listeners, subscriptions: await connections.subscribe(listeners, filterOf) };
}

/** One round's notes on their way to an audience. */
export class Broadcast {
  published = 0;
  delivered = 0;
  private accepted = 0;
  private readonly audience: Audience;
  private readonly notes: LiveNote[];
  private readonly reach: number;
  private readonly counts: Uint32Array;
  private readonly witnessed = new Map(WITNESSES.map((listener): [number, string[]] => [listener, []]));

  constructor(
    audience: Audience,
    notes: LiveNote[],
    onDelivery: (bytes: Buffer, start: number, listener: number) => void,
  ) {
    this.audience = audience;
    this.notes = notes;
    this.counts = new Uint32Array(audience.listeners.length);
    this.reach = audience.listeners.length / audience.source.topics.length;
    for (const writer of audience.writers) writer.onAccepted = () => this.accepted++;
    for (const [index, listener] of audience.listeners.entries()) {
      const kept = this.witnessed.get(index);
      listener.onEvent = (bytes, start, end) => {
        if (bytes[start + ID_AT] === ASIDE_BYTE) return;
        this.delivered++;
        this.counts[index]++;
        kept?.push(bytes.toString('utf8', start, end));
        onDelivery(bytes, start, index);
      };
    }
  }

  get undelivered(): number {
    return this.published * this.reach - this.delivered;
  }

  get drained(): boolean {
    return this.undelivered <= 0 && this.accepted >= this.published;
  }

  /** Publishes the notes before number `end`, with one write for each writer. */
  publishTo(end: number): void {
    const stop = Math.min(end, this.notes.length);
    for (let first = this.published; first < Math.min(stop, this.published + WRITERS); first++) {
      const frames: Buffer[] = [];
      for (let serial = first; serial < stop; serial += WRITERS) frames.push(this.notes[serial].frame);
      this.audience.writers[first % WRITERS].send(Buffer.concat(frames));
    }
    this.published = Math.max(this.published, stop);
  }

  /** Throws unless every listener got the right number of events, and every witness the right ones. Counts those. */
  verify(): number {
    const topicCount = this.audience.source.topics.length;
    let checked = 0;
    for (const [listener, count] of this.counts.entries()) {
      const topic = listener % topicCount;
      const due = Math.ceil((this.published - topic) / topicCount);
      if (count !== due) throw new Error(`a listener got ${count} events instead of ${due}`);
      const messages = this.witnessed.get(listener);
      if (!messages) continue;
      const events = Array.from({ length: due }, (_, nth) => this.notes[topic + nth * topicCount].event);
      const received = eventsIn(messages, this.audience.subscriptions[listener]);
      expectEvents('wrong delivery', received, { events, ordered: false });
      checked += due;
    }
    return checked;
  }
}
