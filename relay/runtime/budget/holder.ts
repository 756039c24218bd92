import type { Refusal } from '../../../schema/reasons.ts';
import { type ClientAccount, type CommunityAccount, type Resource, Usage } from './account.ts';
import type { Budget } from './budget.ts';
import { HOLDS_MOST, RETRY_MS } from './memory.ts';

/** What the budget can close. */
export interface Evictable {
  /** Lets go of all that it holds, and tells its client why. */
  evicted(refusal: Refusal): void;
}

/** The client that stands for a community's own work. It is never closed, since no one client would pay for that. */
export const SHARED = '';

/** Reading takes a transport about this long for each byte, before the relay sees any of it. */
const READ_MS = 2e-6;
const SHORT_MESSAGE_BYTES = 64 * 1024;

/** One socket, HTTP call or job. What it uses is charged to it, to its client and to that client's community. */
export class Holder {
  readonly budget: Budget;
  readonly community: CommunityAccount;
  client: ClientAccount;
  /** Its own memory, and what it shares with others. */
  bytes = 0;
  closed = false;
  readonly thread = new Usage();
  readonly #owner: Evictable | undefined;
  #others: Partial<Record<Resource, Usage>> | undefined;
  #own = 0;

  /** `client` is a key, a network or `SHARED`. The caller closes it. */
  constructor(budget: Budget, community: CommunityAccount, client: string, owner?: Evictable) {
    this.budget = budget;
    this.community = community;
    this.client = budget.clientOf(community, client);
    this.#owner = owner;
    this.client.children.add(this);
  }

  /** Whether nothing is worth waiting for any more. */
  get cancelled(): boolean {
    return this.closed;
  }

  /** Whether it is the community's own work, such as fan-out, and no one client's. */
  get shared(): boolean {
    return this.client.name === SHARED;
  }

  /** Whether its client was told to wait for memory, and the time is not up. */
  get toldToWait(): boolean {
    return this.budget.now() - this.client.deniedAt < RETRY_MS;
  }

  usage(resource: Resource): Usage {
    if (resource === 'thread') return this.thread;
    this.#others ??= {};
    this.#others[resource] ??= new Usage();
    return this.#others[resource];
  }

  usages(resource: Resource): [community: Usage, client: Usage, own: Usage] {
    return [this.community.usage(resource), this.client.usage(resource), this.usage(resource)];
  }

  /** Charges memory that cannot be refused, or with a negative number, frees it. */
  hold(bytes: number): void {
    if (this.closed) return;
    this.#own += bytes;
    this.share(bytes);
    this.budget.memory.add(bytes);
  }

  /** The same for memory that others keep alive too, which the caller adds to the pod's total once. */
  share(bytes: number): void {
    if (this.closed) return;
    this.bytes += bytes;
    this.client.bytes += bytes;
    this.community.bytes += bytes;
  }

  /** Charges memory, unless it is short and this is one of the largest holders. */
  reserve(bytes: number): Refusal | undefined {
    const { memory } = this.budget;
    if (!memory.denies(this, bytes)) return void this.hold(bytes);
    memory.counts.refused++;
    this.client.deniedAt = this.budget.now();
    return HOLDS_MOST;
  }

  /** Runs a step on the socket thread: now if there is time, and otherwise in its turn. */
  run<T>(work: () => T, expectedMs = 0): T | Promise<Awaited<T>> {
    const { thread } = this.budget;
    if (thread.mayContinue(this, expectedMs)) return work();
    if (thread.mayRun(this, expectedMs)) return thread.step(this, work);
    return new Promise((resolve) => {
      const attempt = async (): Promise<Awaited<T>> => await work();
      thread.enqueue(this, () => resolve(attempt()), expectedMs);
    });
  }

  /**
   * Charges the transport's time for `bytes` more of a long message or body, which has `total` so far. Gives a promise
   * if the next part must wait for the client's turn.
   */
  received(bytes: number, total: number): Promise<void> | undefined {
    const { memory, thread } = this.budget;
    if (total < SHORT_MESSAGE_BYTES) return undefined;
    thread.charge(this, bytes * READ_MS);
    return this.toldToWait || memory.denies(this, 0) ? memory.slowDown(this, bytes) : this.turn(total * READ_MS);
  }

  /** A promise for its turn, or nothing if the thread has time for it now. For work that no step can time. */
  turn(expectedMs: number): Promise<void> | undefined {
    return this.budget.thread.mayRun(this, 0) ? undefined : this.queue(expectedMs);
  }

  /** Waits for its turn. What follows is charged to it, up to its next wait for something outside the thread. */
  queue(expectedMs: number): Promise<void> {
    return new Promise((resolve) => this.budget.thread.enqueue(this, resolve, expectedMs));
  }

  /** Moves what it holds to another client of its community, as when a member signs in. */
  belongTo(name: string): void {
    if (this.closed || name === this.client.name) return;
    this.#leave();
    this.client = this.budget.clientOf(this.community, name);
    this.client.children.add(this);
    this.client.bytes += this.bytes;
  }

  evict(refusal: Refusal): void {
    if (this.closed || !this.#owner) return;
    this.close();
    this.#owner.evicted(refusal);
  }

  /** Frees all its memory. What is charged or freed afterwards is ignored. */
  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.#leave();
    this.community.bytes -= this.bytes;
    this.budget.memory.add(-this.#own);
    this.bytes = 0;
  }

  #leave(): void {
    this.client.bytes -= this.bytes;
    this.client.children.delete(this);
    this.client.emptiedAt = this.budget.now();
  }
}
