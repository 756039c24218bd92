// What has been sent and not yet accepted. An entry is
// - waiting: for its files, the connection, or the entries before it in its channel;
// - under way (`underWay` has it): the relay may have it, so it can no longer be taken back;
// - failed (`error` is set): it stays until its author tries again, takes it back or discards it.
// Its date is fixed before it is signed, so a second try, a reload or another tab sends the same event.
import { computed, effect, signal, untracked } from '@preact/signals';
import type { NostrEvent } from '../../../../../schema/event.ts';
import { type Composed, editDraft, messageDraft } from '../../../../client/compose.ts';
import { randomHex } from '../../../../client/http.ts';
import { type Attachment, tagOf } from '../../../../client/media.ts';
import { asError, Refused } from '../../../../client/refused.ts';
import { client, connectionProblem } from '../../client/http.ts';
import { me } from '../../client/session.ts';
import { changeDraft, contentOf, type Draft, draftAt, dropDraft } from './drafts.ts';
import { KeptMap } from './kept.ts';
import { dropUpload, resumeUploads, retryUpload, uploads } from './uploads.ts';

export interface Outgoing extends Draft {
  readonly id: string;
  /** In milliseconds, by this device's clock. It only orders the entries. */
  readonly at: number;
  readonly notify: readonly string[];
  /** For an edit: the addresses of the message's attachments, which its text must keep. */
  readonly links: readonly string[];
  readonly createdAt?: number;
  readonly event?: NostrEvent;
  readonly error?: string;
  /** Why the relay has put it off, and until when. */
  readonly delay?: { readonly cause: string; readonly until: number };
}

/** An accepted message keeps its row for this long, by when its subscription has brought it. */
const LINGER_MS = 2000;
const LEAST_DELAY_MS = 1000;
/** A last date that is further ahead came from a wrong clock. */
const MOST_AHEAD_SECONDS = 300;

const entries = new KeptMap<Outgoing>('outbox');
const lingering = signal<readonly Outgoing[]>([]);
/** By channel, the id of the entry that is under way. */
const underWay = signal<ReadonlyMap<string, string>>(new Map());
const wakeUps = signal(0);
const dates = new KeptMap<number>('date');

export const unsent = computed(() => [...entries.all.values()].sort((a, b) => a.at - b.at));
export const outgoing = computed(() => [...lingering.value, ...unsent.value]);

export const failureOf = ({ error, files }: Outgoing): string | undefined =>
  error ?? files.map((id) => uploads.all.get(id)?.error).find(Boolean);

/** Whether it is certain that the relay does not have it. */
export const mayTakeBack = (entry: Outgoing): boolean =>
  entries.all.has(entry.id) &&
  underWay.value.get(entry.place.channel) !== entry.id &&
  !(entry.event && !entry.error && !entry.delay);

/** Later than the last of any tab or visit, so that the same words twice in a second are two events. */
export function nextDate(): number {
  const [now, last] = [client.now(), dates.peek('last') ?? 0];
  const date = last >= now && last - now < MOST_AHEAD_SECONDS ? last + 1 : now;
  dates.set('last', date);
  return date;
}

/** Moves a draft into the outbox. */
export function post(draft: Draft, { notify = [], links = [] }: Partial<Pick<Outgoing, 'notify' | 'links'>>): void {
  const id = randomHex(8);
  const at = Math.max(Date.now(), (unsent.peek().at(-1)?.at ?? 0) + 1);
  // Every open tab starts on it at once, and two that each chose a date would post it twice.
  entries.set(id, { ...draft, id, at, notify, links, createdAt: nextDate() });
  dropDraft(draft.place);
}

export function retry({ id, files }: Outgoing): void {
  files.forEach(retryUpload);
  entries.update(id, { error: undefined, delay: undefined });
}

export function discard({ id, files }: Outgoing): void {
  entries.set(id, undefined);
  files.forEach(dropUpload);
}

/** Puts it back into its place's draft, before whatever is there. */
export function takeBack({ id, place, text, mentions, files }: Outgoing): void {
  const since = draftAt(place);
  changeDraft(place, {
    text: `${text}\n${since.text}`.trim(),
    mentions: { ...mentions, ...since.mentions },
    files: [...files, ...since.files],
  });
  entries.set(id, undefined);
}

function composed(entry: Outgoing): Composed {
  const { channel, root, edits } = entry.place;
  const attached = entry.files.flatMap((id) => uploads.peek(id)?.attachment ?? []);
  const distinct = [...new Map<string, Attachment>(attached.map((each) => [each.url, each])).values()];
  const text = [contentOf(entry), ...entry.links, ...distinct.map(({ url }) => url)].join('\n').trim();
  if (edits) return editDraft(channel, edits, text);
  return messageDraft({ channel, text, replyTo: root, notify: entry.notify, tags: distinct.map(tagOf) });
}

async function deliver(entry: Outgoing, owner: string): Promise<void> {
  await client.clockSet();
  const createdAt = entries.peek(entry.id)?.createdAt ?? nextDate();
  entries.update(entry.id, { createdAt, delay: undefined });
  const event = entry.event ?? (await client.sign({ ...composed(entry), created_at: createdAt }));
  if (event.pubkey !== owner || me.peek() !== owner) return;
  entries.update(entry.id, { event });
  const refusal = await client.send(event).then(() => undefined, asError);
  if (refusal) {
    // A channel takes no old event, and one that waited here may or may not have arrived before.
    if (!(entry.createdAt && refusal instanceof Refused && refusal.said.startsWith('invalid: created_at')))
      throw refusal;
    if ((await client.query({ ids: [event.id] })).events.length === 0) {
      if (entries.peek(entry.id)?.createdAt === createdAt)
        entries.update(entry.id, { createdAt: undefined, event: undefined });
      return;
    }
  }
  if (me.peek() !== owner) return;
  // Its files go with the entry, and its row needs only the text.
  const sent = { ...entry, event, files: [], delay: undefined };
  lingering.value = [...lingering.peek(), sent];
  setTimeout(() => (lingering.value = lingering.peek().filter((each) => each !== sent)), LINGER_MS);
  discard(entry);
}

async function attempt(entry: Outgoing, owner: string): Promise<void> {
  const { channel } = entry.place;
  underWay.value = new Map(underWay.peek()).set(channel, entry.id);
  try {
    await deliver(entry, owner);
  } catch (thrown) {
    const { message, retryMs } = asError(thrown) as Partial<Refused> & Error;
    const delay = retryMs !== undefined && { cause: message, until: Date.now() + Math.max(retryMs, LEAST_DELAY_MS) };
    entries.update(entry.id, delay ? { delay } : { error: message });
  }
  underWay.value = new Map([...underWay.peek()].filter(([each]) => each !== channel));
}

/** Sends each channel's entries one at a time, in the order written, until the function that it returns is called. */
export function runOutbox(owner: string): () => void {
  resumeUploads();
  const stop = effect(() => {
    void wakeUps.value;
    if (connectionProblem.value || me.value !== owner) return undefined;
    const busy = new Set(underWay.value.keys());
    const waits: number[] = [];
    for (const entry of unsent.value) {
      const ready = !entry.error && entry.files.every((id) => uploads.all.get(id)?.attachment || !uploads.all.has(id));
      if (!ready || busy.has(entry.place.channel)) continue;
      busy.add(entry.place.channel);
      const wait = (entry.delay?.until ?? 0) - Date.now();
      if (wait > 0) waits.push(wait);
      else untracked(() => void attempt(entry, owner));
    }
    const timer = waits.length > 0 ? setTimeout(() => wakeUps.value++, Math.min(...waits)) : undefined;
    return () => clearTimeout(timer);
  });
  return () => {
    stop();
    lingering.value = [];
  };
}
