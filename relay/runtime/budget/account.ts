import type { Holder } from './holder.ts';

/** What is handed out in turns. Memory is held instead. */
export const RESOURCES = [
  'thread',
  'parsing',
  'reads',
  'writes',
  'indexing',
  'searches',
  'listings',
  'runs',
  'git',
  'uploads',
  'images',
] as const;
export type Resource = (typeof RESOURCES)[number];

/** A monotonic time in milliseconds. */
export type Clock = () => number;

export const HALF_LIFE_MS = 500;

/** How much of one resource an account has used lately, and how much of it the account has now. */
export class Usage {
  held = 0;
  /** In milliseconds, since the account was opened. */
  total = 0;
  #recent = 0;
  #at = 0;

  recent(now: number): number {
    // Many steps end within a millisecond, and so short a decay is not worth working out.
    return now - this.#at < 1 ? this.#recent : this.#recent * 2 ** ((this.#at - now) / HALF_LIFE_MS);
  }

  add(ms: number, now: number): void {
    this.total += ms;
    if (now - this.#at >= 1) {
      this.#recent = this.recent(now);
      this.#at = now;
    }
    this.#recent += ms;
  }
}

/** A node of the pod's tree: a community, one of its clients, or one of that client's sockets and calls. */
export class Account<Child = unknown> {
  readonly name: string;
  readonly children = new Set<Child>();
  /** Memory. What several holders share counts in full for each. */
  bytes = 0;
  /** When its last child left. */
  emptiedAt = 0;
  /** When it was last refused or closed for lack of memory. */
  deniedAt = Number.NEGATIVE_INFINITY;
  readonly thread = new Usage();
  /** For a community: its time on the thread, and an estimate of what it asks of Postgres. Most floods show there first. */
  readonly load = new Usage();
  readonly #usage: Partial<Record<Resource, Usage>> = { thread: this.thread };

  constructor(name: string) {
    this.name = name;
  }

  usage(resource: Resource): Usage {
    this.#usage[resource] ??= new Usage();
    return this.#usage[resource];
  }
}

export type ClientAccount = Account<Holder>;
export type CommunityAccount = Account<ClientAccount>;

export function largest<T>(items: Iterable<T>, size: (item: T) => number): T | undefined {
  let found: T | undefined;
  let most = 0;
  for (const item of items) {
    const each = size(item);
    if (each <= most) continue;
    found = item;
    most = each;
  }
  return found;
}
