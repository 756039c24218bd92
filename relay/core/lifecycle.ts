import { setTimeout as sleep } from 'node:timers/promises';
import { OUTAGES } from '../../schema/database.ts';
import type { Shard } from '../../subsystems/store/index.ts';
import { SOCKET_BYTES } from '../runtime/budget/socket.ts';
import { commitQueueOf } from './ingest/commit-queue.ts';
import type { Pod } from './tenants/pod.ts';
import type { Tenant } from './tenants/tenant.ts';

const READY_MS = 1000;
/** How long the events that were accepted get for their answers, and then the sockets to close. */
const ANSWER_MS = 10_000;
const CLOSE_MS = 1000;
const SHORT = 'the pod is short of memory';

type Services = Pick<Pod, 'store' | 'bus' | 'budget' | 'heartbeat' | 'errors' | 'log'>;

async function until(done: () => boolean, ms: number): Promise<void> {
  for (const end = performance.now() + ms; !done() && performance.now() < end; ) await sleep(10);
}

/**
 * Whether a pod can take more clients, and how it lets go of the ones that it has.
 *
 * - Serving: it takes connections. It is not ready while idle sockets fill its memory, or its database is unusable.
 * - Full: memory that no client holds is short, so it refuses connections until that passes.
 * - Draining, for good: it refuses connections, closes its own one by one, and answers the events that it has taken.
 */
export class Lifecycle {
  /** The code of what is wrong with the database's roles, rights or schema. Anyone may see it, so it is no more. */
  drift: string | undefined;
  readonly #pod: Services;
  readonly #tenants: Iterable<Tenant>;
  #draining = false;
  #full = false;
  #filledBySockets = false;
  #requests = 0;
  readonly #probes = new Map<Shard, Promise<unknown>>();

  constructor(pod: Services, tenants: Iterable<Tenant>) {
    this.#pod = pod;
    this.#tenants = tenants;
  }

  /** Why a new connection is turned away, if it is. */
  get closedBecause(): string | undefined {
    if (this.#draining) return 'the pod is stopping';
    return this.#full ? SHORT : undefined;
  }

  /**
   * A pod that cannot write is not ready. One without its bus is: it takes writes, and stored events reach it through the log. So is one that
   * reaches only some shards, since it serves their communities.
   */
  async readiness(): Promise<{ ready: boolean; text: string }> {
    const notReady = (cause: string) => ({ ready: false, text: `not ready: ${cause}` });
    const cause = this.drift ?? (this.#filledBySockets ? SHORT : this.closedBecause);
    if (cause) return notReady(cause);
    const { store, bus } = this.#pod;
    const shards = store.shards.all;
    const answers = await Promise.all(shards.map((shard) => this.#answers(shard)));
    if (!answers.includes(true))
      return notReady(this.closedBecause ?? OUTAGES[store.monitor.outage ?? 'db-unreachable']);
    const away = answers.filter((answer) => !answer).length;
    if (away > 0) return { ready: true, text: `degraded: no answer from ${away} of ${shards.length} shards` };
    const text = bus && !bus.up ? 'degraded: the bus is down, so ephemeral events stay on this pod' : 'ok';
    return { ready: true, text };
  }

  /** Anyone may ask, so callers share one probe: they must not queue ahead of the checks of access. */
  #answers(shard: Shard): Promise<boolean> {
    const probe =
      this.#probes.get(shard) ?? this.#pod.errors.guard(shard.ping()).finally(() => this.#probes.delete(shard));
    this.#probes.set(shard, probe);
    return Promise.race([probe.then((refusal) => !refusal), sleep(READY_MS, false)]);
  }

  /** What one client holds never counts here, since the budget closes that client instead. */
  checkMemory(full: boolean): void {
    const { budget, log, heartbeat } = this.#pod;
    const filledBySockets = budget.memory.isFilledBy(heartbeat.size * SOCKET_BYTES);
    if ((full || filledBySockets) && !this.#full && !this.#filledBySockets)
      log.warn('Short of memory, so new connections are refused. Add pods, or raise MERIDIAN_MEMORY_MB.');
    this.#full = full;
    this.#filledBySockets = filledBySockets;
  }

  /** Counts an HTTP request until its answer has begun. */
  during<T>(request: Promise<T>): Promise<T> {
    this.#requests++;
    return request.finally(() => this.#requests--);
  }

  /** Closes the connections one by one over `ms`, each once its events are answered. The others work on meanwhile. */
  async drain(ms: number): Promise<void> {
    this.#draining = true;
    const tenants = [...this.#tenants];
    const began = performance.now();
    const connections = tenants.flatMap((tenant) => [...tenant.connections]);
    const open = (): boolean => this.#pod.heartbeat.size > 0;
    for (const [i, connection] of connections.entries()) {
      const wait = began + (ms * (i + 0.5)) / connections.length - performance.now();
      if (wait > 0) await until(() => !open(), wait);
      connection.leave();
    }
    const idle = (): boolean =>
      this.#requests === 0 && [...this.#tenants].every((tenant) => commitQueueOf(tenant).idle);
    for (const tenant of this.#tenants) {
      commitQueueOf(tenant).close();
      for (const connection of tenant.connections) connection.leave();
    }
    await until(idle, ANSWER_MS);
    await until(() => !open(), CLOSE_MS);
  }
}
