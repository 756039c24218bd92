import { isContents } from '../../../schema/audience.ts';
import { COPY_OF, mayBeCopy, namesOf, type Original, originalsOf } from '../../../schema/copies.ts';
import { type Filter, makeFilter } from '../../../schema/filter.ts';
import type { IndexEntry } from '../../../schema/index-entry.ts';
import { Kind, targetOf } from '../../../schema/kinds.ts';
import type { TableSet } from '../../../schema/tables.ts';
import type { Cursor } from '../read/cursor.ts';
import type { StoredEvent } from '../read/stored-event.ts';
import type { PendingRemoval } from '../write/removals.ts';

/** A community's events, hot and archived. */
export interface Events {
  cursor(filter: Filter, parties: readonly string[]): Cursor;
  open(entries: readonly IndexEntry[]): AsyncGenerator<StoredEvent[]>;
}

export interface FoundCopy {
  readonly id: string;
  /** The removal that it follows. */
  readonly removal: PendingRemoval;
}

const ENTRIES_AT_ONCE = 500;
/** How far a pod's clock may have been behind Postgres's. */
const CLOCK_SECONDS = 300;

/** A copy that was stored before `COPY_OF` was indexed is found by the tag that its own NIP asks for. */
const OWN_TAGS: Partial<Record<PendingRemoval['type'], string>> = { event: 'e', id: 'e', address: 'a', author: 'p' };

async function* read(
  events: Events,
  conditions: Partial<Filter>,
  wanted: (entry: IndexEntry) => boolean,
): AsyncGenerator<StoredEvent[]> {
  const cursor = events.cursor(makeFilter({ ...conditions, limit: 0 }), []);
  while (!cursor.done) yield* events.open((await cursor.next(ENTRIES_AT_ONCE)).entries.filter(wanted));
}

async function* unindexedCopies(
  events: Events,
  removals: readonly PendingRemoval[],
  sets: readonly TableSet[],
): AsyncGenerator<StoredEvent[]> {
  const accepted = removals.flatMap(({ type, until }) => (type === 'event' && until > 0 ? until : []));
  const kinds = new Set(sets.flatMap((set) => set.unindexedCopies ?? []));
  if (accepted.length === 0 || kinds.size === 0) return;
  yield* read(events, { kinds, since: Math.min(...accepted) - CLOCK_SECONDS }, () => true);
}

function reaches({ type, target, author, until, action }: PendingRemoval, original: Original, kind: number): boolean {
  if (type === 'event' || type === 'id') {
    const entitled = author === null || author === original.author;
    return original.id === target && entitled && (action !== 'replaced' || kind === Kind.edit);
  }
  return original[type === 'address' ? 'address' : 'author'] === target && (original.since ?? 0) <= until;
}

/** Besides her own events, an author may delete what a feature posted for her, and the edits that others made of her messages. */
async function* madeForRequesters(
  events: Events,
  requests: readonly PendingRemoval[],
  sets: readonly TableSet[],
): AsyncGenerator<FoundCopy[]> {
  const askedBy = ({ id }: StoredEvent, author: string | undefined): FoundCopy | never[] => {
    const removal = requests.find((request) => request.target === id && request.author === author);
    return removal ? { id, removal } : [];
  };
  const ids = new Set(requests.map(({ target }) => target));
  const wanted = ({ kind, audience }: IndexEntry): boolean =>
    isContents(audience) && (kind === Kind.edit || kind === Kind.message || kind === Kind.reaction);
  for await (const page of read(events, { ids }, wanted)) {
    for (const { madeFor } of sets) if (madeFor) yield page.flatMap((post) => askedBy(post, madeFor(post)));
    const edits = page.filter(({ kind }) => kind === Kind.edit);
    for await (const messages of read(
      events,
      { ids: new Set(edits.flatMap((edit) => targetOf(edit) ?? [])) },
      () => true,
    ))
      yield edits.flatMap((edit) => askedBy(edit, messages.find(({ id }) => id === targetOf(edit))?.pubkey));
  }
}

/** The stored events that restate what these removals took away, a page at a time. */
export async function* copiesOf(
  events: Events,
  removals: readonly PendingRemoval[],
  sets: readonly TableSet[],
): AsyncGenerator<FoundCopy[]> {
  const byTarget = new Map<string, PendingRemoval[]>();
  const tags = new Map<string, Set<string>>();
  for (const removal of removals) {
    const own = OWN_TAGS[removal.type];
    if (!own) continue;
    byTarget.set(removal.target, [...(byTarget.get(removal.target) ?? []), removal]);
    for (const name of [COPY_OF, own]) tags.set(name, (tags.get(name) ?? new Set<string>()).add(removal.target));
  }
  const searches = Array.from(tags, ([name, values]) =>
    // Under `e` are a message's replies and reactions, which need not be opened.
    read(events, { tags: [{ name, values }] }, ({ kind }) => mayBeCopy(kind, name === COPY_OF || name === 'p')),
  );
  for (const search of [...searches, unindexedCopies(events, removals, sets)]) {
    for await (const page of search) {
      yield page.flatMap((event) => {
        const [removal] = originalsOf(event).flatMap((original) =>
          namesOf(original).flatMap(
            (each) => byTarget.get(each)?.filter((one) => reaches(one, original, event.kind)) ?? [],
          ),
        );
        return removal ? { id: event.id, removal } : [];
      });
    }
  }
  const requests = removals.filter(({ type, author }) => type === 'id' && author);
  yield* madeForRequesters(events, requests, sets);
}
