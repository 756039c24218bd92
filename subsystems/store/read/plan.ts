import { type Filter, type TagCondition, tagCondition } from '../../../schema/filter.ts';
import type { IndexKeys } from '../../../schema/index-keys.ts';
import { goesInChannels, isAddressable, isReplaceable, privacyOf } from '../../../schema/kinds.ts';
import type { Source } from './scanner.ts';
import type { Range } from './union.ts';

/** A way into the indexes that reaches every match of a filter, and maybe other events too. */
export interface Path {
  readonly keyCount: number;
  /** Deferred, since hashing keys is the main cost of a path that is never taken. */
  readonly ranges: () => Range[];
  /** The condition that every event on this path is known to meet. */
  readonly settles?: 'ids' | 'authors' | TagCondition;
}

/** Up to this many keys, reading each costs less than a look at the community's newest events. */
const FEW_KEYS = 32;
const MOST_PAIRS = 5000;
const ANYWHERE = [false, true];

function pathOver<T>(source: Source, values: Iterable<T>, key: (value: T) => string, settles?: Path['settles']): Path {
  const list = [...values];
  return { keyCount: list.length, ranges: () => [{ source, keys: list.map(key) }], settles };
}

function joined(a: Path, b: Path): Path {
  return { keyCount: a.keyCount + b.keyCount, ranges: () => [...a.ranges(), ...b.ranges()] };
}

/** The newest events of some kinds or of all, among those in channels, those outside them, or both. */
function newestPath(kinds: Filter['kinds'], inChannel: readonly boolean[], indexKeys: IndexKeys): Path {
  if (!kinds) return pathOver('time', inChannel, (inside) => indexKeys.time(inside));
  const pairs: [kind: number, inside: boolean][] = [];
  for (const kind of kinds)
    for (const inside of inChannel) if (!inside || goesInChannels(kind)) pairs.push([kind, inside]);
  return pathOver('kind', pairs, ([kind, inside]) => indexKeys.kind(kind, inside));
}

/** Reaches some channels and all that is in none. A filter that names its channels or events has a better path. */
export function channelsPath(
  filter: Filter,
  channels: () => readonly string[] | undefined,
  indexKeys: IndexKeys,
): Path | undefined {
  const ids = filter.ids || tagCondition(filter, 'h') ? undefined : channels();
  return (
    ids &&
    joined(
      newestPath(filter.kinds, [false], indexKeys),
      pathOver('postings', ids, (id) => indexKeys.tag('h', id)),
    )
  );
}

/** Asking for profiles must not read the same authors' notes, nor everyone else's profiles. */
function authorKindPath({ authors, kinds }: Filter, indexKeys: IndexKeys): Path | undefined {
  if (!authors || !kinds || authors.size * kinds.size > MOST_PAIRS) return undefined;
  if (![...kinds].every((kind) => isReplaceable(kind) || isAddressable(kind))) return undefined;
  const pairs = [...authors].flatMap((author) => [...kinds].map((kind) => ({ author, kind })));
  return pathOver('postings', pairs, ({ author, kind }) => indexKeys.authorKind(author, kind), 'authors');
}

/**
 * The paths for a filter, with the best guess first. `parties` are the keys whose private events are wanted.
 * An index entry shows its kind and channel and hints at its author, so a long list of those is first tried against the
 * newest events: where they are the active ones, that fills the page with one range.
 */
export function planPaths(filter: Filter, parties: readonly string[], indexKeys: IndexKeys): Path[] {
  const { ids, authors, kinds, tags } = filter;
  if (ids) return [pathOver('id', ids, (id) => indexKeys.id(id), 'ids')];

  const byTag = tags
    .map((tag) => pathOver('postings', tag.values, (value) => indexKeys.tag(tag.name, value), tag))
    .sort((a, b) => a.keyCount - b.keyCount);
  const wide = byTag.filter(({ settles, keyCount }) => (settles as TagCondition).name === 'h' && keyCount > FEW_KEYS);
  const narrow = byTag.filter((path) => !wide.includes(path));
  const own = authorKindPath(filter, indexKeys);
  if (own) narrow.unshift(own);
  if (kinds && [...kinds].every(privacyOf)) narrow.push(pathOver('postings', parties, (key) => indexKeys.party(key)));

  if (authors && !own) wide.push(pathOver('author', authors, (key) => indexKeys.author(key), 'authors'));
  if (kinds && !own) wide.push(newestPath(kinds, ANYWHERE, indexKeys));

  const cheap = wide.filter((path) => path.keyCount <= FEW_KEYS);
  const costly = wide.filter((path) => path.keyCount > FEW_KEYS);
  if (narrow.length + cheap.length === 0) cheap.push(newestPath(undefined, ANYWHERE, indexKeys));
  return [...narrow, ...cheap, ...costly];
}
