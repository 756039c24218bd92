import { nowSeconds } from '../../../schema/event.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import type { Filter } from '../../../schema/filter.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { type Listing, Query } from '../../core/query/query.ts';
import type { SyncLink, SyncOptions } from './link.ts';
import { ITEM_BYTES, Items, MOST_ITEMS } from './negentropy/items.ts';
import { opening, reconcile } from './negentropy/reconcile.ts';
import { fromHex, ID_BYTES, Malformed } from './negentropy/wire.ts';
import { type Peer, PeerRefusal } from './peer.ts';

/** In hex it fits the 128 KiB that is strfry's default limit for a message. */
const MESSAGE_BYTES = 60_000;
/** Many times what the largest set takes, with every other event missing. */
const MOST_ROUNDS = 100_000;
/** A larger set is compared in several spans, so that a link holds some tens of megabytes at most. */
const MOST_ITEMS_ON_POD = 200_000;
const HOUR = 3600;

const TOO_MANY = new Refusal('blocked', 'too many events');
const RESUMABLE = new Set(['rate-limited', 'closed', 'error']);
const TOO_BIG = /^blocked|too.big/i;

/** Ids that only one side has, end to end. */
export interface Difference {
  readonly ours: Buffer[];
  readonly theirs: Buffer[];
}

type Span = Pick<Filter, 'since' | 'until'>;

/** Distinct ids in hex, up to `size` at a time. */
export function* inBatches(lists: readonly Buffer[], size: number): Generator<Set<string>> {
  let batch = new Set<string>();
  for (const list of lists) {
    for (const hex of hexIds(list)) {
      if (batch.add(hex).size < size) continue;
      yield batch;
      batch = new Set();
    }
  }
  if (batch.size > 0) yield batch;
}

function hexIds(ids: Buffer): string[] {
  return Array.from({ length: ids.length / ID_BYTES }, (_, i) => ids.toString('hex', i * ID_BYTES, (i + 1) * ID_BYTES));
}

function without(ids: readonly string[], others: readonly string[]): Buffer {
  const known = new Set(others);
  return Buffer.from(ids.filter((id) => !known.has(id)).join(''), 'hex');
}

const mostItems = ({ keeper }: SyncOptions): number => (keeper ? MOST_ITEMS_ON_POD : MOST_ITEMS);

/** Only what may leave is listed, since the other relay learns ids and times from the messages. */
async function listOwn(
  { access, policy, options }: SyncLink,
  span: Span,
  stop: AbortSignal,
  hold: (bytes: number) => void,
): Promise<Items | undefined> {
  // Private kinds alone would be looked for among a reader's own. A kind that is never stored makes it look at all.
  const kinds = options.filter.kinds && new Set([...options.filter.kinds, Kind.clientAuth]);
  const filter: Filter = { ...options.filter, ...span, kinds };
  const listings: Listing[] = [];
  let count = 0;
  const refusal = await new Query(access, { reader: policy, cancelled: false, holder: options.keeper?.holder }).list(
    filter,
    {
      admit: async ({ length }) => {
        count += length;
        hold(2 * length * ITEM_BYTES);
        return count > mostItems(options) || stop.aborted ? TOO_MANY : undefined;
      },
      take: (listing) => listings.push(listing),
    },
  );
  return refusal ? undefined : Items.of(listings);
}

/** One session. It gives nothing if the span holds more events than either side takes at once. */
async function compareSpan(link: SyncLink, peer: Peer, span: Span): Promise<Difference | PeerRefusal | undefined> {
  const id = peer.newId();
  const { since, until } = span;
  const conditions = {
    ...link.options.conditions,
    since: since || undefined,
    until: until < Infinity ? until : undefined,
  };
  const stop = new AbortController();
  const opened = peer.open(id, conditions, opening());
  opened.then(
    (answer) => answer instanceof PeerRefusal && stop.abort(),
    () => stop.abort(),
  );
  const holder = link.options.keeper?.holder;
  let held = 0;
  const hold = (bytes: number): void => {
    held += bytes;
    holder?.hold(bytes);
  };
  try {
    const items = await listOwn(link, span, stop.signal, hold);
    const difference: Difference = { ours: [], theirs: [] };
    let bytes = 0;
    let answer = await opened;
    for (let round = 0; round < MOST_ROUNDS; round++) {
      if (answer instanceof PeerRefusal) return answer;
      if (!items || bytes > mostItems(link.options) * ID_BYTES) return undefined;
      await holder?.queue(1);
      const message = reconcile(items, fromHex(answer.reply), MESSAGE_BYTES, (ours, theirs) => {
        if (ours.equals(theirs)) return;
        const [here, there] = [hexIds(ours), hexIds(theirs)];
        const [onlyHere, onlyThere] = [without(here, there), without(there, here)];
        if (onlyHere.length > 0) difference.ours.push(onlyHere);
        if (onlyThere.length > 0) difference.theirs.push(onlyThere);
        bytes += onlyHere.length + onlyThere.length;
      });
      if (message.length === 1) return difference;
      answer = await peer.exchange('NEG-MSG', id, message.toString('hex'));
      // An error ends the session. A relay keeps nothing but its set, so a new one can go on from the same message.
      if (answer instanceof PeerRefusal && RESUMABLE.has(answer.prefix))
        answer = await peer.open(id, conditions, message);
    }
    throw new Malformed('the exchange does not end');
  } catch (error) {
    if (!(error instanceof Malformed)) throw error;
    throw new Failure(EXIT.failed, `${peer.url} does not follow NIP-77 (${error.message}).`);
  } finally {
    hold(-held);
    peer.send('NEG-CLOSE', id);
  }
}

/** The last second of a span's older part. Most events are recent, so it halves the logarithm of their age. */
function middleOf({ since, until }: Span): number {
  const now = nowSeconds() + HOUR;
  const age = (time: number): number => Math.max(now - time, 1);
  const middle = since >= now ? 2 * since - now : Math.floor(now - Math.sqrt(age(since) * age(until)));
  return Math.max(since, Math.min(middle, until - 1));
}

/** How the two relays differ, oldest first, in as many spans of time as their limits call for. */
export async function* compare(
  link: SyncLink,
  peer: Peer,
  span: Span = link.options.filter,
): AsyncGenerator<Difference> {
  const { since, until } = span;
  await link.confirm();
  const result = await compareSpan(link, peer, { since, until });
  if (result && !(result instanceof PeerRefusal)) {
    yield result;
    return;
  }
  const last = since >= Math.min(until, 2 ** 32);
  if (result && (last || !TOO_BIG.test(result.reason))) throw link.failure(result);
  if (last)
    throw new Failure(
      EXIT.failed,
      `More than ${mostItems(link.options)} events are dated ${since}. Narrow the filter.`,
    );
  const middle = middleOf(span);
  yield* compare(link, peer, { since, until: middle });
  yield* compare(link, peer, { since: middle + 1, until });
}
