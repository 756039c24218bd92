import { once } from 'node:events';
import { type ClientRequest, type IncomingMessage, type RequestOptions, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import WebSocket from 'ws';
import { nip98 } from '../../relay/test/support/http.ts';
import type { Key } from '../../relay/test/support/keys.ts';
import { Kind } from '../../schema/kinds.ts';
import { times } from '../load/venue.ts';

/** A refused client tries again this soon. */
const RETRY_MS = 50;

export interface Target {
  readonly port: number;
  readonly host: string;
  /** The clients are spread over this many loopback addresses. */
  readonly addresses: number;
  readonly seconds: number;
}

interface Call extends Pick<RequestOptions, 'method' | 'headers'> {
  readonly body?: string | Buffer;
  readonly as?: Key;
}

/** The clients of one load. They read as little of the answers as they can, and count what they are told. */
export class Noise {
  readonly target: Target;
  readonly outcomes = new Map<string, number>();
  readonly #endsAt: number;

  constructor(target: Target) {
    this.target = target;
    this.#endsAt = performance.now() + target.seconds * 1000;
  }

  get playing(): boolean {
    return performance.now() < this.#endsAt;
  }

  note(outcome: string): void {
    const general = outcome.replace(/(?<!^HTTP |^close )\b\d+/g, 'N').slice(0, 110);
    this.outcomes.set(general, (this.outcomes.get(general) ?? 0) + 1);
  }

  /** Runs some clients until the load ends. One that fails or finishes starts again. */
  clients(count: number, work: (index: number) => Promise<unknown>): Promise<unknown> {
    const run = async (index: number): Promise<void> => {
      while (this.playing) {
        await work(index).catch(({ message }: Error) => {
          this.note(message);
          return sleep(10 * RETRY_MS);
        });
      }
    };
    return Promise.all(times(count, run));
  }

  /** The same, each with a socket on which it repeats a step. */
  sockets(count: number, step: (socket: NoisySocket, index: number) => Promise<unknown>, as?: Key): Promise<unknown> {
    return this.clients(count, async (index) => {
      const socket = await this.connect(index, as);
      while (this.playing) await step(socket, index);
    });
  }

  /** Keeps whatever is open, to the end. */
  hold(): Promise<void> {
    return sleep(Math.max(0, this.#endsAt - performance.now()));
  }

  async connect(index: number, as?: Key, path = '/'): Promise<NoisySocket> {
    const { port, host } = this.target;
    const options = { headers: { host }, localAddress: this.addressOf(index), skipUTF8Validation: true };
    const socket = new WebSocket(`ws://127.0.0.1:${port}${path}`, {
      perMessageDeflate: false,
      ...options,
      generateMask: (mask) => mask.fill(0),
    });
    const [greeting] = await once(socket, 'message');
    const said = JSON.parse(greeting);
    const noisy = new NoisySocket(this, socket, said.challenge ?? said[1]);
    if (as) await noisy.ask(['AUTH', noisy.proof(as)]);
    return noisy;
  }

  /** Begins a call, and leaves its body to the caller. */
  begin(index: number, path: string, { method = 'POST', headers, body, as }: Call): ClientRequest {
    const { port, host } = this.target;
    const token = as && { authorization: nip98(as, `http://${host}${path}`, method, body) };
    const where = { host: '127.0.0.1', port, path, localAddress: this.addressOf(index), agent: false };
    return request({ ...where, method, headers: { host, ...token, ...headers } }).on('error', () => {});
  }

  /** The answer to a call, with its body unread. */
  async open(index: number, path: string, call: Call): Promise<IncomingMessage> {
    const [response] = (await once(this.begin(index, path, call).end(call.body), 'response')) as [IncomingMessage];
    this.note(`HTTP ${response.statusCode}`);
    if ((response.statusCode ?? 0) >= 400) await sleep(RETRY_MS);
    return response.on('error', () => {});
  }

  async call(index: number, path: string, call: Call): Promise<void> {
    const response = await this.open(index, path, call);
    if (!response.closed) await once(response.resume(), 'close');
  }

  /** Makes a call and never reads its answer. A refused one is made again. */
  async abandon(index: number, path: string, call: Call): Promise<void> {
    const response = await this.open(index, path, call);
    if (response.statusCode === 200) await this.hold();
    response.destroy();
  }

  /** The quiet clients keep 127.0.0.1 to themselves. */
  addressOf(index: number): string {
    return `127.0.1.${1 + (index % this.target.addresses)}`;
  }
}

export class NoisySocket {
  readonly socket: WebSocket;
  readonly #noise: Noise;
  readonly #challenge: string;
  #waiter: { resolve(served: boolean): void; reject(error: Error): void } | undefined;

  constructor(noise: Noise, socket: WebSocket, challenge: string) {
    this.#noise = noise;
    this.socket = socket;
    this.#challenge = challenge;
    socket.on('error', () => {}).on('message', (data: Buffer, binary) => binary || this.#read(data));
    socket.on('close', (code, reason) => {
      if (code !== 1006) noise.note(`close ${code} ${reason}`);
      this.#waiter?.reject(new Error('cut off'));
    });
  }

  proof(key: Key): object {
    const tags = [
      ['relay', `ws://${this.#noise.target.host}`],
      ['challenge', this.#challenge],
    ];
    return key.sign({ kind: Kind.clientAuth, tags, content: '' });
  }

  /** Sends a message, and resolves once the system has taken it. */
  send(message: object | string, options: { fin?: boolean } = {}): Promise<void> {
    const data = typeof message === 'string' || Buffer.isBuffer(message) ? message : JSON.stringify(message);
    return new Promise((resolve, reject) =>
      this.socket.send(data, options, (error) => (error ? reject(new Error('cut off')) : setImmediate(resolve))),
    );
  }

  /** Sends a message, waits for the next answer that is no event, and says whether that was not a refusal. */
  async ask(message: object | string): Promise<boolean> {
    const answer = new Promise<boolean>((resolve, reject) => {
      this.#waiter = { resolve, reject };
    });
    const [served] = await Promise.all([answer, this.send(message)]);
    if (!served) await sleep(RETRY_MS);
    return served;
  }

  /** Asks until it is served. */
  async insist(message: object | string): Promise<void> {
    while (this.#noise.playing && !(await this.ask(message)));
  }

  #read(data: Buffer): void {
    if (data.toString('latin1', 0, 8) === '["EVENT"') return;
    const answer = JSON.parse(data.toString());
    const verb = answer[0] ?? answer.type;
    const refused = ['CLOSED', 'NOTICE', 'NEG-ERR', 'error', 'closed'].includes(verb) || answer[2] === false;
    this.#noise.note(refused ? (answer.message ?? answer.at(-1)) : verb);
    this.#waiter?.resolve(!refused);
    this.#waiter = undefined;
  }
}
