import { randomBytes } from 'node:crypto';
import type { OpenWire, Wire } from './wire.ts';

/** Topics come in groups, one for each community, and a topic's full name is `meridian:{group}:{name}`. */
export interface Topic {
  readonly group: string;
  readonly name: string;
}

interface Hold {
  readonly topic: Topic;
  readonly receive: (payload: Buffer) => void;
  /** Whether the server counts this pod among the topic's listeners. */
  subscribed: boolean;
  confirmed: Promise<void> | undefined;
}

/** A group that this pod publishes in, and its topics that turned out to have no other listener. */
interface Watch {
  readonly unheard: Set<string>;
  listening: boolean;
  /** Counts other pods' calls, so that an answer from before one of them is not believed. */
  calls: number;
  readonly since: number;
}

const POD_BYTES = 12;
/** How long a new subscription waits for the bus. Past it, stored events still come from the log. */
const CONFIRM_MS = 1000;
/** A watch starts again from nothing this often, which bounds it, and the harm of a call that was lost. */
const WATCH_MS = 10_000;

/** Redis keeps a topic as UTF-8, and hands back what that round trip leaves. */
const fullName = ({ group, name }: Topic): string => Buffer.from(`meridian:${group}:${name}`).toString();
const callsOf = (group: string): string => `meridian:${group}:calls`;
const inboxOf = (pod: string): string => `meridian:pod:${pod}`;

/**
 * Carries messages to the other pods that hold a topic: at most once, and in order from any one pod. It may lose any.
 *
 * A pod stops publishing to a topic once a publish has reached nobody else. So that this loses nothing, it listens for
 * the group's *calls* first. A pod that takes up a topic subscribes, then calls, and counts the topic as held only
 * when every pod that heard the call has answered that it is publishing again.
 */
export class Bus {
  /** Resolves when it is first known whether the bus works. */
  readonly started: Promise<void>;
  readonly #pod = randomBytes(POD_BYTES / 2).toString('hex');
  readonly #signature = Buffer.from(this.#pod);
  readonly #wire: Wire;
  /** Each REQ holds its topics again, and making their names would be a good part of its cost. */
  readonly #names = new WeakMap<Topic, string>();
  readonly #holds = new Map<string, Hold>();
  /** By the topic of the group's calls. */
  readonly #watches = new Map<string, Watch>();
  readonly #calls = new Map<string, () => void>();
  readonly #sweeper = setInterval(() => this.#endWatches(performance.now() - WATCH_MS), WATCH_MS / 2);
  #callCount = 0;

  /** `changed` hears whenever the bus starts working, or with the cause, stops. */
  constructor(openWire: OpenWire, changed: (error: Error | undefined) => void) {
    let wasUp: boolean | undefined;
    let known: () => void;
    this.started = new Promise((resolve) => {
      known = resolve;
    });
    this.#wire = openWire(inboxOf(this.#pod), {
      message: (topic, payload) => this.#receive(topic, payload),
      up: () => {
        wasUp = true;
        for (const [name, hold] of this.#holds) this.#confirm(name, hold);
        changed(undefined);
        known();
      },
      down: (error) => {
        this.#endWatches(Number.POSITIVE_INFINITY);
        for (const hold of this.#holds.values()) hold.subscribed = false;
        if (wasUp !== false) changed(error);
        wasUp = false;
        known();
      },
    });
  }

  get up(): boolean {
    return this.#wire.up;
  }

  /** Until the promise resolves, if there is one, a message that is published on another pod may not come. */
  hold(topic: Topic, receive: (payload: Buffer) => void): Promise<void> | undefined {
    const name = this.#names.get(topic) ?? fullName(topic);
    let hold = this.#holds.get(name);
    if (!hold) {
      hold = { topic, receive, subscribed: false, confirmed: undefined };
      this.#names.set(topic, name);
      this.#holds.set(name, hold);
      this.#confirm(name, hold);
    }
    return hold.confirmed;
  }

  release(topic: Topic): void {
    const name = fullName(topic);
    const hold = this.#holds.get(name);
    if (!hold) return;
    hold.subscribed = false;
    this.#holds.delete(name);
    this.#wire.unsubscribe(name);
  }

  /** The payload is not even made if no other pod holds the topic. If it is, the promise says when it has left or is lost. */
  publish(topic: Topic, payload: () => readonly Uint8Array[]): Promise<void> | undefined {
    if (!this.up) return undefined;
    const name = fullName(topic);
    const watch = this.#watch(topic.group);
    if (watch.unheard.has(name)) return undefined;
    const { listening, calls } = watch;
    const hold = this.#holds.get(name);
    const counted = hold?.subscribed;
    return this.#send(name, payload()).then((reached) => {
      const own = counted && hold.subscribed ? 1 : 0;
      if (listening && calls === watch.calls && reached === own) watch.unheard.add(name);
    });
  }

  async close(): Promise<void> {
    clearInterval(this.#sweeper);
    await this.#wire.close();
  }

  #send(name: string, parts: readonly Uint8Array[]): Promise<number | undefined> {
    return this.#wire.publish(name, Buffer.concat([this.#signature, ...parts]));
  }

  #receive(name: string, message: Buffer): void {
    const from = message.toString('latin1', 0, POD_BYTES);
    const payload = message.subarray(POD_BYTES);
    const hold = this.#holds.get(name);
    if (hold) {
      if (from !== this.#pod) hold.receive(payload);
    } else if (name === inboxOf(this.#pod)) {
      this.#calls.get(payload.toString())?.();
    } else if (/^meridian:[^:]+:calls$/.test(name)) {
      const watch = from === this.#pod ? undefined : this.#watches.get(name);
      if (watch) watch.calls++;
      watch?.unheard.clear();
      void this.#send(inboxOf(from), [payload]);
    }
  }

  #confirm(name: string, hold: Hold): void {
    if (!this.up) return;
    const id = String(this.#callCount++);
    const confirmed = new Promise<void>((resolve) => {
      let [answers, expected] = [0, Number.POSITIVE_INFINITY];
      const timer = setTimeout(() => expect(0), CONFIRM_MS);
      const expect = (count: number): void => {
        expected = Math.min(expected, count);
        if (answers < expected) return;
        clearTimeout(timer);
        this.#calls.delete(id);
        if (hold.confirmed === confirmed) hold.confirmed = undefined;
        resolve();
      };
      this.#calls.set(id, () => {
        answers++;
        expect(expected);
      });
      void this.#wire.subscribe(name).then(async (subscribed) => {
        hold.subscribed = subscribed && this.#holds.get(name) === hold;
        expect((subscribed && (await this.#send(callsOf(hold.topic.group), [Buffer.from(id)]))) || 0);
      });
    });
    hold.confirmed = confirmed;
  }

  #watch(group: string): Watch {
    const name = callsOf(group);
    const known = this.#watches.get(name);
    if (known) return known;
    const watch: Watch = { unheard: new Set(), listening: false, calls: 0, since: performance.now() };
    this.#watches.set(name, watch);
    void this.#wire.subscribe(name).then((subscribed) => {
      watch.listening = subscribed;
    });
    return watch;
  }

  #endWatches(before: number): void {
    for (const [name, watch] of this.#watches) {
      if (watch.since > before) continue;
      this.#watches.delete(name);
      this.#wire.unsubscribe(name);
    }
  }
}
