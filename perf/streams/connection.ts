import { connect, type Socket } from 'node:net';

/** More than any unit that a parser waits for. What a read leaves unfinished is put back here, in front of the next. */
const HEADROOM = 4096;
/** Every socket reads into this one buffer, so that reading allocates almost nothing. */
const BUFFER = Buffer.allocUnsafeSlow(HEADROOM + 1024 * 1024);

/** Takes the unit that begins at `at`, and returns its end. If that lies past `limit`, it takes nothing. */
export type Parser = (bytes: Buffer, at: number, limit: number, connection: Connection) => number;

export const PAYLOAD_BYTES = 256;
/** Messages in one write. Each payload begins with its place among them. */
export const BURST = 128;
export const PAYLOADS = Array.from({ length: BURST }, (_, place) => Buffer.alloc(PAYLOAD_BYTES, place));

/** A server under test, as the load generator speaks to it. */
export interface Server {
  readonly name: string;
  readonly pids: number[];
  /** `PAYLOADS`, encoded for a writer's socket. */
  readonly burst: Buffer;
  open(use: 'read' | 'write'): Promise<Connection>;
}

/** A TCP connection on loopback. Both protocols are read and checked by it, one message at a time. */
export class Connection {
  /** Messages that have come, or that the server has said it dropped. */
  settled = 0;
  dropped = 0;
  failure: Error | undefined;
  /** Follows each read, and a failure. */
  onRead = (): void => {};
  readonly #socket: Socket;
  readonly #parse: Parser;
  readonly #answers: string[] = [];
  #rest: Buffer | undefined;

  constructor(port: number, parse: Parser) {
    this.#parse = parse;
    const onread = { buffer: BUFFER.subarray(HEADROOM), callback: (size: number) => this.#read(size) };
    this.#socket = connect({ host: '127.0.0.1', port, noDelay: true, onread })
      .on('error', (error) => this.#fail(error))
      .on('close', () => this.#fail(new Error('the server closed a connection')));
  }

  send(bytes: Uint8Array | string): void {
    this.#socket.write(bytes);
  }

  close(): void {
    this.#socket.destroy();
  }

  /** For the parser: a message has this payload. */
  payload(bytes: Buffer, at: number, end: number): void {
    if (end - at !== PAYLOAD_BYTES || bytes[at] !== this.settled++ % BURST || bytes[end - 1] !== bytes[at])
      throw new Error('a message was lost, changed or out of order');
  }

  /** For the parser. */
  lost(messages: number): void {
    this.settled += messages;
    this.dropped += messages;
  }

  /** For the parser: the server has said something else. */
  answered(text: string): void {
    this.#answers.push(text);
  }

  answer(): Promise<string> {
    return new Promise((resolve, reject) => {
      this.onRead = () => {
        if (this.#answers.length === 0 && !this.failure) return;
        this.onRead = () => {};
        if (this.#answers.length > 0) resolve(this.#answers.shift() as string);
        else reject(this.failure);
      };
      this.onRead();
    });
  }

  #fail(error: Error): void {
    this.failure ??= error;
    this.onRead();
  }

  #read(size: number): boolean {
    const limit = HEADROOM + size;
    let at = HEADROOM - (this.#rest?.length ?? 0);
    this.#rest?.copy(BUFFER, at);
    try {
      while (at < limit) {
        const end = this.#parse(BUFFER, at, limit, this);
        if (end > limit) break;
        at = end;
      }
    } catch (error) {
      this.#fail(error as Error);
      return false;
    }
    this.#rest = at < limit ? Buffer.from(BUFFER.subarray(at, limit)) : undefined;
    this.onRead();
    return true;
  }
}
