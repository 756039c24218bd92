import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../relay/test/support/client.ts';
import type { ClusterCommunity, TestPod } from '../../relay/test/support/cluster.ts';
import type { Key } from '../../relay/test/support/keys.ts';
import { type NostrEvent, nowSeconds } from '../../schema/event.ts';
import type { Random } from '../load/random.ts';
import { newcomer } from '../load/venue.ts';
import type { Checker, Watch, Write } from './checker.ts';

/** A pod, or a balancer in front of some. */
export type Door = Pick<TestPod, 'port'>;

export const CHANNEL = 'staff';
export const KINDS = { note: 1, message: 9, state: 30_078 };
/** The first holds the community's two broad topics, the second only the channel's own, and the third what a link carries. */
export const INTERESTS = {
  everything: { kinds: Object.values(KINDS), limit: 20 },
  channel: { kinds: [KINDS.message], '#h': [CHANNEL], limit: 20 },
  notes: { kinds: [KINDS.note], limit: 20 },
};
export type Interest = keyof typeof INTERESTS;

const ADDRESSES = 4;
const WRITE_PAUSE_MS = 20;
/** A reader asks for so many events so often, which keeps its pod's index in memory, and a lease while nobody writes. */
const LATEST = 4;
const READ_PAUSE_MS = 10;
const RETRY_MS = 50;

export async function until(what: string, done: () => boolean | Promise<boolean>, ms = 60_000): Promise<void> {
  for (const end = performance.now() + ms; !(await done()); await sleep(RETRY_MS)) {
    if (performance.now() > end) throw new Error(`Waited ${ms / 1000} s in vain for ${what}.`);
  }
}

/** Writers, readers and listeners of one community, who connect again whenever they are cut off, and tell the checker all. */
export class Crowd {
  readonly community: ClusterCommunity;
  readonly checker: Checker;
  /** Every writer signs with it, so that they contend for the same addresses. */
  readonly member: Key;
  readonly acknowledged = new Map<Door, number>();
  /** The readers keep their full pace, however slowed the crowd is. */
  eager = false;
  readonly #random: Random;
  readonly #slowdown: number;
  readonly #loops: Promise<void>[] = [];
  readonly #clients = new Set<Client>();
  /** Each listener's subscription of the moment. */
  readonly #watches: (Watch | undefined)[] = [];
  /** The last events to be acknowledged that nothing replaces. */
  #latest: Write[] = [];
  readonly #writers: { busy: number; paused: boolean };
  #stopped = false;

  /** Its writers rest whenever those of `beside` do. */
  constructor(community: ClusterCommunity, checker: Checker, random: Random, slowdown = 1, beside?: Crowd) {
    this.#writers = beside ? beside.#writers : { busy: 0, paused: false };
    this.community = community;
    this.checker = checker;
    this.member = newcomer();
    this.#random = random;
    this.#slowdown = slowdown;
  }

  /** Makes the private channel, and lets the member in. */
  async prepare(door: Door): Promise<void> {
    await this.command(door, 9007, [['h', CHANNEL], ['private'], ['restricted']]);
    await this.admit(door, this.member);
  }

  async admit(door: Door, { pubkey }: Key): Promise<void> {
    await this.command(door, 9030, [['p', pubkey]]);
    await this.command(door, 9000, [
      ['h', CHANNEL],
      ['p', pubkey],
    ]);
  }

  /** Sends the owner's command until it is acknowledged, and calls `then` in that very turn. */
  async command(door: Door, kind: number, tags: string[][], then?: () => void): Promise<void> {
    const { owner } = this.community;
    const event = owner.sign({ kind, tags });
    await this.#insist(`kind ${kind} to be accepted`, door, owner, async (client) => {
      const { ok } = await client.publish(event);
      if (ok) then?.();
      return ok;
    });
  }

  /** A pod that has just got its database back may turn a first attempt away. */
  async connect(door: Door, key: Key): Promise<Client> {
    let client: Client | undefined;
    await until('a connection', async () => {
      client = await this.community.connect(door, key).catch(() => undefined);
      return client !== undefined;
    });
    return client as Client;
  }

  addWriter(door: Door, next = (): NostrEvent => this.#nextEvent()): void {
    this.#keepConnected(door, async (client) => {
      for (;;) {
        if (!this.#writers.paused) await this.write(client, door, next());
        await sleep(WRITE_PAUSE_MS * this.#slowdown);
        if (client.socket.readyState !== client.socket.OPEN) return;
      }
    });
  }

  addReader(door: Door, name: string): void {
    this.#keepConnected(door, async (client) => {
      while (client.socket.readyState === client.socket.OPEN) {
        await this.read(client, name);
        await sleep(READ_PAUSE_MS * (this.eager ? 1 : this.#slowdown));
      }
    });
  }

  /** Asks for the latest events. With `since`, a miss in memory is final, so Postgres cannot make up for it. */
  async read(client: Client, name: string): Promise<void> {
    const asked = this.#latest;
    const filters = asked.map(({ event }) => ({ ids: [event.id], since: event.created_at }));
    if (asked.length > 0) this.checker.answered(name, asked, await client.query(...filters));
  }

  addListener(door: Door, name: string, interest: Interest): void {
    const index = this.#watches.push(undefined) - 1;
    this.#keepConnected(door, (client) => {
      const { watch, ended } = this.listen(client, name, interest);
      this.#watches[index] = watch;
      return ended;
    });
  }

  /** Subscribes once. The connection is for this alone. */
  listen(
    client: Client,
    name: string,
    interest: Interest,
    removal?: Watch['removal'],
  ): { watch: Watch; ended: Promise<void> } {
    const filter = INTERESTS[interest];
    const watch = this.checker.watch(`${name} (${interest})`, ({ kind }) => filter.kinds.includes(kind), removal);
    const id = `watch-${this.checker.now()}`;
    const ended = new Promise<void>((resolve) => {
      const end = (): void => {
        watch.ended = true;
        resolve();
      };
      void client.closed.then(end);
      client.socket.on('message', () => {
        for (const [verb, , event] of client.frames.splice(0)) {
          if (verb === 'EVENT') this.checker.delivered(watch, event);
          else if (verb === 'EOSE') watch.liveAt = this.checker.now();
          else if (verb === 'CLOSED') end();
        }
      });
    });
    client.send('REQ', id, filter);
    return { watch, ended };
  }

  async write(client: Client, door: Door, event: NostrEvent): Promise<void> {
    const write = this.checker.sent(event);
    this.#writers.busy++;
    try {
      write.acknowledged = (await client.publish(event)).ok;
      if (!write.acknowledged) return;
      this.acknowledged.set(door, (this.acknowledged.get(door) ?? 0) + 1);
      if (event.kind !== KINDS.state) this.#latest = [write, ...this.#latest].slice(0, LATEST);
    } finally {
      write.answeredAt = this.checker.now();
      this.#writers.busy--;
    }
  }

  message(by = this.member, kind = KINDS.message): NostrEvent {
    return by.sign({ kind, tags: [['h', CHANNEL]] });
  }

  /** Resolves once each of these has acknowledged so many more events. */
  progress(doors: readonly Door[], count: number): Promise<void> {
    const at = (door: Door): number => this.acknowledged.get(door) ?? 0;
    const before = doors.map(at);
    return until('writes to be acknowledged', () => doors.every((door, i) => at(door) >= before[i] + count));
  }

  listening(): Promise<void> {
    const live = (watch: Watch | undefined): boolean => !!watch && !watch.ended && Number.isFinite(watch.liveAt);
    return until('the listeners to subscribe', () => this.#watches.every(live));
  }

  /** Does the work while the writers rest, once all have been answered. */
  async quietly(work: () => Promise<void>): Promise<void> {
    this.#writers.paused = true;
    await until('the writers to be answered', () => this.#writers.busy === 0);
    await work();
    this.#writers.paused = false;
  }

  /** Stops the writers, asks every door for what was sent since tick `since`, and waits for what listeners are owed. */
  audit(doors: readonly Door[], since: number, patienceMs: number): Promise<void> {
    return this.quietly(() => this.#audit(doors, since, patienceMs));
  }

  async #audit(doors: readonly Door[], since: number, patienceMs: number): Promise<void> {
    const { checker } = this;
    const writes = [...checker.writes.values()].filter(
      ({ event, sentAt }) => sentAt > since && event.kind !== KINDS.state,
    );
    const states: NostrEvent[][] = [];
    for (const [index, door] of doors.entries()) {
      checker.queried(`pod ${index}`, writes, await this.find(door, writes));
      states.push(await this.#query(door, { kinds: [KINDS.state] }));
    }
    checker.compared(states);
    await until('deliveries', () => checker.owed().length === 0, patienceMs).catch(() => checker.closeGaps());
  }

  /** Those of these events that the community has. */
  async find(door: Door, writes: readonly Write[]): Promise<NostrEvent[]> {
    const found: NostrEvent[] = [];
    for (let at = 0; at < writes.length; at += 500)
      found.push(...(await this.#query(door, { ids: writes.slice(at, at + 500).map(({ event }) => event.id) })));
    return found;
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    await Promise.all([...this.#clients].map((client) => client.close()));
    await Promise.all(this.#loops);
  }

  /** Tries on new connections until the attempt says that it worked. */
  #insist(what: string, door: Door, key: Key, attempt: (client: Client) => Promise<boolean>): Promise<void> {
    return until(what, async () => {
      const client = await this.connect(door, key);
      const worked = await attempt(client).catch(() => false);
      await client.close();
      return worked;
    });
  }

  async #query(door: Door, filter: object): Promise<NostrEvent[]> {
    let events: NostrEvent[] = [];
    await this.#insist('an answer to a query', door, this.member, async (client) => {
      events = await client.query(filter);
      return true;
    });
    return events;
  }

  #nextEvent(): NostrEvent {
    const choice = this.#random(5);
    if (choice < 2) return this.member.sign({ kind: KINDS.note });
    if (choice < 4) return this.message();
    // Versions tie on their time, and come out of order.
    const created_at = nowSeconds() - this.#random(2);
    return this.member.sign({ kind: KINDS.state, created_at, tags: [['d', `${this.#random(ADDRESSES)}`]] });
  }

  #keepConnected(door: Door, session: (client: Client) => Promise<void>): void {
    const loop = async (): Promise<void> => {
      for (; !this.#stopped; await sleep(RETRY_MS)) {
        const client = await this.community.connect(door, this.member).catch(() => undefined);
        if (!client) continue;
        this.#clients.add(client);
        // A session fails when its connection does. What that cost is the checker's to judge.
        if (!this.#stopped) await session(client).catch(() => undefined);
        this.#clients.delete(client);
        await client.close();
      }
    };
    this.#loops.push(loop());
  }
}
