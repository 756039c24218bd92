import { isRecord, nowSeconds } from '../../../schema/event.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { Kind } from '../../../schema/kinds.ts';
import type { Hint } from '../../../schema/messages.ts';
import { lookUpIds } from '../../core/query/look-up.ts';
import { inBatches } from './compare.ts';
import type { IncomingEvents } from './incoming-events.ts';
import type { SyncLink } from './link.ts';
import { type Peer, PeerRefusal } from './peer.ts';

const PAGE = 500;
const MOST_HELD_BYTES = 4 * 1024 * 1024;
/** For a second that fills a page. */
const LARGE_PAGE = 5000;
/** No relay is taken to cut its pages shorter than this, unless it is seen to. */
const SMALLEST_CAP = 20;
/** Paging goes this far behind its cursor: NIP-59 dates gift wraps up to two days back, and clocks differ. */
const OVERLAP_SECONDS = 49 * 3600;
/** Dates say nothing of when an event arrived, so this often it goes all the way back. */
const WALK_SECONDS = 7 * 86_400;

/** What strfry lists to all, and by default gives only to their parties. */
const PRIVATE_KINDS = [Kind.encryptedMessage, Kind.giftWrap];

const UNSENT = {
  missing: 'the other relay listed it and did not send it',
  withheld: 'the other relay listed it and withheld it; it gives private messages only to their parties, after AUTH',
};

/** One connection of a link, with what it brings. */
export interface Download {
  readonly link: SyncLink;
  readonly peer: Peer;
  readonly incoming: IncomingEvents;
}

/** A page comes newest first, and a channel is read in the order in which its events were stored. */
async function requestOldestFirst(
  peer: Peer,
  filter: Parameters<Peer['request']>[0],
  take: (value: unknown, bytes: number) => void,
): ReturnType<Peer['request']> {
  const held: { value: unknown; bytes: number }[] = [];
  let heldBytes = 0;
  const dateOf = (value: unknown): number => (isRecord(value) && Number(value.created_at)) || 0;
  const release = (): void => {
    heldBytes = 0;
    for (const { value, bytes } of held.splice(0).sort((a, b) => dateOf(a.value) - dateOf(b.value))) take(value, bytes);
  };
  const hold = (value: unknown, bytes: number): void => {
    held.push({ value, bytes });
    heldBytes += bytes;
    if (heldBytes > MOST_HELD_BYTES) release();
  };
  return peer.request(filter, hold).finally(release);
}

/** Downloads events by id. A relay may cut a page short, so the rest are asked for until none comes. */
export async function pullIds({ link, peer, incoming }: Download, lists: readonly Buffer[]): Promise<void> {
  for (const wanted of inBatches(lists, PAGE)) {
    // Gated events were not listed, and may be here all the same.
    for (const { id } of await lookUpIds(link.access, [...wanted])) wanted.delete(id);
    const ask = (kinds?: number[]): ReturnType<Peer['request']> =>
      requestOldestFirst(peer, { ids: [...wanted], kinds, limit: wanted.size }, (value, bytes) => {
        wanted.delete(incoming.add(value, bytes)?.id ?? '');
      });
    for (let before = Infinity; wanted.size > 0 && wanted.size < before; ) {
      before = wanted.size;
      const answer = await ask();
      if (answer instanceof PeerRefusal) throw link.failure(answer);
    }
    if (wanted.size === 0) continue;
    const kinds = PRIVATE_KINDS.filter((kind) => link.options.filter.kinds?.has(kind) ?? true);
    // strfry leaves them out without a word, and asks for AUTH only when a filter names nothing but their kinds.
    const answer = kinds.length > 0 && !peer.authenticated && (await ask(kinds));
    const gated = peer.authenticated || (answer instanceof PeerRefusal && answer.forAccess);
    const outcome = kinds.length > 0 && gated ? 'withheld' : 'missing';
    link.counts[outcome] += wanted.size;
    for (const id of wanted) link.complain(`event ${id}`, UNSENT[outcome]);
  }
}

interface Page {
  readonly size: number;
  readonly oldest: number;
  readonly hint: Hint;
}

async function readPage(download: Download, since: number, until: number, limit: number): Promise<Page> {
  const { link, peer, incoming } = download;
  const filter = { ...link.options.conditions, since, until: until < Infinity ? until : undefined, limit };
  const ids = new Set<string>();
  let oldest = Infinity;
  let strays = 0;
  const answer = await peer.request(filter, (value, bytes) => {
    const event = incoming.add(value, bytes);
    if (!event || event.created_at < since || event.created_at > until) return void strays++;
    if (ids.size < LARGE_PAGE) ids.add(event.id);
    oldest = Math.min(oldest, event.created_at);
  });
  if (answer instanceof PeerRefusal) throw link.failure(answer);
  if (ids.size === 0 && (strays > 0 || answer.hint === 'more'))
    throw new Failure(EXIT.failed, `${peer.url} cannot be paged: it does not keep to since and until.`);
  return { size: ids.size, oldest, hint: answer.hint };
}

/**
 * Walks a relay's events from newest to oldest, and returns the time up to which it has seen everything. A page may end
 * within a second, so the next begins with that second again. Only an empty page or NIP-67's word ends the walk, since
 * a relay's own cap on a page is not known.
 */
async function walk(download: Download, since: number): Promise<number> {
  const { link, peer } = download;
  let largest = 0;
  const read = async (from: number, until: number, limit: number): Promise<Page> => {
    const page = await readPage(download, from, until, limit);
    largest = Math.max(largest, Math.min(page.size, PAGE));
    return page;
  };

  /** A page held one second alone. Gets what it can of that second, and says whether that is all of it. */
  const finishSecond = async ({ oldest: second, size, hint }: Page): Promise<boolean> => {
    if (hint !== 'more' && size < largest) return true;
    const whole = await read(second, second, size < PAGE ? PAGE : LARGE_PAGE);
    if (whole.hint) return whole.hint === 'finish';
    if (whole.size >= LARGE_PAGE) return false;
    // A relay that sends a longer page when there is more to send has not cut this one.
    if ((await read(0, second, whole.size + 1)).size > whole.size) return true;
    const older = second > 0 && (await read(0, second - 1, 1)).size > 0;
    return !older && whole.size < SMALLEST_CAP;
  };

  let complete = nowSeconds();
  for (let { until } = link.options.filter; until >= since; ) {
    const page = await read(since, until, PAGE);
    if (page.size === 0 || page.hint === 'finish') break;
    if (page.oldest === until && !(await finishSecond(page))) {
      complete = Math.min(complete, until - 1);
      link.counts.gaps++;
      link.context.report(`${peer.url} may have more events dated ${until} than it sends at once.`);
    }
    until = Math.min(page.oldest, until - 1);
  }
  return complete;
}

/** Pulls what is newer than the cursor, and then moves it as far as is known to be here. */
export async function pullPages(download: Download, full: boolean): Promise<void> {
  const { link, incoming } = download;
  const { pulled, walked } = await link.cursors.read(link.name);
  const whole = full || nowSeconds() - walked > WALK_SECONDS;
  const since = Math.max(link.options.filter.since, whole ? 0 : pulled - OVERLAP_SECONDS);
  const complete = await incoming.during(() => walk(download, since));
  await link.cursors.move(link.name, 'pulled', complete);
  if (whole) await link.cursors.move(link.name, 'walked', nowSeconds());
}
