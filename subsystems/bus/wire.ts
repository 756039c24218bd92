import { Redis } from 'ioredis';

const BEAT_MS = 500;
/** A connection that has carried none of this many heartbeats is half open or frozen, and is replaced. */
const MISSED_BEATS = 4;
/** A bus that has not taken this much is stuck. What is dropped instead, pods find in the log. */
const MOST_UNSENT_BYTES = 32 * 1024 * 1024;
/** About what a publish holds besides its payload, until it is answered. */
const PUBLISH_OVERHEAD_BYTES = 1024;
const MOST_TOPICS_A_COMMAND = 1000;

interface Change {
  readonly command: 'subscribe' | 'unsubscribe';
  readonly topics: Set<string>;
  readonly confirmed: Promise<boolean>;
  settle(confirmed: boolean): void;
}

export interface WireEvents {
  message(topic: string, payload: Buffer): void;
  /** It is subscribed to nothing but its own topic. */
  up(): void;
  down(error: Error): void;
}

/** A pod's way to a server that passes messages on. A pod that holds a topic hears its own messages too. */
export interface Wire {
  readonly up: boolean;
  /** Resolves to how many connections it reached, or to nothing if that is not known. */
  publish(topic: string, payload: Buffer): Promise<number | undefined>;
  /** Resolves to whether the server confirmed it. */
  subscribe(topic: string): Promise<boolean>;
  unsubscribe(topic: string): void;
  close(): Promise<void>;
}

export type OpenWire = (ownTopic: string, events: WireEvents) => Wire;

/**
 * Two Redis connections, one to publish and one to listen, that are either known to work or down. Nothing is queued
 * or sent again across a reconnect, and no subscription is trusted that this side has not seen confirmed.
 */
export class RedisConnections implements Wire {
  up = false;
  readonly #publisher: Redis;
  readonly #subscriber: Redis;
  readonly #ownTopic: string;
  readonly #events: WireEvents;
  readonly #timer = setInterval(() => this.#beat(), BEAT_MS);
  readonly #changes: Change[] = [];
  #missed = 0;
  #unsent = 0;

  constructor(url: string, ownTopic: string, events: WireEvents) {
    this.#ownTopic = ownTopic;
    this.#events = events;
    const connect = (): Redis =>
      new Redis(url, {
        protocol: 2,
        enableOfflineQueue: false,
        autoResubscribe: false,
        autoResendUnfulfilledCommands: false,
        maxRetriesPerRequest: 0,
        connectTimeout: BEAT_MS * MISSED_BEATS,
        disconnectTimeout: 0,
        retryStrategy: () => 100 + Math.random() * 200,
      })
        .on('error', (error: Error) => this.#fail(error))
        .on('close', () => this.#fail(new Error('the connection closed')))
        .on('ready', () => this.#beat());
    this.#publisher = connect();
    this.#subscriber = connect().on('messageBuffer', (topic: Buffer, payload: Buffer) => {
      if (payload.length > 0) events.message(topic.toString(), payload);
      else this.#heard();
    });
  }

  async publish(topic: string, payload: Buffer): Promise<number | undefined> {
    if (!this.up || this.#unsent > MOST_UNSENT_BYTES) return undefined;
    const bytes = payload.length + PUBLISH_OVERHEAD_BYTES;
    this.#unsent += bytes;
    const reached = await this.#publisher.publish(topic, payload).catch(() => undefined);
    this.#unsent -= bytes;
    return reached;
  }

  subscribe(topic: string): Promise<boolean> {
    return this.up ? this.#change('subscribe', topic) : Promise.resolve(false);
  }

  unsubscribe(topic: string): void {
    void this.#change('unsubscribe', topic);
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    const flushed = this.up ? this.#publisher.ping().catch(() => undefined) : undefined;
    this.up = false;
    await Promise.race([flushed, new Promise((resolve) => setTimeout(resolve, BEAT_MS).unref())]);
    for (const connection of [this.#publisher, this.#subscriber]) connection.removeAllListeners('close').disconnect();
  }

  /** Dragonfly copies its map of topics for each command that adds or removes one, so a turn's changes share commands. */
  #change(command: Change['command'], topic: string): Promise<boolean> {
    if (this.#changes.length === 0) setImmediate(() => this.#sendChanges());
    // Only changes to one topic must keep their order.
    const last = this.#changes.findLast((change) => change.command === command || change.topics.has(topic));
    if (last?.command === command && last.topics.size < MOST_TOPICS_A_COMMAND) {
      last.topics.add(topic);
      return last.confirmed;
    }
    let settle: Change['settle'] = () => {};
    const confirmed = new Promise<boolean>((resolve) => {
      settle = resolve;
    });
    this.#changes.push({ command, topics: new Set([topic]), confirmed, settle });
    return confirmed;
  }

  #sendChanges(): void {
    for (const { command, topics, settle } of this.#changes.splice(0)) {
      this.#subscriber[command](...topics).then(
        () => settle(true),
        () => settle(false),
      );
    }
  }

  /** An empty message to its own topic, all the way round, is the only proof that the bus works. */
  #beat(): void {
    if (++this.#missed > MISSED_BEATS) {
      this.#missed = 0;
      this.#fail(new Error('its heartbeats do not come back'));
      for (const connection of [this.#publisher, this.#subscriber]) {
        if (connection.status !== 'reconnecting') connection.stream?.destroy();
      }
      return;
    }
    const listening = this.up ? Promise.resolve() : this.#subscriber.subscribe(this.#ownTopic);
    listening.then(() => this.#publisher.publish(this.#ownTopic, '')).catch(() => undefined);
  }

  #heard(): void {
    this.#missed = 0;
    if (this.up || this.#publisher.status !== 'ready') return;
    this.up = true;
    this.#events.up();
  }

  #fail(error: Error): void {
    this.up = false;
    this.#events.down(error);
  }
}
