import { sum } from '../load/statistics.ts';
import { times } from '../load/venue.ts';
import { treeCpuSeconds } from '../relays/processes.ts';
import { BURST, type Connection, type Server } from './connection.ts';

/** The writer stays this far ahead of the slowest reader, which keeps a server busy and makes it drop nothing. */
const WINDOW = 16 * BURST;
const STALL_MS = 30_000;

export interface Round {
  readonly delivered: number;
  readonly dropped: number;
  readonly seconds: number;
  readonly serverCpu: number;
  readonly generatorCpu: number;
}

/** One writer, and readers who each get all that it sends. */
export class Flood {
  readonly #server: Server;
  readonly #writer: Connection;
  readonly #readers: Connection[];
  #sent = 0;

  private constructor(server: Server, writer: Connection, readers: Connection[]) {
    this.#server = server;
    this.#writer = writer;
    this.#readers = readers;
  }

  static async open(server: Server, readers: number): Promise<Flood> {
    const reading = await Promise.all(times(readers, () => server.open('read')));
    return new Flood(server, await server.open('write'), reading);
  }

  /** Writes for so long, and counts until every reader has everything. */
  async round(seconds: number): Promise<Round> {
    const [sent, serverCpu, ownCpu] = [this.#sent, treeCpuSeconds(this.#server.pids), process.cpuUsage()];
    for (const reader of this.#readers) reader.dropped = 0;
    const began = performance.now();
    await this.#writeUntil(began + seconds * 1000);
    const [ended, { user, system }] = [performance.now(), process.cpuUsage(ownCpu)];
    const dropped = sum(this.#readers.map((reader) => reader.dropped));
    return {
      delivered: (this.#sent - sent) * this.#readers.length - dropped,
      dropped,
      seconds: (ended - began) / 1000,
      serverCpu: treeCpuSeconds(this.#server.pids) - serverCpu,
      generatorCpu: (user + system) / 1e6,
    };
  }

  close(): void {
    for (const connection of [this.#writer, ...this.#readers]) connection.close();
  }

  #writeUntil(end: number): Promise<void> {
    let stalled: NodeJS.Timeout;
    return new Promise<void>((resolve, reject) => {
      stalled = setTimeout(reject, end - performance.now() + STALL_MS, new Error('some messages never arrived'));
      const write = (): void => {
        const slowest = this.#readers.reduce((least, { settled }) => Math.min(least, settled), this.#sent);
        if (performance.now() < end) {
          for (; this.#sent - slowest < WINDOW; this.#sent += BURST) this.#writer.send(this.#server.burst);
        } else if (slowest === this.#sent) resolve();
      };
      for (const connection of [this.#writer, ...this.#readers]) {
        connection.onRead = () => (connection.failure ? reject(connection.failure) : write());
      }
      write();
    }).finally(() => clearTimeout(stalled));
  }
}
