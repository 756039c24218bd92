import { randomUUID } from 'node:crypto';
import { nowSeconds, type Tag } from '../../schema/event.ts';
import type { Client } from '../load/client.ts';
import { Connections } from '../load/connections.ts';
import { encodeMessage } from '../load/frames.ts';
import { createSigner, throwawayKey } from '../load/signer.ts';
import type { OwnRelay } from '../relays/meridian.ts';

const IN_FLIGHT = 16;

/** One member of a fresh relay's open community, who makes channels and workflows and writes in them. */
export class Stage {
  readonly connections: Connections;
  /** How many events of each kind the relay has signed in the channels, and when it last did. */
  readonly heard = new Map<number, number>();
  heardAt = 0;
  readonly #key = throwawayKey('workflows');
  readonly #sign = createSigner(randomUUID());
  #clients: Client[] = [];
  #serial = 0;

  constructor(relay: OwnRelay) {
    this.connections = new Connections(relay.urls);
  }

  async open(relay: OwnRelay): Promise<void> {
    await relay.command('grant', 'add', this.#key.pubkey, '--role', 'member', '--host', 'localhost');
    const [listener, ...clients] = await this.connections.open(65);
    this.#clients = clients;
    listener.onEvent = (bytes, start, end) => {
      const { kind } = JSON.parse(bytes.toString('utf8', start, end))[2];
      this.heard.set(kind, this.count(kind) + 1);
      if (kind === 9) this.heardAt = performance.now();
    };
    await this.connections.subscribe([listener], () => ({ kinds: [9, 46_005], '#p': [this.#key.pubkey] }));
  }

  count(kind: number): number {
    return this.heard.get(kind) ?? 0;
  }

  frame(channel: string, content: string, kind = 9, more: Tag[] = []): Buffer {
    const tags = [['h', channel], ['nonce', String(this.#serial++)], ...more];
    return encodeMessage('EVENT', this.#sign(this.#key, { kind, created_at: nowSeconds(), tags, content }));
  }

  /** Sends frames over all connections, and resolves to when the last was accepted. */
  async publish(frames: readonly Buffer[]): Promise<number> {
    let [sent, accepted, ended] = [0, 0, 0];
    for (const client of this.#clients) {
      let room = IN_FLIGHT;
      client.onAccepted = () => {
        room++;
        if (++accepted === frames.length) ended = performance.now();
      };
      client.onRead = () => {
        const next = frames.slice(sent, sent + room);
        sent += next.length;
        room -= next.length;
        if (next.length > 0) client.send(Buffer.concat(next));
      };
      client.onRead();
    }
    await this.connections.until('OK', () => ended > 0);
    return ended;
  }

  /** A channel with one replying workflow for each filter. */
  async channel(id: string, filters: readonly string[]): Promise<void> {
    const steps = [{ id: 'reply', action: 'send_message', text: 'Got {{trigger.text}}', reply_in_thread: true }];
    const source = (filter: string): string =>
      JSON.stringify({ name: filter, trigger: { on: 'message_posted', filter }, steps });
    await this.publish([this.frame(id, '', 9007)]);
    if (filters.length > 0)
      await this.publish(filters.map((filter) => this.frame(id, source(filter), 30_620, [['d', randomUUID()]])));
  }

  /** Sets off runs, and resolves to the milliseconds until the last reply and until the last run's history. */
  async trigger(channel: string, count: number): Promise<{ replied: number; ended: number }> {
    const frames = Array.from({ length: count }, () => this.frame(channel, '!ping'));
    const [replies, endings] = [this.count(9) + count, this.count(46_005) + count];
    const began = performance.now();
    await this.publish(frames);
    await this.connections.until('runs', () => this.count(9) >= replies && this.count(46_005) >= endings);
    if (this.count(9) > replies) throw new Error('a trigger was answered twice');
    return { replied: this.heardAt - began, ended: performance.now() - began };
  }
}
