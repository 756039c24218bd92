// What the signed-in key has yet to read: the relay's feed, the messages that came since, and the marks of all its devices.
import { computed, signal } from '@preact/signals';
import { type NostrEvent, tagValue, tagValues } from '../../../../../schema/event.ts';
import {
  type Feed,
  type InboxItem,
  MOST_INBOX_ITEMS,
  MOST_MARKS_AT_ONCE,
  MOST_UNREAD,
  marksOf,
  type ReadMark,
  tagOfMark,
} from '../../../../../schema/feed.ts';
import { authorOf, Kind, TIMELINE_KINDS } from '../../../../../schema/kinds.ts';
import { isTopLevel, threadOf } from '../../../../../schema/threads.ts';
import { Refused } from '../../../../client/refused.ts';
import { channelNamed } from '../../client/channels.ts';
import { information } from '../../client/community.ts';
import { client } from '../../client/http.ts';
import { me } from '../../client/session.ts';
import { nameOfPlace } from './drafts.ts';
import { KeptMap } from './kept.ts';

interface Arrival extends Omit<InboxItem, 'unread'> {
  readonly forMe: boolean;
}

const SEND_AFTER_MS = 1000;
const REFRESH_AFTER_MS = 2000;
const LONGEST_PAUSE_MS = 60_000;
/** With this many since the feed was read, it is read again. */
const MOST_ARRIVALS = 500;
/** The values of a filter that any community allows. */
const CHANNELS_A_FILTER = 500;
const REMOVALS: number[] = [Kind.deletion, Kind.deleteEvent, Kind.removalNotice];

/** It is null if the relay has refused it. */
export const feed = signal<Feed | null>();
const arrivals = signal<readonly Arrival[]>([]);
/** The marks that the feed does not show yet. */
const marks = new KeptMap<ReadMark>('read');
const toSend = new Map<string, ReadMark>();
let signerRefused = false;

const counts = computed(() => new Map(feed.value?.channels.map((each) => [each.id, each])));

/** The number up to which a channel or a thread has been read. A thread's is known only from this device's marks. */
export function readUpTo(channel: string, root?: string): number {
  const marked = marks.all.get(nameOfPlace({ channel, root }))?.seq ?? 0;
  return root ? marked : Math.max(marked, counts.value.get(channel)?.read ?? 0);
}

export const inbox = computed((): InboxItem[] => {
  const fresh = arrivals.value.filter(({ forMe, root, channel }) => forMe && (root || !channelNamed(channel)?.direct));
  return [...fresh.map((item) => ({ ...item, unread: true })), ...(feed.value?.inbox ?? [])]
    .map((item) => ({ ...item, unread: item.unread && item.seq > readUpTo(item.channel, item.root) }))
    .sort((a, b) => b.seq - a.seq)
    .slice(0, MOST_INBOX_ITEMS);
});

/** By channel, for those that have any: how many messages are unread, and the number of the last. */
export const unread = computed(() => {
  const found = new Map<string, { count: number; last: number }>();
  for (const { id, last, unread: count } of counts.value.values())
    if (count > 0 && readUpTo(id) < last) found.set(id, { count, last });
  for (const { channel, seq, root } of arrivals.value) {
    const { count, last } = found.get(channel) ?? { count: 0, last: 0 };
    if (!root && seq > readUpTo(channel))
      found.set(channel, { count: Math.min(count + 1, MOST_UNREAD), last: Math.max(last, seq) });
  }
  return found;
});

export const lastActiveOf = (channel: string): number =>
  arrivals.value.findLast((each) => each.channel === channel)?.seq ?? counts.value.get(channel)?.last ?? 0;

/** A mark that is refused stays on this device, and is sent again with the next feed. */
async function sendMarks(): Promise<void> {
  const tags = [...toSend.values()].map(tagOfMark);
  toSend.clear();
  while (tags.length > 0 && !signerRefused) {
    await client.publish({ kind: Kind.readMarks, tags: tags.splice(0, MOST_MARKS_AT_ONCE) }).catch((error) => {
      signerRefused = !(error instanceof Refused);
    });
  }
}

function sendSoon(mark: ReadMark): void {
  if (toSend.size === 0) setTimeout(sendMarks, SEND_AFTER_MS);
  toSend.set(nameOfPlace(mark), mark);
}

function keep(mark: ReadMark): boolean {
  const further = mark.seq > readUpTo(mark.channel, mark.root);
  if (further) marks.set(nameOfPlace(mark), mark);
  return further;
}

/** A mark costs a signature, so none is made where nothing is unread. */
export function markRead(mark: ReadMark): void {
  const here = ({ channel, root, unread: fresh }: InboxItem): boolean =>
    fresh && channel === mark.channel && root === mark.root;
  const due = inbox.peek().some(here) || (!mark.root && unread.peek().has(mark.channel));
  if (due && keep(mark)) sendSoon(mark);
}

export function markAllRead(): void {
  for (const [channel, { last }] of unread.peek()) markRead({ channel, seq: last });
  for (const { channel, seq, root } of inbox.peek()) markRead({ channel, seq, root });
}

function settleMarks({ channels, inbox: items, through }: Feed): void {
  const read = new Map(channels.map((each) => [each.id, each.read]));
  for (const [name, mark] of marks.all) {
    const { channel, seq, root } = mark;
    const lacking = root
      ? items.some((item) => item.root === root && item.unread && item.seq <= seq)
      : (read.get(channel) ?? seq) < seq;
    if (lacking) sendSoon(mark);
    else if (!root || seq <= through) marks.set(name, undefined);
  }
}

function arrivalOf(event: NostrEvent, seq: number, key: string): Arrival {
  const root = isTopLevel(event) ? undefined : threadOf(event)?.root;
  const forMe = tagValues(event, 'p').includes(key) && authorOf(event, information.peek()?.self) !== key;
  return { id: event.id, seq, channel: tagValue(event, 'h') ?? '', root, forMe };
}

function followArrivals({ channels, through }: Feed, key: string, refresh: () => void): () => void {
  const ids = channels.map(({ id }) => id);
  const filters = Array.from({ length: Math.ceil(ids.length / CHANNELS_A_FILTER) }, (_, i) => ({
    kinds: [...TIMELINE_KINDS, ...REMOVALS],
    '#h': ids.slice(i * CHANNELS_A_FILTER, (i + 1) * CHANNELS_A_FILTER),
    order: 'accepted' as const,
    after: through,
    limit: MOST_ARRIVALS,
  }));
  if (filters.length === 0) return () => undefined;
  return client.subscribe(filters, {
    event(event, position) {
      const known = arrivals.peek();
      if (REMOVALS.includes(event.kind)) {
        const channel = tagValue(event, 'h');
        if (!channel || unread.peek().has(channel) || inbox.peek().some((item) => item.channel === channel)) refresh();
      } else if (position && event.pubkey !== key && !known.some(({ id }) => id === event.id)) {
        const arrival = arrivalOf(event, position.seq, key);
        // Only the relay knows whose thread an untagged reply is in, and whom the reader has blocked.
        const untagged = arrival.root && tagValues(event, 'p').length === 0;
        if (known.length >= MOST_ARRIVALS || arrival.forMe || untagged) refresh();
        if (arrival.forMe || !arrival.root) arrivals.value = [...known.slice(-MOST_ARRIVALS), arrival];
      }
    },
    ended: (more) => more && refresh(),
  });
}

/** Keeps the counts current, until the function that it returns is called. */
export function followFeed(key: string): () => void {
  let stopArrivals: (() => void) | undefined;
  let timer: number | undefined;
  let pauseMs = REFRESH_AFTER_MS;
  const ask = (): (() => void) =>
    client.subscribe([{ kinds: [Kind.feed] }], {
      event({ content }) {
        const fresh: Feed = JSON.parse(content);
        // While the consumer stands still, asking again brings nothing.
        pauseMs = fresh.through === feed.peek()?.through ? Math.min(2 * pauseMs, LONGEST_PAUSE_MS) : REFRESH_AFTER_MS;
        stopArrivals?.();
        arrivals.value = arrivals.peek().filter(({ seq }) => seq > fresh.through);
        feed.value = fresh;
        settleMarks(fresh);
        stopArrivals = followArrivals(fresh, key, refresh);
      },
      closed: () => (feed.value ??= null),
    });
  let stopFeed = ask();
  const refresh = (): void => {
    timer ??= window.setTimeout(() => {
      timer = undefined;
      stopFeed();
      stopFeed = ask();
    }, pauseMs);
  };
  const stopMarks = client.subscribe([{ kinds: [Kind.readMarks], authors: [key] }], {
    event(event) {
      // A mark in the middle of what the feed counted leaves a number that only the relay knows.
      const kept = marksOf(event)?.filter(keep) ?? [];
      if (kept.some(({ channel, root }) => !root && unread.peek().has(channel))) refresh();
    },
  });
  return () => {
    clearTimeout(timer);
    for (const stop of [stopFeed, stopMarks, stopArrivals]) stop?.();
  };
}

me.subscribe(() => {
  [feed.value, arrivals.value, signerRefused] = [undefined, [], false];
  toSend.clear();
});
