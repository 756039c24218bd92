// What the operator is shown: totals in the metrics, and names only to `doctor`, which proves that it has the secret.
import { expose } from '../metrics/registry.ts';
import { type Account, HALF_LIFE_MS, RESOURCES, type Resource } from './account.ts';
import type { Budget } from './budget.ts';

export const USAGE_PATH = '/usage';
const MOST_LISTED = 5;

export interface Use {
  /** A community's host, or a client's key or network. Empty for a community's own work. */
  readonly name: string;
  readonly bytes: number;
  /** The share of the socket thread in the last second or so. */
  readonly thread: number;
  /** What it holds of each pool that it has some of. */
  readonly held: Partial<Record<Resource, number>>;
}

export interface UsageReport {
  readonly pid: number;
  readonly memory: { readonly used: number; readonly capacity: number; readonly short: boolean };
  readonly actions: Record<'refused' | 'closed' | 'unsubscribed' | 'revoked', number>;
  /** The heaviest few, each with its heaviest clients. */
  readonly communities: (Use & { readonly clients: Use[] })[];
}

/** A steady user's recent time settles at its share of this. */
const WHOLE_THREAD_MS = HALF_LIFE_MS / Math.LN2;

function useOf(account: Account, now: number): Use {
  const held = RESOURCES.map((resource) => [resource, account.usage(resource).held]).filter(([, count]) => count);
  const thread = Math.min(1, account.usage('thread').recent(now) / WHOLE_THREAD_MS);
  return { name: account.name, bytes: account.bytes, thread, held: Object.fromEntries(held) };
}

function actionsOf({ memory, thread, pools }: Budget): UsageReport['actions'] {
  const revoked = Object.values(pools).reduce((sum, pool) => sum + pool.revoked, 0);
  return { ...memory.counts, unsubscribed: thread.ended, revoked };
}

export function reportUsage(budget: Budget): UsageReport {
  const { memory } = budget;
  const now = budget.now();
  const heaviest = <T extends Account>(accounts: Iterable<T>): T[] =>
    Array.from(accounts, (account) => ({
      account,
      share: account.bytes / memory.capacity + account.usage('thread').recent(now) / WHOLE_THREAD_MS,
    }))
      .sort((a, b) => b.share - a.share)
      .slice(0, MOST_LISTED)
      .map(({ account }) => account);
  return {
    pid: process.pid,
    memory: { used: memory.used, capacity: memory.capacity, short: memory.isShort() },
    actions: actionsOf(budget),
    communities: heaviest(budget.communities).map((community) => ({
      ...useOf(community, now),
      clients: heaviest(community.children).map((client) => useOf(client, now)),
    })),
  };
}

export function exposeBudget(budget: Budget): void {
  const { memory, thread, pools } = budget;
  const overPools = (read: (pool: Budget['pools']['git']) => number): Record<string, number> =>
    Object.fromEntries(Object.entries(pools).map(([name, pool]) => [name, read(pool)]));
  const largest = (accounts: Account[]): Record<string, number> => {
    const now = budget.now();
    const most = (size: (account: Account) => number): number =>
      accounts.reduce((highest, account) => Math.max(highest, size(account)), 0);
    return {
      memory: most(({ bytes }) => bytes) / memory.capacity,
      thread: Math.min(1, most((account) => account.usage('thread').recent(now)) / WHOLE_THREAD_MS),
    };
  };
  const labelNames = ['resource'];
  expose({
    name: 'meridian_budget_used',
    help: 'What clients hold: bytes of memory, index entries being read, and turns at the rest.',
    labelNames,
    read: () => ({ memory: memory.used, ...overPools(({ used }) => used) }),
  });
  expose({
    name: 'meridian_budget_capacity',
    help: 'The most that they may hold, in the same units.',
    labelNames,
    read: () => ({ memory: memory.capacity, ...overPools(({ options }) => options.size + 2 * options.spare) }),
  });
  expose({
    name: 'meridian_budget_waiting',
    help: 'Steps that wait for their turn.',
    labelNames,
    read: () => ({ thread: thread.waiting, ...overPools(({ waiting }) => waiting) }),
  });
  expose({
    name: 'meridian_budget_largest_share',
    help: 'The share of memory and of the socket thread that the largest community and client have. `meridian doctor` names them.',
    labelNames: ['of', 'resource'],
    aggregator: 'max',
    read: () => ({
      community: largest([...budget.communities]),
      client: largest([...budget.communities].flatMap(({ children }) => [...children])),
    }),
  });
  expose({
    name: 'meridian_budget_actions_total',
    help: 'What was done to the largest holders: refused or closed for memory, unsubscribed for time, or a turn revoked.',
    labelNames: ['action'],
    read: () => actionsOf(budget),
  });
}
