import { audienceIn, Visibility } from '../../../schema/audience.ts';
import type { Refusal } from '../../../schema/reasons.ts';
import { type Contract, DELIVERY_HEADER_BYTES, MOST_BATCH_BYTES } from '../../../schema/streams.ts';
import type { Bus } from '../../../subsystems/bus/index.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { checkStream } from './access.ts';
import { type Arrivals, Crossing } from './crossing.ts';
import { newDelivery, senderOf } from './protocol.ts';
import { type Page, Values } from './values.ts';

/** Volatile batches that every reader is offered together, and takes or drops together. */
export interface Run {
  readonly batches: Buffer[];
  bytes: number;
  frames: number;
}

export interface Reader {
  offer(run: Run): void;
  lost(frames: number): void;
  /** It has values to fetch with `pageAfter`, when it has room. */
  valuesChanged(): void;
}

export interface Writer {
  readonly sender: string;
  readonly contract: Contract;
  refused(refusal: Refusal): void;
}

/** A sender's volatile frames of this turn. */
interface Gathered {
  readonly parts: Uint8Array[];
  bytes: number;
  count: number;
}

/** A sender's short batches are joined until they have this much, so that readers pay for few messages. */
const GATHER_BYTES = 16 * 1024;

/**
 * One named stream of a channel, as one pod holds it. Its readers and writers were admitted by their sockets. What comes
 * in one turn of the event loop goes out after it, as buffers that all readers share.
 */
export class Stream implements Arrivals {
  /** Names it in the batches that readers get. It is random, so it tells nothing of other streams. */
  readonly number: number;
  readonly scope: number;
  readonly values: Values;
  readonly #tenant: Tenant;
  readonly #crossing: Crossing | undefined;
  readonly #readers = new Set<Reader>();
  readonly #writers = new Set<Writer>();
  readonly #gathered = new Map<string, Gathered>();
  /** Whether each sender may write, in `#epoch`. */
  readonly #allowed = new Map<string, boolean>();
  #epoch = 0;
  #runs: Run[] = [];
  #scheduled = false;
  #announced = 0;
  /** The last page that was made. Readers that keep up all ask for the same one. */
  #page: { after: number; of: number; page: Page | undefined } | undefined;
  #heldBack = false;

  constructor(tenant: Tenant, bus: Bus | undefined, scope: number, name: string, number: number) {
    this.number = number;
    this.scope = scope;
    this.values = new Values(number, tenant.holder, (sender, refusal) => this.#evicted(sender, refusal));
    this.#tenant = tenant;
    this.#crossing = bus && new Crossing(tenant, bus, scope, name, this);
  }

  get unused(): boolean {
    return this.#readers.size + this.#writers.size + this.values.size === 0;
  }

  /** Resolves when frames from other pods will come too. */
  async addReader(reader: Reader): Promise<void> {
    this.#readers.add(reader);
    await this.#crossing?.listen();
  }

  removeReader(reader: Reader): void {
    if (!this.#readers.delete(reader) || this.#readers.size > 0) return;
    this.#crossing?.stopListening();
    this.values.drop(({ own }) => !own);
    this.#page = undefined;
  }

  async addWriter(writer: Writer): Promise<void> {
    this.#writers.add(writer);
    await this.#crossing?.open(writer.contract);
  }

  removeWriter(writer: Writer): void {
    this.#writers.delete(writer);
  }

  /** Takes volatile frames, unread. They are the caller's again on return. */
  forward(sender: string, count: number, frames: Buffer): void {
    const gathered = this.#gathered.get(sender) ?? { parts: [], bytes: 0, count: 0 };
    gathered.bytes += frames.length;
    gathered.count += count;
    const full = gathered.bytes >= GATHER_BYTES;
    gathered.parts.push(full ? frames : Buffer.from(frames));
    if (full) this.#seal(sender, gathered);
    else this.#gathered.set(sender, gathered);
    this.#schedule();
  }

  /** Takes well-formed conflated frames, and charges `client` for them. */
  keep(sender: string, client: string, frames: Buffer): Refusal | undefined {
    this.#schedule();
    return this.values.put(sender, client, frames);
  }

  arrived(batch: Buffer, count: number, stamps?: readonly number[]): void {
    const sender = senderOf(batch);
    // The sender's pod may not know yet what this one does.
    if (!this.#mayWrite(sender)) return;
    const frames = batch.subarray(DELIVERY_HEADER_BYTES);
    if (!stamps) this.#addToRun(this.#batchOf(sender, { parts: [frames], bytes: frames.length, count }), count);
    else if (this.values.put(sender, sender, frames, stamps)) this.lost(count);
    this.#schedule();
  }

  lost(frames: number): void {
    for (const reader of this.#readers) reader.lost(frames);
  }

  /** The values that follow a version, of senders who may still write. */
  pageAfter(version: number): Page | undefined {
    if (this.#unsure) {
      this.#heldBack = true;
      return undefined;
    }
    this.#followAccess();
    if (this.#page?.after !== version || this.#page.of !== this.values.version)
      this.#page = { after: version, of: this.values.version, page: this.values.pageAfter(version) };
    return this.#page.page;
  }

  /** To be called every second. */
  tend(now: number): void {
    this.#followAccess();
    this.#allowed.clear();
    this.#page = undefined;
    this.values.expire(now);
    this.#crossing?.tend(now);
    if (this.#heldBack) this.#announce();
  }

  close(): void {
    this.#flush();
    this.values.drop(() => true);
    this.#crossing?.close();
  }

  get #unsure(): boolean {
    return this.#tenant.isUnsureOf(audienceIn(this.scope, Visibility.contents));
  }

  #followAccess(): void {
    const { epoch } = this.#tenant.view;
    if (epoch === this.#epoch) return;
    this.#epoch = epoch;
    this.#allowed.clear();
    this.#page = undefined;
    for (const sender of this.values.senders) if (!this.#mayWrite(sender)) this.values.dropSender(sender);
  }

  #mayWrite(sender: string): boolean {
    this.#followAccess();
    const { view } = this.#tenant;
    const allowed = this.#allowed.get(sender) ?? !checkStream(view, sender, 'write', view.channelAt(this.scope));
    this.#allowed.set(sender, allowed);
    return allowed;
  }

  #evicted(sender: string, refusal: Refusal): void {
    this.#page = undefined;
    for (const writer of this.#writers)
      if (writer.sender === sender && writer.contract === 'conflated') writer.refused(refusal);
  }

  #batchOf(sender: string, { parts, bytes, count }: Gathered): Buffer {
    const batch = newDelivery(this.number, sender, count, bytes);
    let at = DELIVERY_HEADER_BYTES;
    for (const part of parts) {
      batch.set(part, at);
      at += part.length;
    }
    return batch;
  }

  #seal(sender: string, gathered: Gathered): void {
    this.#gathered.delete(sender);
    const batch = this.#batchOf(sender, gathered);
    this.#crossing?.sendFrames(batch, gathered.count);
    this.#addToRun(batch, gathered.count);
  }

  #addToRun(batch: Buffer, count: number): void {
    if (this.#readers.size === 0) return;
    const last = this.#runs.at(-1);
    const run = last && last.bytes + batch.length <= MOST_BATCH_BYTES ? last : { batches: [], bytes: 0, frames: 0 };
    if (run !== last) this.#runs.push(run);
    run.batches.push(batch);
    run.bytes += batch.length;
    run.frames += count;
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    const { holder } = this.#tenant;
    setImmediate(() => holder.budget.thread.step(holder, () => this.#flush()));
  }

  #flush(): void {
    this.#scheduled = false;
    for (const [sender, gathered] of this.#gathered) this.#seal(sender, gathered);
    const unsure = this.#unsure;
    for (const run of this.#runs.splice(0)) {
      if (unsure) this.lost(run.frames);
      else for (const reader of this.#readers) reader.offer(run);
    }
    if (this.#announced === this.values.version) return;
    this.#crossing?.sendValues();
    this.#announce();
  }

  #announce(): void {
    this.#announced = this.values.version;
    this.#heldBack = false;
    for (const reader of this.#readers) reader.valuesChanged();
  }
}
