import fc from 'fast-check';
import { expect } from 'vitest';
import { fuzz, mutated } from '../../test/properties/fuzz.ts';
import { batchOf } from '../../test/support/streams.ts';
import { isPage, readMessage, Type, writeHeader, writeStamps } from './crossing-message.ts';

const count = fc.oneof(fc.nat(), fc.maxSafeNat());
const headers = fc.record({ type: fc.nat(4), id: count, began: count, frames: count, pages: count });
const frames = fc.array(fc.tuple(fc.string({ maxLength: 3 }), fc.string({ maxLength: 40 })), { maxLength: 4 });

const messages = fc.tuple(headers, frames).map(([header, all]) => {
  const batch = batchOf(7, all);
  const stamps = isPage(header.type) ? all.map((_, i) => header.began + i / 1000) : [];
  const body = [batch.subarray(0, 8), Buffer.alloc(32, 1), batch.subarray(8), writeStamps(stamps)];
  return Buffer.concat([writeHeader(header), ...(all.length > 0 ? body : [])]);
});

/** How many frames the bytes hold, or nothing if they end within one. */
function plainCount(rest: Buffer): number | undefined {
  let [at, found] = [0, 0];
  for (; at + 4 <= rest.length; found++) at += 4 + rest[at] + rest.readUIntBE(at + 1, 3);
  return at === rest.length ? found : undefined;
}

fuzz('what one pod writes, another reads', { runs: 200, outcomes: ['read'] }, messages, (bytes) => {
  expect(writeHeader(readMessage(bytes))).toEqual(bytes.subarray(0, 40));
  return 'read';
});

fuzz(
  'a message from the bus is dropped, or has sound counts, and a stamp for each whole value',
  { runs: 2000, outcomes: ['dropped', 'counts', 'frames', 'values'] },
  mutated(messages),
  (bytes) => {
    const message = readMessage(bytes);
    if (!message) return 'dropped';
    const { batch, count, stamps, ...header } = message;
    expect(Object.values(header).filter((number) => !Number.isSafeInteger(number) || number < 0)).toEqual([]);
    if (count === 0) return 'counts';
    expect(Buffer.concat([writeHeader(header), batch, writeStamps(stamps ?? [])]).equals(bytes)).toBe(true);
    expect(batch.readUInt32BE(4)).toBe(count);
    expect(batch.length).toBeGreaterThanOrEqual(40 + 4 * count);
    expect(stamps === undefined).toBe(header.type === Type.volatile);
    if (!stamps) return 'frames';
    expect([plainCount(batch.subarray(40)), stamps.filter(Number.isFinite).length]).toEqual([count, count]);
    return 'values';
  },
);
