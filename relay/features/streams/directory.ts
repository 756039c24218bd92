import { randomInt } from 'node:crypto';
import { Bus, RedisConnections } from '../../../subsystems/bus/index.ts';
import { perCommunity } from '../../core/feature.ts';
import type { Pod } from '../../core/tenants/pod.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { attached } from '../../runtime/attached.ts';
import { held } from './metrics.ts';
import { Stream } from './stream.ts';

const TEND_MS = 1000;

const sharedOf = attached((_: Pod) => ({ bus: undefined as Bus | undefined, inUse: new Set<Directory>() }));

/**
 * Streams have connections to Redis of their own, opened on first use. Events then never wait behind frames, and a
 * subscriber that Redis cuts off for falling behind takes no events with it.
 */
function busOf(pod: Pod): Bus | undefined {
  const url = pod.settings.redisUrl;
  if (!url) return pod.bus;
  const shared = sharedOf(pod);
  shared.bus ??= new Bus(
    (...args) => new RedisConnections(url, ...args),
    (error) => error && pod.log.warn(`Streams do not reach other pods (${error.message}).`),
  );
  return shared.bus;
}

/** A community's streams that have a reader, a writer or values on this pod. */
class Directory {
  readonly #tenant: Tenant;
  readonly #pod: Pod;
  readonly #streams = new Map<string, Stream>();
  readonly #numbers = new Set<number>();
  #timer: NodeJS.Timeout | undefined;
  #tending = false;

  constructor(tenant: Tenant, pod: Pod) {
    this.#tenant = tenant;
    this.#pod = pod;
  }

  /** Add a reader or a writer to it before any wait, or it may be closed as unused. */
  open(scope: number, name: string): Stream {
    const id = `${scope}:${name}`;
    const known = this.#streams.get(id);
    if (known) return known;
    let number: number;
    do number = randomInt(2 ** 32);
    while (this.#numbers.has(number));
    const stream = new Stream(this.#tenant, busOf(this.#pod), scope, name, number);
    this.#streams.set(id, stream);
    this.#numbers.add(number);
    held.streams++;
    this.#timer ??= setInterval(() => this.#tend(), TEND_MS);
    sharedOf(this.#pod).inUse.add(this);
    return stream;
  }

  closeAll(): void {
    for (const [id, stream] of this.#streams) this.#close(id, stream);
  }

  #close(id: string, stream: Stream): void {
    stream.close();
    this.#streams.delete(id);
    this.#numbers.delete(stream.number);
    held.streams--;
    if (this.#streams.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
    sharedOf(this.#pod).inUse.delete(this);
  }

  #tend(): void {
    const tenant = this.#tenant;
    // Values outlive their sockets, and a community without one would be neither polled nor kept.
    tenant.usedAt = performance.now();
    if (tenant.lost) this.closeAll();
    else if (tenant.connections.size === 0) void tenant.tryConfirm();
    if (this.#tending) return;
    this.#tending = true;
    void tenant.guard(this.#tendEach()).then(() => {
      this.#tending = false;
    });
  }

  /** In the community's turns, since values alone can keep a hundred thousand streams open. */
  async #tendEach(): Promise<void> {
    for (const [id, stream] of this.#streams) {
      const turn = this.#tenant.holder.run((): undefined => {
        if (this.#streams.get(id) !== stream) return;
        stream.tend(Date.now());
        if (stream.unused) this.#close(id, stream);
      });
      if (turn) await turn;
    }
  }
}

export const directoryOf = perCommunity((tenant, pod) => new Directory(tenant, pod));

export function closeStreams(pod: Pod): Promise<void> | undefined {
  const { bus, inUse } = sharedOf(pod);
  for (const directory of inUse) directory.closeAll();
  return bus?.close();
}
