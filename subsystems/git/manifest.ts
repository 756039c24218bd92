import { z } from 'zod';

export const NO_OBJECT = '0'.repeat(40);
export const BRANCHES = 'refs/heads/';
const TAGS = 'refs/tags/';

export const isBranchOrTag = (ref: string): boolean => ref.startsWith(BRANCHES) || ref.startsWith(TAGS);

export interface Pack {
  readonly id: string;
  /** The size of each of its files, by extension. */
  readonly files: Readonly<Record<string, number>>;
}

/** One state of a repository. It never changes: a push writes another. Times are in milliseconds. */
export interface Manifest {
  readonly head: string;
  readonly refs: Readonly<Record<string, string>>;
  readonly packs: readonly Pack[];
  /** Refs that go at these times unless something vouches for them. */
  readonly provisional: Readonly<Record<string, number>>;
  /** When to repack without the objects that no ref reaches, if there may be any. */
  readonly pruneAt?: number;
  /** The time of the last push by a signed-in key, and how far the community's log had come. */
  readonly signedPush?: { readonly at: number; readonly seq: number };
  /** The announcement's protections when this was written. They apply if the repository outlives it. */
  readonly protections?: readonly string[][];
}

export const EMPTY: Manifest = { head: `${BRANCHES}main`, refs: {}, packs: [], provisional: {} };

/** One line of a push. `NO_OBJECT` as `from` creates the ref, and as `to` deletes it. */
export interface RefUpdate {
  readonly ref: string;
  readonly from: string;
  readonly to: string;
}

/** The rules of `git check-ref-format`, and no byte that was not UTF-8. */
const FORBIDDEN = /[\p{Cc} ~^:?*[\\\ufffd]|\.\.|@\{|\/[./]|\.lock(\/|$)|[./]$/u;

export function isRefName(ref: string): boolean {
  return /^refs\/[^/]+\//.test(ref) && Buffer.byteLength(ref) <= 255 && !FORBIDDEN.test(ref);
}

const refName = z.string().refine(isRefName);
const count = z.int().min(0);
const manifestSchema = z.object({
  head: refName,
  refs: z.record(refName, z.string().regex(/^[0-9a-f]{40}$/)),
  packs: z.array(z.object({ id: z.uuid(), files: z.record(z.string().regex(/^[a-z]+$/), count) })),
  provisional: z.record(refName, count),
  pruneAt: count.optional(),
  signedPush: z.object({ at: count, seq: count }).optional(),
  protections: z.array(z.array(z.string())).optional(),
});

/** A backup may bring any manifest, and its names become paths and lines of git's files. Throws a `SyntaxError`. */
export function readManifest(json: string): Manifest {
  const { data, error } = manifestSchema.safeParse(JSON.parse(json));
  if (error) throw new SyntaxError(`A repository's manifest is malformed at ${JSON.stringify(error.issues[0].path)}.`);
  return data;
}

export function bytesOf(packs: readonly Pack[]): number {
  return packs.flatMap((pack) => Object.values(pack.files)).reduce((sum, size) => sum + size, 0);
}

export const objectName = (id: string, extension: string): string => `git/${id}.${extension}`;

export function objectsOf(packs: readonly Pack[]): string[] {
  return packs.flatMap(({ id, files }) => Object.keys(files).map((extension) => objectName(id, extension)));
}

export function packsNotIn(packs: readonly Pack[], others: readonly Pack[]): Pack[] {
  return packs.filter(({ id }) => !others.some((other) => other.id === id));
}

export function applyUpdates(refs: Manifest['refs'], updates: readonly RefUpdate[]): Record<string, string> {
  const next = { ...refs };
  for (const { ref, to } of updates) {
    if (to === NO_OBJECT) delete next[ref];
    else next[ref] = to;
  }
  return next;
}

/** Each ref that is the folder of another, or is inside one, with that other. A client could not store both. */
export function clashesIn(refs: Manifest['refs']): Map<string, string> {
  const clashes = new Map<string, string>();
  for (const ref of Object.keys(refs)) {
    for (let end = ref.indexOf('/'); end !== -1; end = ref.indexOf('/', end + 1)) {
      const folder = ref.slice(0, end);
      if (Object.hasOwn(refs, folder)) clashes.set(ref, folder).set(folder, ref);
    }
  }
  return clashes;
}

/** The first of `wishes` that is a branch, or else a usual name, or else any branch. */
export function chooseHead(refs: Manifest['refs'], ...wishes: (string | undefined)[]): string {
  const choices = [...wishes, EMPTY.head, `${BRANCHES}master`, ...Object.keys(refs)];
  return choices.find((ref) => ref?.startsWith(BRANCHES) && Object.hasOwn(refs, ref)) ?? EMPTY.head;
}

const MOST_PACKS = 8;
const MOST_LEFT_ALONE = 4;

/** None until there are too many. Then all but the few that dwarf the rest, so that a byte is seldom rewritten. */
export function packsToMerge({ packs }: Manifest): Pack[] {
  if (packs.length <= MOST_PACKS) return [];
  const sorted = packs.toSorted((a, b) => bytesOf([b]) - bytesOf([a]));
  let kept = 0;
  while (kept < MOST_LEFT_ALONE && bytesOf([sorted[kept]]) > 2 * bytesOf(sorted.slice(kept + 1))) kept++;
  return sorted.slice(kept);
}
