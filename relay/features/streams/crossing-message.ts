// What pods tell each other of a stream: a header, then a batch as readers get it, then for values a stamp each.
import { DELIVERY_HEADER_BYTES, holdsFrames, readBatchHeader } from '../../../schema/streams.ts';

/** `first` is the first page of all the sender's values, and `counts` has only the header. A pod skips any other. */
export const Type = { counts: 0, volatile: 1, values: 2, first: 3 } as const;

export const isPage = (type: number): boolean => type === Type.values || type === Type.first;

/** Five doubles. */
interface Header {
  readonly type: number;
  /** The sender's id, and when it began. */
  readonly id: number;
  readonly began: number;
  /** The volatile frames and the pages that it sent before. */
  readonly frames: number;
  readonly pages: number;
}

interface Message extends Header {
  /** It is a batch only if the count is above zero. */
  readonly batch: Buffer;
  readonly count: number;
  readonly stamps?: readonly number[];
}

const DOUBLE_BYTES = 8;
const HEADER_DOUBLES = 5;

function writeDoubles(numbers: readonly number[]): Buffer {
  const bytes = Buffer.allocUnsafe(numbers.length * DOUBLE_BYTES);
  for (const [i, number] of numbers.entries()) bytes.writeDoubleBE(number, i * DOUBLE_BYTES);
  return bytes;
}

const readDoubles = (bytes: Buffer, at: number, count: number): number[] =>
  Array.from({ length: count }, (_, i) => bytes.readDoubleBE(at + i * DOUBLE_BYTES));

export const writeHeader = ({ type, id, began, frames, pages }: Header): Buffer =>
  writeDoubles([type, id, began, frames, pages]);

export const writeStamps = writeDoubles;

/** Nothing if it is malformed. It then counts as lost, when the sender's next message shows the gap. */
export function readMessage(bytes: Buffer): Message | undefined {
  if (bytes.length < HEADER_DOUBLES * DOUBLE_BYTES) return undefined;
  const numbers = readDoubles(bytes, 0, HEADER_DOUBLES);
  if (!numbers.every((number) => Number.isSafeInteger(number) && number >= 0)) return undefined;
  const [type, id, began, frames, pages] = numbers;
  const body = bytes.subarray(HEADER_DOUBLES * DOUBLE_BYTES);
  if (body.length === 0 || !(type === Type.volatile || isPage(type)))
    return { type, id, began, frames, pages, batch: body, count: 0 };
  const count = readBatchHeader(body, DELIVERY_HEADER_BYTES)?.count;
  if (!count) return undefined;
  if (type === Type.volatile) return { type, id, began, frames, pages, batch: body, count };
  const batch = body.subarray(0, -count * DOUBLE_BYTES);
  if (!holdsFrames(batch, DELIVERY_HEADER_BYTES, count)) return undefined;
  const stamps = readDoubles(body, batch.length, count);
  return stamps.every(Number.isFinite) ? { type, id, began, frames, pages, batch, count, stamps } : undefined;
}
