import { Account, type ClientAccount, type Clock, type CommunityAccount, type Resource } from './account.ts';
import { Holder, SHARED } from './holder.ts';
import { Memory } from './memory.ts';
import { Pool, type PoolOptions } from './pool.ts';
import { Thread } from './thread.ts';

export const TEND_MS = 100;
/** An account outlives its last holder, so that connecting again does not clear what a client has used. */
const LINGER_MS = 5000;
/** An ordinary request's git processes. A small pod runs fewer at once, which is better than ending some. */
const GIT_BYTES = 24 * 2 ** 20;
const PATIENCE_MS = 5000;

export interface BudgetOptions {
  /** What clients may hold in all. */
  readonly memoryBytes: number;
  readonly gitProcesses: number;
}

type Pooled = Exclude<Resource, 'thread'>;

/** What one pod has to give, and the accounts of the communities and clients that use it. See docs/budget.md. */
export class Budget {
  readonly now: Clock;
  readonly memory: Memory;
  readonly thread: Thread;
  readonly pools: Record<Pooled, Pool>;
  readonly communities = new Set<CommunityAccount>();
  /** By name, and then by community. */
  readonly #clients = new Map<string, Map<CommunityAccount, ClientAccount>>();
  #sweptAt = 0;

  constructor({ memoryBytes, gitProcesses }: BudgetOptions, now: Clock = () => performance.now(), idle?: Clock) {
    this.now = now;
    this.memory = new Memory(memoryBytes, now, this.communities, this.#clients);
    this.thread = new Thread(now, idle);
    const pool = (resource: Pooled, options: PoolOptions): Pool => new Pool(resource, options, now);
    const git = Math.min(gitProcesses, Math.max(3, Math.floor(memoryBytes / GIT_BYTES)));
    const spareGit = git < 3 ? 0 : Math.ceil(git / 8);
    this.pools = {
      parsing: pool('parsing', { size: 1, spare: 1 }),
      // In index entries, since reads share statements.
      reads: pool('reads', { size: 24_000, spare: 8000, busies: true }),
      writes: pool('writes', { size: 2, spare: 1, busies: true }),
      indexing: pool('indexing', { size: 1, spare: 1 }),
      searches: pool('searches', { size: 2, spare: 1, busies: true }),
      listings: pool('listings', { size: 1, spare: 1, busies: true }),
      runs: pool('runs', { size: 256, spare: 1, busies: true }),
      git: pool('git', { size: git - 2 * spareGit, spare: spareGit, patienceMs: PATIENCE_MS }),
      uploads: pool('uploads', { size: 128, spare: 32, patienceMs: PATIENCE_MS }),
      images: pool('images', { size: 1, spare: 1 }),
    };
  }

  /** Opens a community's account, and returns the holder of its own work. */
  open(name: string): Holder {
    return new Holder(this, new Account(name), SHARED);
  }

  clientOf(community: CommunityAccount, name: string): ClientAccount {
    const accounts = this.#clients.get(name) ?? new Map<CommunityAccount, ClientAccount>();
    const client = accounts.get(community) ?? new Account(name);
    this.#clients.set(name, accounts.set(community, client));
    this.communities.add(community);
    community.children.add(client);
    return client;
  }

  /** To be called every `TEND_MS`. */
  tend(): void {
    for (const pool of Object.values(this.pools)) pool.tend();
    const now = this.now();
    if (now - this.#sweptAt < LINGER_MS) return;
    this.#sweptAt = now;
    for (const [name, accounts] of this.#clients) {
      for (const [community, client] of accounts) {
        if (client.children.size > 0 || now - client.emptiedAt < LINGER_MS) continue;
        accounts.delete(community);
        community.children.delete(client);
      }
      if (accounts.size === 0) this.#clients.delete(name);
    }
    for (const community of this.communities) if (community.children.size === 0) this.communities.delete(community);
  }
}
