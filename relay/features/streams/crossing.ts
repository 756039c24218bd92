import { randomInt } from 'node:crypto';
import type { Contract } from '../../../schema/streams.ts';
import type { Bus } from '../../../subsystems/bus/index.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { attached } from '../../runtime/attached.ts';
import { isPage, readMessage, Type, writeHeader, writeStamps } from './crossing-message.ts';
import { Route } from './route.ts';
import type { Values } from './values.ts';

/** What a stream does with what other pods send. */
export interface Arrivals {
  readonly values: Values;
  /** A batch as readers get it. Conflated frames come with a stamp each. */
  arrived(batch: Buffer, count: number, stamps?: readonly number[]): void;
  lost(frames: number): void;
}

/** Beyond this much of a community's frames that the bus has not taken, volatile ones are dropped and values wait. */
const MOST_UNSENT_BYTES = 4 * 1024 * 1024;
/** Senders who take turns have a page for each value, and making thousands at once would hold the thread. */
const MOST_UNSENT_PAGES = 64;
const FORGET_MS = 5 * 60_000;

const unsentOf = attached((_: Tenant) => ({ bytes: 0 }));

/**
 * One stream between pods. A pod with readers holds its topic. A pod that has taken values holds a second one, on which
 * it is asked for them. The bus may lose anything, so each message says how much went before it, and a pod with
 * writers or values says that every second too. A gap in frames is reported to readers, and one in pages is asked for.
 */
export class Crossing {
  readonly #stream: Arrivals;
  readonly #holder: Tenant['holder'];
  readonly #frames: Route;
  readonly #asks: Route;
  readonly #started: Promise<void>;
  readonly #unsent: { bytes: number };
  readonly #id = randomInt(2 ** 47);
  readonly #began = Date.now();
  /** By id, what each other pod had sent when it was last heard. */
  readonly #heard = new Map<number, { frames: number; pages: number; whole: boolean; at: number }>();
  #listeningSince: number | undefined;
  #sentFrames = 0;
  #sentPages = 0;
  #unsentPages = 0;
  #sentVersion = 0;
  #answers = false;
  #asked = false;
  /** All values up to this version are being sent again. A further ask waits, so that the last of them go too. */
  #resendingTo = 0;

  constructor(tenant: Tenant, bus: Bus, scope: number, name: string, stream: Arrivals) {
    this.#stream = stream;
    this.#holder = tenant.holder;
    this.#started = bus.started;
    this.#unsent = unsentOf(tenant);
    this.#frames = new Route(tenant, bus, scope, `stream:${scope}:${name}`, (message) => this.#receive(message));
    this.#asks = new Route(tenant, bus, scope, `stream-asks:${scope}:${name}`, () => {
      this.#asked = true;
      this.sendValues();
    });
  }

  /** For each reader. It resolves when other pods' frames will come. */
  async listen(): Promise<void> {
    const first = this.#listeningSince === undefined;
    this.#listeningSince ??= Date.now();
    await this.#frames.hold();
    if (first) this.#ask();
  }

  stopListening(): void {
    this.#listeningSince = undefined;
    this.#heard.clear();
    this.#frames.release();
  }

  /** For each writer. It resolves when the bus takes frames, and for a conflated one, when other pods' asks will come. */
  open(contract: Contract): Promise<void> {
    if (contract === 'volatile') return this.#started;
    this.#answers = true;
    return this.#asks.hold();
  }

  sendFrames(batch: Buffer, count: number): void {
    if (this.#unsent.bytes < MOST_UNSENT_BYTES) this.#publish(Type.volatile, () => [batch]);
    this.#sentFrames += count;
  }

  /** To be called every second. */
  tend(now: number): void {
    this.sendValues();
    this.#sendCounts();
    for (const [id, { at }] of this.#heard) if (now - at > FORGET_MS) this.#heard.delete(id);
    if ([...this.#heard.values()].some(({ whole, at }) => !whole && now - at < 2000)) this.#ask();
  }

  close(): void {
    this.#sendCounts();
    this.stopListening();
    this.#asks.release();
  }

  #ask(): void {
    void this.#asks.publish(() => []);
  }

  #sendCounts(): void {
    if (this.#sentFrames + this.#sentPages > 0) this.#publish(Type.counts, () => []);
  }

  /** Sends the values that other pods lack, for as long as the bus has room. */
  sendValues(): void {
    const { values } = this.#stream;
    while (this.#answers && this.#unsent.bytes < MOST_UNSENT_BYTES && this.#unsentPages < MOST_UNSENT_PAGES) {
      const first = this.#asked && this.#sentVersion >= this.#resendingTo;
      if (first) [this.#asked, this.#sentVersion, this.#resendingTo] = [false, 0, values.version];
      else if (this.#sentVersion === values.version) return;
      const from = this.#sentVersion;
      // If no pod listens, no page is made. One that listens later finds a page missing, and asks.
      this.#sentVersion = values.version;
      this.#publish(first ? Type.first : Type.values, () => {
        const page = values.pageAfter(from, true);
        if (page) this.#sentVersion = page.version;
        return page ? [page.batch, writeStamps(page.stamps)] : [];
      });
      this.#sentPages++;
    }
  }

  #publish(type: number, body: () => readonly Uint8Array[]): void {
    let bytes = 0;
    const taken = this.#frames.publish(() => {
      const parts = [
        writeHeader({ type, id: this.#id, began: this.#began, frames: this.#sentFrames, pages: this.#sentPages }),
        ...body(),
      ];
      for (const { length } of parts) bytes += length;
      return parts;
    });
    if (!taken) return;
    this.#unsent.bytes += bytes;
    if (isPage(type)) this.#unsentPages++;
    void taken.then(() => {
      this.#unsent.bytes -= bytes;
      if (!isPage(type)) return;
      void this.#holder.run(() => {
        this.#unsentPages--;
        this.sendValues();
      });
    });
  }

  #receive(bytes: Buffer): void {
    const message = readMessage(bytes);
    if (this.#listeningSince === undefined || !message) return;
    const { type, id, began, frames, pages, batch, count, stamps } = message;
    const now = Date.now();
    // What a pod sent before anyone here listened is no loss.
    const young = began > Math.max(this.#listeningSince, now - FORGET_MS);
    const before = this.#heard.get(id) ?? { frames: young ? 0 : frames, pages: 0, whole: true };
    this.#heard.set(id, {
      frames: frames + (type === Type.volatile ? count : 0),
      pages: pages + (isPage(type) ? 1 : 0),
      whole: type === Type.first || (before.whole && pages === before.pages),
      at: now,
    });
    if (frames > before.frames) this.#stream.lost(frames - before.frames);
    if (count > 0) this.#stream.arrived(batch, count, stamps);
  }
}
