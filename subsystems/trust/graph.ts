import { FOLLOW_LIST, type StoredList } from './lists.ts';

/** What each takes of the heap, roughly. */
const KEY_BYTES = 130;
const LIST_BYTES = 500;
const AUTHOR_BYTES = 40;
const NOBODY = -1;

interface List {
  readonly author: number;
  /** Otherwise it is a mute list or a report. */
  readonly follows: boolean;
  readonly keys: Int32Array;
}

/** Whom some keys' follows reach. It stays as it is while the graph changes. */
export interface Reach {
  /** How many keys are at each distance, from one follow on. */
  readonly counts: readonly number[];
  /** If the walk stopped short: how far it came, and the keys there whose lists it needs. */
  readonly missing?: { readonly distance: number; readonly authors: string[] };
  /** The keys that lead to this one by a shortest path, from a root on. None for a root. */
  pathTo(key: string): string[] | undefined;
  /** Whether more roots mute or report it than follow it. */
  isDistrusted(key: string): boolean;
}

/** Half the size of hex. */
const packed = (key: string): string => Buffer.from(key, 'hex').toString('latin1');

/** The lists of the authors that a walk has asked for, with each key as a number. It never forgets a key. */
export class FollowGraph {
  readonly #numbers = new Map<string, number>();
  readonly #keys: string[] = [];
  readonly #lists = new Map<number, List>();
  readonly #authors = new Map<number, { key: string; lists: Set<List> }>();
  /** The authors whose lists are all here, if they have any. */
  readonly #loaded = new Set<number>();
  #listBytes = 0;

  get bytes(): number {
    return this.#keys.length * KEY_BYTES + this.#loaded.size * AUTHOR_BYTES + this.#listBytes;
  }

  isLoaded(author: string): boolean {
    return this.#loaded.has(this.#find(author));
  }

  markLoaded(authors: readonly string[]): void {
    for (const author of authors) this.#loaded.add(this.#number(packed(author)));
  }

  add({ seq, author: key, kind, keys: bytes }: StoredList): void {
    if (this.#lists.has(seq)) return;
    const keys = new Int32Array(bytes.length / 32);
    for (let i = 0; i < keys.length; i++) keys[i] = this.#number(bytes.toString('latin1', i * 32, i * 32 + 32));
    const list = { author: this.#number(packed(key)), follows: kind === FOLLOW_LIST, keys };
    const author = this.#authors.get(list.author) ?? { key, lists: new Set() };
    this.#authors.set(list.author, author);
    author.lists.add(list);
    this.#lists.set(seq, list);
    this.#listBytes += LIST_BYTES + keys.byteLength;
  }

  /** Says whether it had the list. */
  remove(seq: number): boolean {
    const list = this.#lists.get(seq);
    if (!list) return false;
    this.#lists.delete(seq);
    this.#authors.get(list.author)?.lists.delete(list);
    this.#listBytes -= LIST_BYTES + list.keys.byteLength;
    return true;
  }

  /** Breadth first from the roots. No path has a barred key or a distrusted one, or a follow of a key that the follower mutes. */
  walk(rootKeys: readonly string[], barredKeys: readonly string[], depth: number): Reach {
    const roots = rootKeys.map((key) => this.#number(packed(key)));
    const size = this.#keys.length;
    const via = new Int32Array(size).fill(NOBODY);
    const balance = new Int32Array(size);
    const objector = new Int32Array(size).fill(NOBODY);
    const visit = (author: number, follows: (key: number) => void, objects?: (key: number) => void): void => {
      const lists = this.#authors.get(author)?.lists ?? [];
      for (const list of lists) {
        if (list.follows) continue;
        for (const key of list.keys) {
          if (objector[key] !== author) objects?.(key);
          objector[key] = author;
        }
      }
      for (const list of lists)
        if (list.follows) for (const key of list.keys) if (objector[key] !== author) follows(key);
    };
    const raise = (key: number): number => balance[key]++;
    const lower = (key: number): number => balance[key]--;
    for (const root of roots) {
      via[root] = root;
      visit(root, raise, lower);
    }
    const barred = new Set(barredKeys.map((key) => this.#find(key)));
    const counts: number[] = [];
    for (let level = roots; counts.length < depth; counts.push(level.length)) {
      const authors = level.filter((key) => !this.#loaded.has(key)).map((key) => this.#hex(key));
      if (authors.length > 0)
        return { ...this.#reach(via, balance), counts, missing: { distance: counts.length, authors } };
      const next: number[] = [];
      for (const author of level) {
        visit(author, (key) => {
          if (via[key] !== NOBODY || balance[key] < 0 || barred.has(key)) return;
          via[key] = author;
          next.push(key);
        });
      }
      level = next;
    }
    return { ...this.#reach(via, balance), counts };
  }

  #reach(via: Int32Array, balance: Int32Array): Omit<Reach, 'counts'> {
    return {
      pathTo: (key) => {
        const path: string[] = [];
        // A key that came after the walk is past the end of the array.
        for (let at = this.#find(key); via[at] >= 0 && via[at] !== at; at = via[at])
          path.unshift(this.#authors.get(via[at])?.key as string);
        return path.length > 0 ? path : undefined;
      },
      isDistrusted: (key) => balance[this.#find(key)] < 0,
    };
  }

  #find(key: string): number {
    return this.#numbers.get(packed(key)) ?? NOBODY;
  }

  #hex(number: number): string {
    return Buffer.from(this.#keys[number], 'latin1').toString('hex');
  }

  #number(key: string): number {
    let number = this.#numbers.get(key);
    if (number === undefined) {
      number = this.#keys.push(key) - 1;
      this.#numbers.set(key, number);
    }
    return number;
  }
}
