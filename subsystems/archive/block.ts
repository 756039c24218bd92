import { promisify } from 'node:util';
import { deflateRaw, inflateRawSync } from 'node:zlib';

/*
 * Half of a short event is ids, keys and its signature, in hex, which deflate does badly. So each run of 64 digits is replaced by
 * a byte that UTF-8 never has, and their value is kept beside the text. One that a segment has twice, as most authors'
 * keys are, is kept once for all its blocks. A block is the length of its values, those, and its deflated lines.
 */

const HEX = /"([0-9a-f]{64})([0-9a-f]{64})?/g;
const VALUE_BYTES = 32;
const OWN = 0xff;
const SHARED = 0xfe;
const MOST_SHARED = 2 ** 12;
const NEWLINE = 0x0a;
const DIGITS = Buffer.from('0123456789abcdef');
/** A bound on an inflated block, far above any that is written. */
const MOST_BYTES = 2 ** 27;

const deflate = promisify(deflateRaw);

/** Packs the texts of one segment, which have a character for each of their bytes. */
export class Packer {
  readonly shared: Buffer;
  /** Where each shared value is, as four hex digits. */
  readonly #indexes: Map<string, string>;

  constructor(texts: readonly string[]) {
    const counts = new Map<string, number>();
    for (const text of texts) {
      for (const [, value, second] of text.matchAll(HEX)) if (!second) counts.set(value, (counts.get(value) ?? 0) + 1);
    }
    const repeated = [...counts].filter(([, count]) => count > 1).sort((a, b) => b[1] - a[1]);
    const values = repeated.slice(0, MOST_SHARED).map(([value]) => value);
    this.shared = Buffer.from(values.join(''), 'hex');
    this.#indexes = new Map(values.map((value, index) => [value, index.toString(16).padStart(4, '0')]));
  }

  async pack(texts: readonly string[]): Promise<Buffer> {
    let hex = '';
    const mark = (value: string): string => {
      const index = this.#indexes.get(value);
      hex += index ?? value;
      return String.fromCharCode(index ? SHARED : OWN);
    };
    const lines = `${texts.join('\n')}\n`.replace(HEX, (_, first: string, second: string | undefined) => {
      return `"${mark(first)}${second ? mark(second) : ''}`;
    });
    const values = Buffer.from((hex.length / 2).toString(16).padStart(8, '0') + hex, 'hex');
    return Buffer.concat([values, await deflate(Buffer.from(lines, 'latin1'))]);
  }
}

/** A block that has been inflated. A page wants few of its texts, so each gets its hex digits back when it is asked for. */
export class InflatedBlock {
  readonly #values: Buffer;
  readonly #lines: Buffer;
  /** Three numbers for the start of each text, and for the end of the last: where it is in lines, in values and in full. */
  readonly #starts = [0, 4, 0];

  /** Throws unless it is a block, and its segment's shared values have all that it refers to. */
  constructor(packed: Buffer, shared: Buffer) {
    const valuesEnd = 4 + packed.readUInt32BE(0);
    const lines = inflateRawSync(packed.subarray(valuesEnd), { maxOutputLength: MOST_BYTES });
    let [next, added] = [4, 0];
    for (let i = 0; i < lines.length; i++) {
      const byte = lines[i];
      if (byte === NEWLINE) this.#starts.push(i + 1, next, i + 1 + added);
      if (byte < SHARED) continue;
      const missing = byte === SHARED && (packed.readUInt16BE(next) + 1) * VALUE_BYTES > shared.length;
      next += byte === OWN ? VALUE_BYTES : 2;
      if (missing || next > valuesEnd) throw new RangeError('The block lacks a value.');
      added += 2 * VALUE_BYTES - 1;
    }
    if (lines.length + added > MOST_BYTES) throw new RangeError('The block is too long.');
    this.#values = packed;
    this.#lines = lines;
  }

  get count(): number {
    return this.#starts.length / 3 - 1;
  }

  /** What it keeps in memory. */
  get bytes(): number {
    return this.#values.buffer.byteLength + this.#lines.buffer.byteLength + 8 * this.#starts.length;
  }

  text(index: number, shared: Buffer): Buffer {
    const [lines, own, starts] = [this.#lines, this.#values, this.#starts];
    const text = Buffer.allocUnsafe(starts[3 * index + 5] - starts[3 * index + 2] - 1);
    for (let i = starts[3 * index], next = starts[3 * index + 1], at = 0; at < text.length; i++) {
      const byte = lines[i];
      if (byte < SHARED) {
        text[at++] = byte;
        continue;
      }
      const values = byte === OWN ? own : shared;
      const from = byte === OWN ? next : own.readUInt16BE(next) * VALUE_BYTES;
      next += byte === OWN ? VALUE_BYTES : 2;
      for (let j = from; j < from + VALUE_BYTES; j++) {
        text[at++] = DIGITS[values[j] >> 4];
        text[at++] = DIGITS[values[j] & 15];
      }
    }
    return text;
  }
}
