import { type Viewed, viewed } from '../../../schema/body-list.ts';
import { hexBits } from '../../../schema/bytes.ts';
import { serializeEvent } from '../../../schema/event.ts';
import { isIndexedTag } from '../../../schema/filter.ts';
import { IndexEntry, LAST_SECOND, secondOf } from '../../../schema/index-entry.ts';
import { endOfString } from '../../../schema/json.ts';
import { type Arena, inPage } from './arena.ts';
import { HashTable, hashOf } from './hash-table.ts';
import { type Keys, KeyType } from './keys.ts';
import { Slabs } from './slabs.ts';

/** A row is an index entry, then a byte each for how many implied keys it has and where its rest begins, and these words. */
const IMPLIED_COUNT_AT = IndexEntry.BYTES;
const SKIPPED_AT = IndexEntry.BYTES + 1;
const AUTHOR = 9;
const SLAB = 10;
const OFFSET = 11;
const ROW_WORDS = 12;

/** A record is the id and the signature as bytes, the rest of the body, and the implied keys. */
const ID_BYTES = 32;
const SIG_BYTES = 64;
const REST = ID_BYTES + SIG_BYTES;

/** What every body begins with, and where its three fields of fixed width lie in that. */
const blank = (letter: string, bytes: number): string => letter.repeat(2 * bytes);
const FIXED = { id: blank('I', ID_BYTES), pubkey: blank('P', ID_BYTES), sig: blank('S', SIG_BYTES) };
const SAMPLE = serializeEvent({ ...FIXED, created_at: 0, kind: 0, tags: [], content: '' });
const OPENING = Buffer.from(SAMPLE.slice(0, SAMPLE.indexOf('0')));
const [ID_AT, PUBKEY_AT, SIG_AT] = Object.values(FIXED).map((field) => SAMPLE.indexOf(field));

/** The two digits of each byte, the first in the low half. */
const DIGITS = Uint16Array.from({ length: 256 }, (_, byte) =>
  Buffer.from(Buffer.of(byte).toString('hex')).readUInt16LE(),
);
/** The rest begins at the tags, since the entry has the date and the kind. For a date that it cannot hold, it begins there. */
const [BEFORE_KIND, BEFORE_TAGS] = SAMPLE.split('0')
  .slice(1)
  .map((text) => Buffer.from(text.slice(0, text.indexOf(':') + 1)));
const OPEN_BRACKET = 0x5b;
const ZERO = 0x30;
const COMMA = 0x2c;
const IS_LETTER = Uint8Array.from({ length: 256 }, (_, code) => Number(isIndexedTag(String.fromCharCode(code))));
/** Beyond this, one call that copies is faster than a loop. */
const SHORT_BYTES = 256;
const CACHE_LINE = 64;
const PREFETCHED_BYTES = 384;

/** Copying a short body here costs less than making a view of it. */
const STAGING = viewed(new Uint8Array(4096));

/** The id or the number that is being looked for. */
const wanted = new Int32Array(ID_BYTES / 4);
let wantedSeq = 0;

function hashOfSeq(seq: number): number {
  wanted[0] = seq;
  wanted[1] = seq / 2 ** 32;
  return hashOf(wanted, 2);
}

function unhex(from: DataView, start: number, to: DataView, at: number, bytes: number): void {
  for (let i = 0; i < bytes; i += 2) {
    const four = from.getInt32(start + 2 * i);
    const nibbles = (four & 0x0f0f0f0f) + 9 * ((four >> 6) & 0x01010101);
    const pairs = nibbles | (nibbles >> 4);
    to.setUint16(at + i, ((pairs >> 8) & 0xff00) | (pairs & 0xff));
  }
}

function hex(from: DataView, start: number, to: DataView, at: number, bytes: number): void {
  for (let i = 0; i < bytes; i += 4) {
    const four = from.getInt32(start + i, true);
    to.setInt32(at + 2 * i, DIGITS[four & 255] | (DIGITS[(four >> 8) & 255] << 16), true);
    to.setInt32(at + 2 * i + 4, DIGITS[(four >> 16) & 255] | (DIGITS[four >>> 24] << 16), true);
  }
}

/** Both return where what they wrote begins. */
function writeTextBefore(text: Uint8Array, out: Uint8Array, end: number): number {
  for (let i = 0; i < text.length; i++) out[end - text.length + i] = text[i];
  return end - text.length;
}

function writeNumberBefore(value: number, out: Uint8Array, end: number): number {
  let at = end - 1;
  // After the first step it is a small integer, which divides faster.
  let left = (value / 10) | 0;
  out[at] = ZERO + value - 10 * left;
  for (; left > 0; left = (left / 10) | 0) out[--at] = ZERO + (left % 10);
  return at;
}

function copy(from: Viewed, start: number, to: Viewed, at: number, length: number): void {
  if (length > SHORT_BYTES) {
    to.bytes.set(from.bytes.subarray(start, start + length), at);
    return;
  }
  const source = from.view;
  const target = to.view;
  // The last word overlaps the one before it.
  for (let i = 0; i < length - 4; i += 4) target.setInt32(at + i, source.getInt32(start + i, true), true);
  target.setInt32(at + length - 4, source.getInt32(start + length - 4, true), true);
}

/**
 * Events by a small number, which is the address of their row. A body is kept in less than two thirds of its length,
 * with its hex digits as bytes and its author as a key, and is spelled out again for each reader.
 */
export class EventTable {
  readonly slabs = new Slabs((event, slab, at) => {
    this.#arena.set(event + SLAB, slab);
    this.#arena.set(event + OFFSET, at);
  });
  readonly #arena: Arena;
  readonly #keys: Keys;
  readonly #byId = new HashTable((event) => this.#hasWantedId(event));
  readonly #bySeq = new HashTable((event) => this.#seq(event) === wantedSeq);

  constructor(arena: Arena, keys: Keys) {
    this.#arena = arena;
    this.#keys = keys;
  }

  get tableBytes(): number {
    return this.#byId.bytes + this.#bySeq.bytes;
  }

  /** The event with this `ingest_seq`, or 0. */
  withSeq(seq: number): number {
    wantedSeq = seq;
    return this.#bySeq.find(hashOfSeq(seq));
  }

  /** The event with this id, or 0. */
  withId(id: string): number {
    for (let i = 0; i < wanted.length; i++) wanted[i] = hexBits(id, 8 * i, 8);
    return this.#byId.find(hashOf(wanted, wanted.length));
  }

  add(entry: IndexEntry, body: Uint8Array, implied: readonly number[]): number {
    const from = body.length > STAGING.bytes.length ? viewed(body) : STAGING;
    if (from === STAGING) from.bytes.set(body);
    const arena = this.#arena;
    this.#keys.wantBytes(KeyType.author, from.view, PUBKEY_AT, PUBKEY_AT + 2 * ID_BYTES);
    const author = this.#keys.intern();
    const event = arena.allocate(ROW_WORDS);
    entry.copyTo(arena.view(event), 4 * inPage(event));
    const skipped = entry.createdAt < LAST_SECOND ? body.indexOf(OPEN_BRACKET, OPENING.length) - OPENING.length : 0;
    arena.view(event).setUint8(4 * inPage(event) + IMPLIED_COUNT_AT, implied.length);
    arena.view(event).setUint8(4 * inPage(event) + SKIPPED_AT, skipped);
    arena.set(event + AUTHOR, author);
    const rest = this.#restBytes(event);
    this.slabs.allocate(event, REST + rest + 4 * implied.length);
    const slab = this.#slab(event);
    const at = arena.get(event + OFFSET);
    unhex(from.view, ID_AT, slab.view, at, ID_BYTES);
    unhex(from.view, SIG_AT, slab.view, at + ID_BYTES, SIG_BYTES);
    copy(from, entry.size - rest, slab, at + REST, rest);
    for (let i = 0; i < implied.length; i++) slab.view.setInt32(at + REST + rest + 4 * i, implied[i]);
    this.#byId.add(this.#hashOfId(event), event);
    this.#bySeq.add(hashOfSeq(entry.seq), event);
    return event;
  }

  delete(event: number): void {
    this.#byId.delete(this.#hashOfId(event), event);
    this.#bySeq.delete(hashOfSeq(this.#seq(event)), event);
    this.slabs.free(this.#arena.get(event + SLAB), this.#arena.get(event + OFFSET));
    this.#arena.free(event, ROW_WORDS);
  }

  entry(event: number): IndexEntry {
    return new IndexEntry(this.#arena.view(event), 4 * inPage(event));
  }

  sortKey(event: number): number {
    return IndexEntry.sortKeyAt(this.#arena.view(event), 4 * inPage(event));
  }

  kind(event: number): number {
    return IndexEntry.kindAt(this.#arena.view(event), 4 * inPage(event));
  }

  size(event: number): number {
    return IndexEntry.sizeAt(this.#arena.view(event), 4 * inPage(event));
  }

  /** The key of its author. */
  author(event: number): number {
    return this.#arena.get(event + AUTHOR);
  }

  /** Above 0 if `a` comes before `b` in an answer. */
  compare(a: number, b: number): number {
    return this.sortKey(a) - this.sortKey(b) || (a === b ? 0 : this.#compareIds(b, a));
  }

  /** Has the processor fetch some events' records. In so short a loop it waits for many of them at once. */
  prefetch(events: readonly number[]): void {
    for (const event of events) {
      const { bytes } = this.#slab(event);
      const at = this.#arena.get(event + OFFSET);
      const end = at + Math.min(REST + this.#restBytes(event), PREFETCHED_BYTES);
      for (let line = at; line < end; line += CACHE_LINE) wanted[0] ^= bytes[line];
    }
  }

  writeBody(event: number, out: Viewed, to: number): void {
    const slab = this.#slab(event);
    const at = this.#arena.get(event + OFFSET);
    out.bytes.set(OPENING, to);
    hex(slab.view, at, out.view, to + ID_AT, ID_BYTES);
    this.#keys.writeAuthor(this.author(event), out.view, to + PUBKEY_AT);
    hex(slab.view, at + ID_BYTES, out.view, to + SIG_AT, SIG_BYTES);
    const rest = this.#restBytes(event);
    const restAt = to + this.size(event) - rest;
    copy(slab, at + REST, out, restAt, rest);
    if (restAt === to + OPENING.length) return;
    const kindEnd = writeTextBefore(BEFORE_TAGS, out.bytes, restAt);
    const dateEnd = writeTextBefore(BEFORE_KIND, out.bytes, writeNumberBefore(this.kind(event), out.bytes, kindEnd));
    writeNumberBefore(secondOf(this.sortKey(event)), out.bytes, dateEnd);
  }

  impliedKeys(event: number): number[] {
    const count = this.#arena.view(event).getUint8(4 * inPage(event) + IMPLIED_COUNT_AT);
    const keys: number[] = [];
    const at = this.#arena.get(event + OFFSET) + REST + this.#restBytes(event);
    for (let i = 0; i < count; i++) keys.push(this.#slab(event).view.getInt32(at + 4 * i));
    return keys;
  }

  /** Makes the key of each one-letter tag the wanted one in turn. The tags are read as `JSON.stringify` wrote them. */
  forEachTag(event: number, visit: (event: number) => void): void {
    const { bytes, view } = this.#slab(event);
    let at = this.#arena.get(event + OFFSET) + REST;
    const end = at + this.#restBytes(event);
    while (at < end && bytes[at] !== OPEN_BRACKET) at++;
    // `at` is on what comes before a tag, and then on what comes before each of its items.
    while (at < end && bytes[++at] === OPEN_BRACKET) {
      const name = at + 1;
      at = endOfString(bytes, name) + 1;
      for (let first = at === name + 3 && IS_LETTER[bytes[name + 1]] === 1; bytes[at] === COMMA; first = false) {
        const close = endOfString(bytes, at + 1);
        if (first && this.#keys.wantBytes(bytes[name + 1], view, at + 2, close)) visit(event);
        at = close + 1;
      }
      if (bytes[++at] !== COMMA) return;
    }
  }

  #restBytes(event: number): number {
    return this.size(event) - OPENING.length - this.#arena.view(event).getUint8(4 * inPage(event) + SKIPPED_AT);
  }

  #seq(event: number): number {
    return IndexEntry.seqAt(this.#arena.view(event), 4 * inPage(event));
  }

  #slab(event: number): Viewed {
    return this.slabs.at(this.#arena.get(event + SLAB));
  }

  #idWord(event: number, word: number): number {
    return this.#slab(event).view.getInt32(this.#arena.get(event + OFFSET) + 4 * word);
  }

  #hashOfId(event: number): number {
    for (let i = 0; i < wanted.length; i++) wanted[i] = this.#idWord(event, i);
    return hashOf(wanted, wanted.length);
  }

  #hasWantedId(event: number): boolean {
    for (let i = 0; i < wanted.length; i++) if (wanted[i] !== this.#idWord(event, i)) return false;
    return true;
  }

  #compareIds(a: number, b: number): number {
    for (let i = 0; i < wanted.length; i++) {
      const order = (this.#idWord(a, i) >>> 0) - (this.#idWord(b, i) >>> 0);
      if (order !== 0) return order;
    }
    return a - b;
  }
}
