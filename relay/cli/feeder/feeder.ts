// Decides what becomes of each message.
import { hash } from 'node:crypto';
import type { IPublishPacket } from 'mqtt';
import { EXIT, Failure } from '../../../schema/failure.ts';
import type { Client } from '../../client/client.ts';
import { randomHex } from '../../client/http.ts';
import { Refused } from '../../client/refused.ts';
import { printable } from '../client/shown.ts';
import type { Work } from './broker.ts';
import type { Route } from './config.ts';
import type { EventWriter, Message } from './events.ts';
import type { Journal, Stamp } from './journal.ts';
import { Redeliveries } from './redeliveries.ts';
import { Repeats } from './repeats.ts';
import { covers } from './topics.ts';

export interface Parts {
  readonly client: Client;
  readonly journal: Journal;
  /** With channels by their ids. */
  readonly routes: readonly Route[];
  readonly events: EventWriter;
  /** Resolves once the relay has taken the frame, or it is known to be lost. */
  sendFrame(route: Route, message: Message): Promise<void>;
  /** Rejects if the key may no longer write there. */
  checkAccess(channel: string): Promise<void>;
  warn(text: string): void;
}

/** The relay's words for a kind that a channel or the community does not take. */
const KIND_REFUSED = /^blocked: (this channel does not take kind \d+|kind \d+ is not accepted here)$/;

export class Feeder {
  readonly counts = { stored: 0, streamed: 0, repeats: 0, retained: 0, unmatched: 0, refused: 0 };
  readonly redeliveries: Redeliveries;
  readonly #parts: Parts;
  readonly #repeats = new Repeats();
  /** So that a redelivery waits for the attempt that is under way. */
  readonly #attempts = new WeakMap<Stamp, Promise<void>>();
  readonly #run = randomHex(6);
  #serial = 0;

  constructor(parts: Parts) {
    this.#parts = parts;
    this.redeliveries = new Redeliveries(parts.journal);
  }

  take({ topic, payload, retain, dup, messageId: id }: IPublishPacket): Work | undefined {
    const message = { topic, payload: payload as Buffer };
    if (id) this.redeliveries.delivered();
    const levels = topic.split('/');
    const route = this.#parts.routes.find((each) => covers(each.levels, levels));
    if (!route) return this.#skip('unmatched');
    // The flag marks an old message that the broker replays at each subscription. A live one never has it.
    if (retain && route.as !== 'conflated') return this.#skip('retained');
    const needsDigest = route.as === 'events' || route.drop_repeats || route.drop_unchanged;
    const digest = needsDigest
      ? hash('sha256', Buffer.concat([Buffer.from(`${topic}\0`), message.payload]), 'base64')
      : '';
    if (id && this.redeliveries.isRetry(id, digest, dup)) return undefined;
    const isRepeat = digest !== '' && this.#repeats.isRepeat(route, topic, digest);
    if (route.as !== 'events') {
      if (isRepeat) return this.#skip('repeats');
      return { done: this.#settle(this.#parts.sendFrame(route, message), 'streamed', route.channel, message) };
    }

    const make = (): Stamp => ({
      digest,
      uid: this.#run + (this.#serial++).toString(16).padStart(10, '0'),
      received: Date.now(),
      created_at: this.#parts.client.now(),
      to: isRepeat ? undefined : { channel: route.channel, kind: route.kind },
    });
    const stamp = id ? this.redeliveries.stampOf(id, digest, make) : make();
    const done = this.#attempts.get(stamp) ?? this.#store(route, message, stamp, id);
    this.#attempts.set(stamp, done);
    return { done, confirmed: id ? (): void => this.redeliveries.confirmed(id, stamp) : undefined };
  }

  #skip(cause: keyof Feeder['counts']): Work {
    this.counts[cause]++;
    return {};
  }

  async #store({ channel, kind }: Route, message: Message, stamp: Stamp, id: number | undefined): Promise<void> {
    const { journal, events } = this.#parts;
    if (!stamp.to) return void this.counts.repeats++;
    const save = async (): Promise<void> => {
      if (!id || journal.stamps.get(id) !== stamp) return;
      journal.set(id, stamp);
      await journal.save();
    };
    const sent = events.store(message, stamp as Required<Stamp>, { channel, kind }, save);
    await this.#settle(sent, 'stored', channel, message);
  }

  /** A refusal of this one message sets it aside. Any other stops the feeder, and the broker keeps the message. */
  async #settle(sent: Promise<void>, count: 'stored' | 'streamed', channel: string, message: Message): Promise<void> {
    const { journal, checkAccess, warn } = this.#parts;
    try {
      await sent;
      this.counts[count]++;
    } catch (error) {
      if (!(error instanceof Refused && (error.prefix === 'invalid' || error.prefix === 'blocked'))) throw error;
      if (KIND_REFUSED.test(error.said))
        throw new Failure(EXIT.failed, printable(`${channel}: ${error.message} Allow that kind, or change the route.`));
      await checkAccess(channel);
      const { topic, payload } = message;
      const at = new Date().toISOString();
      await journal.setAside({ at, channel, topic, reason: error.said, base64: payload.toString('base64') });
      this.counts.refused++;
      warn(`A message was refused, and is kept in ${journal.refusedPath}. ${error.message}`);
    }
  }
}
