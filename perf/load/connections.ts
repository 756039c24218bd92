import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from './client.ts';
import { encodeMessage } from './frames.ts';

/** Small enough for any relay's listen backlog. */
const WAVE = 200;
const POLL_MS = 4;
const INSPECT_MS = 250;
const STALL_MS = 30_000;

/** One workload's connections to one relay, spread over its pods in turn. A failure of any ends every wait. */
export class Connections {
  private readonly urls: URL[];
  private readonly clients: Client[] = [];

  constructor(urls: URL[]) {
    this.urls = urls;
  }

  async open(count: number, urls = this.urls): Promise<Client[]> {
    const first = this.clients.length;
    for (let left = count; left > 0; left -= WAVE) {
      const wave = Array.from({ length: Math.min(left, WAVE) }, () => this.add(urls));
      await this.until('connections', () => wave.every((client) => client.upgraded));
    }
    return this.clients.slice(first);
  }

  /** Gives each client a subscription with an id of its own, and returns the ids once all have had EOSE. */
  async subscribe(clients: Client[], filterOf: (index: number) => object, prefix = ''): Promise<string[]> {
    const ids: string[] = [];
    let waiting = 0;
    for (const [index, client] of clients.entries()) {
      ids.push(prefix + randomBytes(6).toString('hex'));
      client.onEose = () => waiting--;
      client.send(encodeMessage('REQ', ids[index], filterOf(index)));
      waiting++;
      if (ids.length % WAVE === 0 || ids.length === clients.length) await this.until('EOSE', () => waiting === 0);
    }
    return ids;
  }

  /** Waits for `done`, and throws if a connection fails or the relay goes silent. */
  async until(awaited: string, done: () => boolean): Promise<void> {
    let inspected = performance.now();
    let progressed = inspected;
    let bytesBefore = 0;
    while (!done()) {
      await sleep(POLL_MS);
      if (performance.now() - inspected < INSPECT_MS) continue;
      inspected = performance.now();
      this.check();
      const bytes = this.clients.reduce((sum, client) => sum + client.bytesRead, 0);
      // A ping to each connection is not progress.
      if (bytes - bytesBefore > 16 * this.clients.length) [progressed, bytesBefore] = [inspected, bytes];
      if (inspected - progressed > STALL_MS) throw new Error(`waited ${STALL_MS / 1000} s in vain for ${awaited}`);
    }
    this.check();
  }

  check(): void {
    for (const { failure } of this.clients) if (failure) throw failure;
  }

  close(): void {
    for (const client of this.clients.splice(0)) client.close();
  }

  [Symbol.dispose](): void {
    this.close();
  }

  private add(urls: URL[]): Client {
    const index = this.clients.length;
    const client = new Client(urls[index % urls.length], index);
    this.clients.push(client);
    return client;
  }
}
