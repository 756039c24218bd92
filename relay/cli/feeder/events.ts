// Makes a message into a stored event, once.
import { isUtf8 } from 'node:buffer';
import type { EventTemplate, NostrEvent } from '../../../schema/event.ts';
import { createBatchSigner } from '../../../subsystems/verify/index.ts';
import type { Client } from '../../client/client.ts';
import { Refused } from '../../client/refused.ts';
import { type RetryOptions, retrying, sleep } from '../../client/retry.ts';
import { batched } from './batched.ts';
import type { Stamp } from './journal.ts';

export interface Message {
  readonly topic: string;
  readonly payload: Buffer;
}

type Destination = NonNullable<Stamp['to']>;

/** The id, the key, the signature and the message's brackets. */
const SIGNED_BYTES = 320;
/** A copy that was sent just in time may still be on its way into the database, through another pod. */
const SETTLE_MS = 1000;
/** In one request, so that it also fits a community whose messages must be short. */
const MOST_IDS = 100;

function templateOf({ topic, payload }: Message, { uid, received, created_at, to }: Required<Stamp>): EventTemplate {
  const isText = isUtf8(payload);
  const tags = [
    ['h', to.channel],
    ['t', topic],
    ['received', String(received)],
    ['uid', uid],
    ...(isText ? [] : [['encoding', 'base64']]),
  ];
  return { kind: to.kind, created_at, tags, content: payload.toString(isText ? 'utf8' : 'base64') };
}

export class EventWriter {
  readonly #client: Client;
  readonly #retry: RetryOptions;
  readonly #sign: (template: EventTemplate) => Promise<NostrEvent>;
  readonly #isStored: (id: string) => Promise<boolean>;

  /** Without the secret key, the client's signer signs each event. */
  constructor(client: Client, secretKey: Uint8Array | undefined, retry: RetryOptions) {
    this.#client = client;
    this.#retry = retry;
    const signAll = secretKey && createBatchSigner(secretKey);
    this.#sign = signAll ? batched(signAll) : (template) => client.sign(template);
    this.#isStored = batched(
      async (ids) => {
        // The clock may be what was wrong, so it is set again.
        const { limitation } = await retrying(() => client.info(true), retry);
        const [found, unasked] = [new Set<string>(), [...ids]];
        while (unasked.length > 0) {
          const filter = { ids: unasked.splice(0, Math.min(MOST_IDS, limitation.max_filter_values)) };
          for (const { id } of await retrying(() => client.queryAll(filter), retry)) found.add(id);
        }
        return ids.map((id) => found.has(id));
      },
      () => sleep(SETTLE_MS, client.signal),
    );
  }

  /**
   * Resolves when the relay has the event. `to` is where its route leads now, which an edit of the file may have changed
   * since it was stamped. `save` makes the stamp last, and nothing is sent before it has.
   */
  async store(message: Message, stamp: Required<Stamp>, to: Destination, save: () => Promise<void>): Promise<void> {
    const { limitation } = await retrying(() => this.#client.info(), this.#retry);
    const tooLong = (): Refused => new Refused(`invalid: an event may be ${limitation.max_message_length} bytes long`);
    // The relay would end the connection over it, and say nothing of the event.
    if (message.payload.length > limitation.max_message_length) throw tooLong();
    for (;;) {
      const template = templateOf(message, stamp);
      if (Buffer.byteLength(JSON.stringify(template)) + SIGNED_BYTES > limitation.max_message_length) throw tooLong();
      const [event] = await Promise.all([this.#sign(template), save()]);
      try {
        if (stamp.to.channel === to.channel && stamp.to.kind === to.kind)
          return void (await retrying(() => this.#client.send(event), this.#retry));
      } catch (error) {
        // The relay looks at the date first, so it also refuses an old event that it has.
        if (!(error instanceof Refused && error.said.startsWith('invalid: created_at'))) throw error;
      }
      if (await this.#isStored(event.id)) return;
      [stamp.created_at, stamp.to] = [this.#client.now(), to];
    }
  }
}
