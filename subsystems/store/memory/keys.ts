import { isIndexedTag } from '../../../schema/filter.ts';
import { Implied } from '../../../schema/threads.ts';
import { type Arena, inPage } from './arena.ts';
import { HashTable, hashOf, MOST_WORDS } from './hash-table.ts';

/** The words of a key: two that `Postings` keeps, then how many follow, its type, and its value. */
export const KEY_COUNT = 0;
export const KEY_LIST = 1;
const LENGTH = 2;
const TYPE = 3;

/** The type of a one-letter tag is that letter's code. A kind goes above the lowest byte. */
export const KeyType = { all: 1, author: 2, kind: 3, authorKind: 4, implied: 5 } as const;

const IMPLIED: readonly string[] = Object.values(Implied);
const MOST_VALUE_BYTES = 4 * (MOST_WORDS - 1);
/** The ASCII characters that JSON spells as themselves. */
const PLAIN = Uint8Array.from({ length: 128 }, (_, code) =>
  Number(JSON.stringify(String.fromCharCode(code)).length === 3),
);

/** The key that is being looked for: its type and its value. */
const wanted = new Int32Array(MOST_WORDS + 1);
const wantedBytes = Buffer.from(wanted.buffer);
let wantedWords = 0;

/** JSON has no zero byte, so the padding cannot make two values equal. */
function endValue(type: number, length: number): boolean {
  if (length > MOST_VALUE_BYTES) return false;
  wanted[0] = type;
  wantedWords = 1 + ((length + 3) >> 2);
  for (let at = 4 + length; at < 4 * wantedWords; at++) wantedBytes[at] = 0;
  return true;
}

/** Nothing for a tag that the memory has no keys of. */
export function typeOfTag(name: string): number | undefined {
  if (isIndexedTag(name)) return name.charCodeAt(0);
  return IMPLIED.includes(name) ? KeyType.implied + IMPLIED.indexOf(name) : undefined;
}

/**
 * What events are listed under, each kept once with its whole value, so that a hit is a match. A key's address is its
 * number. One of the `want` methods names a key, and `find` or `intern` then gives it. Values are compared as they
 * are spelled in a body, which is as `JSON.stringify` spells them. Very long ones have no key.
 */
export class Keys {
  readonly #arena: Arena;
  readonly #table = new HashTable((key) => this.#isWanted(key));

  constructor(arena: Arena) {
    this.#arena = arena;
  }

  get bytes(): number {
    return this.#table.bytes;
  }

  wantNumber(type: number, kind = 0, author = 0): this {
    wanted[0] = type | (kind << 8);
    wanted[1] = author;
    wantedWords = 2;
    return this;
  }

  /** False if the value is too long. */
  wantBytes(type: number, from: DataView, start: number, end: number): boolean {
    const length = end - start;
    if (length > MOST_VALUE_BYTES) return false;
    // A body goes on for more than a word after any value.
    for (let i = 0; 4 * i < length; i++) wanted[1 + i] = from.getInt32(start + 4 * i, true);
    return endValue(type, length);
  }

  /** False if the value is too long. */
  wantText(type: number, value: string): boolean {
    if (value.length > MOST_VALUE_BYTES) return false;
    const { length } = value;
    let plain = 1;
    let at = 0;
    // Nearly every value is plain ASCII, and whole words are written faster than bytes.
    for (; at + 4 <= length; at += 4) {
      const a = value.charCodeAt(at);
      const b = value.charCodeAt(at + 1);
      const c = value.charCodeAt(at + 2);
      const d = value.charCodeAt(at + 3);
      plain &= (a | b | c | d) < 128 ? PLAIN[a] & PLAIN[b] & PLAIN[c] & PLAIN[d] : 0;
      wanted[1 + (at >> 2)] = a | (b << 8) | (c << 16) | (d << 24);
    }
    for (; at < length; at++) {
      const code = value.charCodeAt(at);
      plain &= code < 128 ? PLAIN[code] : 0;
      wantedBytes[4 + at] = code;
    }
    if (plain) return endValue(type, length);
    const spelled = JSON.stringify(value).slice(1, -1);
    wantedBytes.write(spelled, 4);
    return endValue(type, Buffer.byteLength(spelled));
  }

  /** The wanted key, or 0. */
  find(): number {
    return this.#table.find(hashOf(wanted, wantedWords));
  }

  /** The wanted key, which is made if there is none. */
  intern(): number {
    const hash = hashOf(wanted, wantedWords);
    const known = this.#table.find(hash);
    if (known !== 0) return known;
    const key = this.#arena.allocate(TYPE + wantedWords);
    const page = this.#arena.page(key);
    const at = inPage(key);
    page[at + KEY_COUNT] = 0;
    page[at + KEY_LIST] = 0;
    page[at + LENGTH] = wantedWords;
    for (let i = 0; i < wantedWords; i++) page[at + TYPE + i] = wanted[i];
    this.#table.add(hash, key);
    return key;
  }

  delete(key: number): void {
    const words = this.#arena.get(key + LENGTH);
    for (let i = 0; i < words; i++) wanted[i] = this.#arena.get(key + TYPE + i);
    this.#table.delete(hashOf(wanted, words), key);
    this.#arena.free(key, TYPE + words);
  }

  /** Writes the 64 digits of an author's key. */
  writeAuthor(key: number, out: DataView, to: number): void {
    const page = this.#arena.page(key);
    const at = inPage(key) + TYPE + 1;
    for (let i = 0; i < 16; i++) out.setInt32(to + 4 * i, page[at + i], true);
  }

  #isWanted(key: number): boolean {
    const page = this.#arena.page(key);
    const at = inPage(key);
    if (page[at + LENGTH] !== wantedWords) return false;
    for (let i = 0; i < wantedWords; i++) if (page[at + TYPE + i] !== wanted[i]) return false;
    return true;
  }
}
