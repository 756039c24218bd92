// The connection to the broker. It sends no message of its own, and acknowledges each when its work is done, in order.
import { connect, type IClientOptions, type IPublishPacket, type MqttClient } from 'mqtt';
import { EXIT, Failure } from '../../../schema/failure.ts';
import type { Subscription } from './topics.ts';

/** What is being done with a message. It is acknowledged once `done` resolves. */
export interface Work {
  readonly done?: Promise<void>;
  /** The broker has read the acknowledgement, and will not send the message again. */
  confirmed?(): void;
}

export interface BrokerListener {
  connected(resumed: boolean): void;
  /** With no work, it is not acknowledged. */
  message(packet: IPublishPacket): Work | undefined;
  /** The connection is some seconds old and all is acknowledged, so the broker has nothing more to resend. */
  caughtUp(): void;
  /** After each round of `Work.confirmed`. */
  confirmed(): void;
  problem(text: string): void;
  /** The broker has said no, and trying again will not change that. */
  refused(text: string): void;
  failed(error: Error): void;
}

interface Delivery {
  readonly packet: IPublishPacket;
  readonly work: Work;
  done: boolean;
}

interface Connection {
  readonly stream: MqttClient['stream'];
  readonly began: number;
  readonly waiting: Delivery[];
  /** Acknowledged since the last ping. */
  acknowledged: Work[];
  /** What to do at the answer to each ping. A broker reads packets in order, so the answer confirms all before it. */
  readonly pings: (() => void)[];
}

/** Reading pauses at these. Mosquitto 2.0.11 overruns a Receive Maximum, and MQTT 3.1.1 has none. */
const [MOST_HELD, MOST_HELD_BYTES] = [2000, 8 * 1024 * 1024];
const CONFIRM_MS = 100;
const RESENDING_MS = 10_000;
const NEVER_EXPIRES = 0xff_ff_ff_ff;
/** CONNACK's codes, in MQTT 3.1.1 and 5, that trying again will not change. */
const REMEDIES: [codes: number[], remedy: string][] = [
  [[1, 132], 'Try "version: 3.1.1".'],
  [[2, 133], 'Check client_id.'],
  [[4, 5, 134, 135, 138], 'Check username and the password.'],
];
/** mqtt.js reads no further until a message is called back, and acknowledges it then unless it is given an error. */
const NOT_YET = new Error('acknowledged later');

export class Broker {
  readonly #client: MqttClient;
  readonly #listener: BrokerListener;
  readonly #timer = setInterval(() => this.#confirm(), CONFIRM_MS);
  #connection: Connection | undefined;
  #held = 0;
  #heldBytes = 0;
  #resume: (() => void) | undefined;
  #drained: (() => void) | undefined;

  constructor(url: string, options: IClientOptions, listener: BrokerListener) {
    this.#listener = listener;
    this.#client = connect(url, {
      ...options,
      clean: false,
      resubscribe: false,
      reconnectOnConnackError: true,
      keepalive: 30,
      properties: { sessionExpiryInterval: NEVER_EXPIRES, receiveMaximum: MOST_HELD / 2 },
      // Its debugging output would show the password.
      log: () => undefined,
    });
    this.#client.handleMessage = (packet, callback): void => this.#take(packet, () => callback(NOT_YET));
    this.#client
      .on('connect', ({ sessionPresent }) => {
        const { stream } = this.#client;
        if ('setNoDelay' in stream && typeof stream.setNoDelay === 'function') stream.setNoDelay();
        this.#connection = { stream, began: performance.now(), waiting: [], acknowledged: [], pings: [] };
        listener.connected(sessionPresent);
      })
      .on('close', () => {
        if (this.#connection && !this.#drained) listener.problem('The connection was lost.');
        this.#connection = undefined;
      })
      .on('packetsend', ({ cmd }) => cmd === 'pingreq' && this.#pinged())
      .on('packetreceive', ({ cmd }) => cmd === 'pingresp' && this.#connection?.pings.shift()?.())
      .on('error', (error) => {
        const { code } = error as { code?: number };
        const [, remedy] = REMEDIES.find(([codes]) => codes.includes(code ?? 0)) ?? [];
        if (remedy) listener.refused(`${error.message}. ${remedy}`);
        else listener.problem(`${error.message || code}.`);
      });
  }

  /** Resolves to false if the connection ends first. The broker's session keeps `stale` filters until told otherwise. */
  async subscribe(wanted: readonly Subscription[], stale: string[]): Promise<boolean> {
    const subscribing = wanted.map(async ({ levels, qos }) => {
      const filter = levels.join('/');
      const [granted] = await this.#client.subscribeAsync(filter, { qos }).catch((error) => {
        if (error.packet?.cmd !== 'suback') throw error;
        throw new Failure(EXIT.config, `The broker refuses a subscription to ${filter}. ${error.message}.`);
      });
      if (granted.qos < qos)
        throw new Failure(EXIT.config, `The broker gives ${filter} only at QoS 0. Set "qos: 0" to accept its losses.`);
    });
    try {
      await Promise.all([...subscribing, stale.length > 0 && this.#client.unsubscribeAsync(stale)]);
      return true;
    } catch (error) {
      if (error instanceof Failure) throw error;
      return false;
    }
  }

  /** Takes no more messages, and resolves when those under way are done and confirmed. */
  drain(): Promise<void> {
    return new Promise((resolve) => {
      this.#drained = resolve;
    });
  }

  close(): void {
    clearInterval(this.#timer);
    this.#connection = undefined;
    this.#client.end(true);
  }

  #take(packet: IPublishPacket, next: () => void): void {
    const connection = this.#connection;
    const work = connection && !this.#drained && this.#listener.message(packet);
    if (work) {
      const delivery = { packet, work, done: false };
      connection.waiting.push(delivery);
      this.#held++;
      this.#heldBytes += packet.payload.length;
      const finish = (): void => {
        delivery.done = true;
        if (connection.waiting[0] === delivery) setImmediate(() => this.#acknowledge(connection));
      };
      Promise.resolve(work.done).then(finish, this.#listener.failed);
    }
    this.#resume = next;
    this.#readOn();
  }

  #readOn(): void {
    const resume = this.#resume;
    if (this.#held >= MOST_HELD || this.#heldBytes >= MOST_HELD_BYTES) return;
    this.#resume = undefined;
    resume?.();
  }

  #acknowledge(connection: Connection): void {
    const { waiting, stream, acknowledged } = connection;
    const unfinished = waiting.findIndex(({ done }) => !done);
    const pubacks: number[] = [];
    for (const { packet, work } of waiting.splice(0, unfinished < 0 ? waiting.length : unfinished)) {
      this.#held--;
      this.#heldBytes -= packet.payload.length;
      if (packet.messageId) pubacks.push(0x40, 2, packet.messageId >> 8, packet.messageId & 0xff);
      if (work.confirmed) acknowledged.push(work);
    }
    // On a later connection the same id may be another message's.
    if (connection === this.#connection && stream.writable && pubacks.length > 0) stream.write(Buffer.from(pubacks));
    this.#readOn();
  }

  #confirm(): void {
    const { acknowledged = [], pings = [] } = this.#connection ?? {};
    if (pings.length > 0) return;
    if (acknowledged.length > 0) this.#client.sendPing();
    else if (this.#held === 0) this.#drained?.();
  }

  #pinged(): void {
    const connection = this.#connection;
    if (!connection) return;
    const acknowledged = connection.acknowledged.splice(0);
    const idle = connection.waiting.length === 0 && performance.now() - connection.began > RESENDING_MS;
    connection.pings.push(() => {
      for (const work of acknowledged) work.confirmed?.();
      if (idle && connection.waiting.length === 0 && !this.#drained) this.#listener.caughtUp();
      this.#listener.confirmed();
    });
  }
}
