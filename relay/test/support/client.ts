import { once } from 'node:events';
import WebSocket from 'ws';
import type { NostrEvent } from '../../../schema/event.ts';
import type { Key } from './keys.ts';

// biome-ignore lint/suspicious/noExplicitAny: tests index freely into what the relay sent
export type Frame = any[];

export interface ConnectOptions extends WebSocket.ClientOptions {
  host?: string;
  /** By default it asks for EOSE's hints. */
  path?: string;
}

const PATIENCE_MS = 15_000;

/** A plain Nostr client on a real socket. It always dials loopback, and names the community in the Host header. */
export class Client {
  /** Frames that no call has taken yet, in order of arrival. */
  readonly frames: Frame[] = [];
  readonly socket: WebSocket;
  readonly host: string;
  readonly closed: Promise<{ code: number; reason: string }>;
  challenge = '';
  #wakers = new Set<() => void>();
  #requests = 0;

  private constructor(port: number, { host = 'localhost', path = '/?hints=1', ...options }: ConnectOptions) {
    this.host = host;
    this.socket = new WebSocket(`ws://127.0.0.1:${port}${path}`, {
      perMessageDeflate: false,
      ...options,
      headers: { host, ...options.headers },
    });
    const wake = () => {
      for (const waker of this.#wakers) waker();
    };
    this.socket.on('message', (data) => {
      this.frames.push(JSON.parse(data.toString()));
      wake();
    });
    this.socket.on('error', () => {}).on('close', wake);
    this.closed = new Promise((resolve) =>
      this.socket.on('close', (code, reason) => resolve({ code, reason: reason.toString() })),
    );
  }

  /** Rejects with the HTTP status in its message if the upgrade is refused. */
  static async connect(port: number, options: ConnectOptions = {}): Promise<Client> {
    const client = new Client(port, options);
    await once(client.socket, 'open');
    client.challenge = (await client.take((frame) => frame[0] === 'AUTH'))[1];
    return client;
  }

  send(...message: unknown[]): void {
    this.socket.send(JSON.stringify(message));
  }

  /** Removes and returns the first frame that passes the test, waiting for it if need be. */
  take(test: (frame: Frame) => boolean): Promise<Frame> {
    return this.#when(() => {
      const at = this.frames.findIndex(test);
      return at < 0 ? undefined : this.frames.splice(at, 1)[0];
    });
  }

  async ok(id: string): Promise<{ ok: boolean; message: string }> {
    const [, , ok, message] = await this.take((frame) => frame[0] === 'OK' && frame[1] === id);
    return { ok, message };
  }

  publish(event: NostrEvent) {
    this.send('EVENT', event);
    return this.ok(event.id);
  }

  authEvent(key: Key, relay = `ws://${this.host}`): NostrEvent {
    const tags = [
      ['relay', relay],
      ['challenge', this.challenge],
    ];
    return key.sign({ kind: 22242, tags, content: '' });
  }

  auth(key: Key, relay?: string) {
    const event = this.authEvent(key, relay);
    this.send('AUTH', event);
    return this.ok(event.id);
  }

  /** Opens a subscription and returns its history, with EOSE's hint or the reason of CLOSED. */
  subscribe(id: string, ...filters: unknown[]): Promise<{ events: NostrEvent[]; hint?: string; closed?: string }> {
    this.send('REQ', id, ...filters);
    return this.#when(() => {
      const at = this.frames.findIndex(([verb, sub]) => sub === id && (verb === 'EOSE' || verb === 'CLOSED'));
      if (at < 0) return undefined;
      const [[verb, , detail]] = this.frames.splice(at, 1);
      const events = this.events(id, at);
      return verb === 'EOSE' ? { events, hint: detail?.[0] } : { events, closed: detail };
    });
  }

  /** The stored matches. Rejects with the reason if the relay answers CLOSED. */
  async query(...filters: unknown[]): Promise<NostrEvent[]> {
    const id = `query-${this.#requests++}`;
    const { events, closed } = await this.subscribe(id, ...filters);
    if (closed) throw new Error(closed);
    this.send('CLOSE', id);
    return events;
  }

  /** Rejects with the reason if the relay answers CLOSED. */
  async count(...filters: unknown[]): Promise<number> {
    const id = `count-${this.#requests++}`;
    this.send('COUNT', id, ...filters);
    const [verb, , result] = await this.take((frame) => frame[1] === id);
    if (verb === 'CLOSED') throw new Error(result);
    return result.count;
  }

  /** The subscription's next event. */
  async next(id: string): Promise<NostrEvent> {
    return (await this.take(([verb, sub]) => verb === 'EVENT' && sub === id))[2];
  }

  /** Removes and returns the events that the subscription has received so far. */
  events(id: string, before = this.frames.length): NostrEvent[] {
    const earlier = this.frames.splice(0, before);
    const mine = ([verb, sub]: Frame) => verb === 'EVENT' && sub === id;
    this.frames.unshift(...earlier.filter((frame) => !mine(frame)));
    return earlier.filter(mine).map((frame) => frame[2]);
  }

  /** A round trip: whatever this pod had for the client before the call has arrived after it. */
  async settle(): Promise<void> {
    const id = `settle-${this.#requests++}`;
    this.send('REQ', id);
    await this.take((frame) => frame[1] === id);
  }

  async close(): Promise<void> {
    this.socket.terminate();
    await this.closed;
  }

  #when<T>(look: () => T | undefined): Promise<T> {
    const error = new Error();
    return new Promise((resolve, reject) => {
      const end = () => {
        clearTimeout(timer);
        this.#wakers.delete(waker);
      };
      const fail = (cause: string) => {
        end();
        error.message = `${cause}; untaken frames: ${JSON.stringify(this.frames.slice(-5)).slice(0, 1000)}`;
        reject(error);
      };
      const waker = () => {
        const found = look();
        if (found !== undefined) {
          end();
          resolve(found);
        } else if (this.socket.readyState === WebSocket.CLOSED) fail('The connection closed');
      };
      const timer = setTimeout(fail, PATIENCE_MS, 'The relay did not answer');
      this.#wakers.add(waker);
      waker();
    });
  }
}
