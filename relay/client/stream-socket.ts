import { WebSocket } from '#websocket';
import {
  DELIVERY_HEADER_BYTES,
  MOST_STREAMS_A_SOCKET,
  readBatchHeader,
  type StreamNotice,
  type StreamRequest,
} from '../../schema/streams.ts';
import { type Client, SILENCE_MS } from './client.ts';
import { asError, Refused, UNREACHABLE } from './refused.ts';
import { backoffMs } from './retry.ts';
import { readNotice } from './stream-notices.ts';

type Opening<Request = StreamRequest> = Request extends { channel: string } ? Omit<Request, 'id'> : never;

/** A reader or a writer, as its socket sees it. */
export interface StreamUser {
  readonly request: Opening;
  /** The relay has admitted it, as it does again on each connection. */
  opened(notice: Extract<StreamNotice, { type: 'reading' | 'writing' }>): void;
  /** It is not open for now, and will be asked for again. */
  interrupted(cause: Error): void;
  /** It was refused for good, or its client was closed. */
  ended(cause: Error): void;
  batch?(batch: Uint8Array, count: number): void;
  lost?(frames: number): void;
}

interface Entry {
  readonly user: StreamUser;
  /** The relay's number for the stream that it reads. */
  number?: number;
  failures: number;
  retry?: ReturnType<typeof setTimeout>;
}

const socketsOf = new WeakMap<AbortSignal, Set<StreamSocket>>();

/** A client's connection to `/streams`. It opens with its first stream, comes back by itself, and closes with its last. */
export class StreamSocket {
  readonly #client: Client;
  readonly #session: AbortSignal;
  readonly #entries = new Map<number, Entry>();
  readonly #readers = new Map<number, StreamUser>();
  readonly #pings = new Map<number, () => void>();
  readonly #abort = (): void => this.#end(asError(this.#session.reason));
  #socket: WebSocket | undefined;
  #ready = false;
  #serial = 0;
  #failures = 0;
  /** While connected it watches for silence, and otherwise it reconnects. */
  #timer: ReturnType<typeof setTimeout> | undefined;
  #heard = false;

  private constructor(client: Client) {
    this.#client = client;
    this.#session = client.session;
    this.#session.addEventListener('abort', this.#abort);
    this.#connect();
  }

  /** Streams share a socket, unless it is full or already reads that stream. */
  static for(client: Client, request: Opening): StreamSocket {
    client.requireSigner();
    client.session.throwIfAborted();
    const sockets = socketsOf.get(client.session) ?? new Set();
    const socket = [...sockets].find((each) => each.#takes(request)) ?? new StreamSocket(client);
    socketsOf.set(client.session, sockets.add(socket));
    return socket;
  }

  /** Bytes that the network has not taken yet. */
  get unsent(): number {
    return this.#socket?.bufferedAmount ?? 0;
  }

  /** Returns the user's id. */
  add(user: StreamUser): number {
    const id = this.#nextId();
    this.#entries.set(id, { user, failures: 0 });
    this.#ask(id);
    return id;
  }

  remove(id: number): void {
    const entry = this.#entries.get(id);
    if (!entry) return;
    this.#forget(entry);
    this.#entries.delete(id);
    this.#say({ type: 'close', id });
    if (this.#entries.size > 0) return;
    this.#disconnect();
    this.#session.removeEventListener('abort', this.#abort);
    socketsOf.get(this.#session)?.delete(this);
  }

  send(batch: Uint8Array): void {
    this.#socket?.send(batch);
  }

  /** Calls back once the relay has dealt with all that was sent before, unless the connection is lost first. */
  ping(answered: () => void): void {
    const id = this.#nextId();
    this.#pings.set(id, answered);
    this.#say({ type: 'ping', id });
  }

  #nextId(): number {
    do this.#serial = (this.#serial + 1) >>> 0;
    while (this.#entries.has(this.#serial));
    return this.#serial;
  }

  #takes({ type, channel, name }: Opening): boolean {
    const twin = ({ user: { request } }: Entry): boolean =>
      request.type === 'read' && request.channel === channel && request.name === name;
    return this.#entries.size < MOST_STREAMS_A_SOCKET && !(type === 'read' && [...this.#entries.values()].some(twin));
  }

  #say(request: StreamRequest): void {
    if (this.#ready) this.#socket?.send(JSON.stringify(request));
  }

  #ask(id: number): void {
    const entry = this.#entries.get(id);
    if (entry) this.#say({ ...entry.user.request, id });
  }

  #forget(entry: Entry): void {
    clearTimeout(entry.retry);
    if (entry.number !== undefined) this.#readers.delete(entry.number);
    entry.number = undefined;
  }

  #connect(): void {
    const socket = new WebSocket(`${this.#client.address}/streams`);
    this.#socket = socket;
    socket.binaryType = 'arraybuffer';
    socket.onmessage = ({ data }): void => {
      this.#heard = true;
      if (typeof data === 'string') this.#receive(readNotice(data));
      else this.#deliver(new Uint8Array(data as ArrayBuffer));
    };
    socket.onerror = (): void => undefined;
    socket.onclose = (): void => this.#lost(UNREACHABLE);
    this.#watch(true);
  }

  #disconnect(): void {
    clearTimeout(this.#timer);
    this.#ready = false;
    this.#pings.clear();
    if (this.#socket) Object.assign(this.#socket, { onmessage: null, onclose: null }).close();
    this.#socket = undefined;
  }

  #lost(cause: Error, leastMs = 0): void {
    this.#disconnect();
    this.#timer = setTimeout(() => this.#connect(), leastMs + backoffMs(this.#failures++));
    for (const entry of this.#entries.values()) {
      this.#forget(entry);
      entry.user.interrupted(cause);
    }
  }

  #end(cause: Error): void {
    for (const [id, { user }] of [...this.#entries]) {
      this.remove(id);
      user.ended(cause);
    }
  }

  /** A network can drop a connection without telling either end, and a page cannot send WebSocket pings. */
  #watch(asked: boolean): void {
    this.#heard = false;
    this.#timer = setTimeout(() => {
      if (asked && !this.#heard) return this.#lost(UNREACHABLE);
      const asking = !this.#heard;
      if (asking) this.ping(() => undefined);
      this.#watch(asking);
    }, SILENCE_MS);
  }

  async #authenticate(challenge: string): Promise<void> {
    const socket = this.#socket;
    try {
      const event = await this.#client.signAuth(challenge, this.#failures > 0);
      if (this.#socket === socket) socket?.send(JSON.stringify({ type: 'auth', event }));
    } catch (error) {
      if (this.#socket === socket) this.#end(asError(error));
    }
  }

  #deliver(batch: Uint8Array): void {
    const header = readBatchHeader(batch, DELIVERY_HEADER_BYTES);
    if (header) this.#readers.get(header.stream)?.batch?.(batch, header.count);
  }

  #receive(notice: StreamNotice | undefined): void {
    if (!notice) return;
    if (notice.type === 'challenge') void this.#authenticate(notice.challenge);
    else if (notice.type === 'error') this.#refused(new Refused(notice.message));
    else if (notice.type === 'ready') {
      [this.#ready, this.#failures] = [true, 0];
      for (const id of this.#entries.keys()) this.#ask(id);
    } else if (notice.type === 'pong') {
      const answered = this.#pings.get(notice.id);
      this.#pings.delete(notice.id);
      answered?.();
    } else this.#tell(notice);
  }

  #refused(refusal: Refused): void {
    // The first AUTH may have been dated by a wrong clock, and the next is dated by the relay's.
    const misdated = !this.#ready && this.#failures === 0 && refusal.prefix === 'invalid';
    if (refusal.retryMs === undefined && !misdated) this.#end(refusal);
    else this.#lost(refusal, refusal.retryMs);
  }

  #tell(notice: Extract<StreamNotice, { type: 'reading' | 'writing' | 'lost' | 'closed' }>): void {
    const { id } = notice;
    const entry = this.#entries.get(id);
    if (!entry) return;
    const { user } = entry;
    if (notice.type === 'lost') user.lost?.(notice.frames);
    else if (notice.type === 'closed') {
      const refusal = new Refused(notice.message);
      this.#forget(entry);
      if (refusal.retryMs === undefined) {
        this.remove(id);
        user.ended(refusal);
      } else {
        entry.retry = setTimeout(() => this.#ask(id), refusal.retryMs + backoffMs(++entry.failures));
        user.interrupted(refusal);
      }
    } else if (notice.type === 'reading' || notice.type === 'writing') {
      entry.failures = 0;
      entry.number = notice.type === 'reading' ? notice.stream : undefined;
      if (entry.number !== undefined) this.#readers.set(entry.number, user);
      user.opened(notice);
    }
  }
}
