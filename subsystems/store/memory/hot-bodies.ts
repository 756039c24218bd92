import { viewed } from '../../../schema/body-list.ts';
import type { EventTable } from './event-table.ts';

/** A longer body is mostly one copy anyway. */
const LONGEST_BYTES = 1024;
/** What a body takes on the heap. */
const ENTRY_BYTES = 200;
/** Of the packed bodies' memory. */
const SHARE = 1 / 8;
const MOST_BYTES = 8 * 2 ** 20;
const READS_UNTIL_HOT = 4;

/** The last event that was read in each slot, and how often in a row. All indexes share them, since they only guess. */
const SLOT_BITS = 13;
const lastRead = new Int32Array(2 << SLOT_BITS);

/** The bodies that many readers ask for, spelled out, so that each answer only copies them. When full, it starts again. */
export class HotBodies {
  bytes = 0;
  readonly #table: EventTable;
  readonly #bodies = new Map<number, Uint8Array>();

  constructor(table: EventTable) {
    this.#table = table;
  }

  /** Counts a read. */
  get(event: number): Uint8Array | undefined {
    const body = this.#bodies.get(event);
    if (body) return body;
    const slot = 2 * (Math.imul(event, 0x9e3779b1) >>> (32 - SLOT_BITS));
    lastRead[slot + 1] = lastRead[slot] === event ? lastRead[slot + 1] + 1 : 1;
    lastRead[slot] = event;
    if (lastRead[slot + 1] < READS_UNTIL_HOT) return undefined;
    lastRead[slot] = 0;
    return this.#keep(event);
  }

  /** A deleted event's number goes to another. */
  forget(event: number): void {
    const body = this.#bodies.get(event);
    if (!body) return;
    this.#bodies.delete(event);
    this.bytes -= body.length + ENTRY_BYTES;
  }

  #keep(event: number): Uint8Array | undefined {
    const size = this.#table.size(event);
    if (size > LONGEST_BYTES) return undefined;
    if (this.bytes > Math.min(MOST_BYTES, SHARE * this.#table.slabs.used)) {
      this.#bodies.clear();
      this.bytes = 0;
    }
    const body = new Uint8Array(size);
    this.#table.writeBody(event, viewed(body), 0);
    this.#bodies.set(event, body);
    this.bytes += size + ENTRY_BYTES;
    return body;
  }
}
