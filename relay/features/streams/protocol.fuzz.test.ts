import fc from 'fast-check';
import { expect } from 'vitest';
import { Refusal } from '../../../schema/reasons.ts';
import { BATCH_HEADER_BYTES, eachFrame, holdsFrames, readBatchHeader } from '../../../schema/streams.ts';
import { fuzz, mutated, mutatedJson, plainJson, spoilt, text } from '../../test/properties/fuzz.ts';
import { batchOf } from '../../test/support/streams.ts';
import { readRequest } from './protocol.ts';

const id = fc.oneof(fc.nat(3), fc.integer({ min: 2 ** 31 - 1, max: 2 ** 32 - 1 }));
const batches = fc
  .tuple(id, fc.array(fc.tuple(fc.string({ maxLength: 4 }), fc.string({ maxLength: 300 })), { maxLength: 5 }))
  .map(([stream, frames]) => batchOf(stream, frames));

/** The key and payload of each frame, or nothing if the bytes end within one. */
function plainFrames(rest: Buffer): Buffer[] | undefined {
  const parts = [];
  for (let at = 0; at < rest.length; ) {
    if (at + 4 > rest.length) return undefined;
    const [key, payload] = [rest[at], rest.readUIntBE(at + 1, 3)];
    parts.push(rest.subarray(at + 4, at + 4 + key), rest.subarray(at + 4 + key, at + 4 + key + payload));
    at += 4 + key + payload;
    if (at > rest.length) return undefined;
  }
  return parts;
}

fuzz(
  'a batch has a header only if it can hold its count, and frames only if it holds exactly that many',
  { runs: 1000, outcomes: ['no header', 'malformed', 'frames'] },
  mutated(batches),
  (bytes) => {
    const count = bytes.length < 8 ? 0 : bytes.readUInt32BE(4);
    const header = readBatchHeader(bytes, BATCH_HEADER_BYTES);
    const fits = count > 0 && count * 4 <= bytes.length - 8;
    expect(header).toEqual(fits ? { stream: bytes.readUInt32BE(0), count } : undefined);
    if (!header) return 'no header';
    const plain = plainFrames(bytes.subarray(8));
    expect(holdsFrames(bytes, BATCH_HEADER_BYTES, count)).toBe(plain?.length === 2 * count);
    if (plain?.length !== 2 * count) return 'malformed';
    const parts = [];
    eachFrame(bytes, BATCH_HEADER_BYTES, (key, payload, end) =>
      parts.push(bytes.subarray(key, payload), bytes.subarray(payload, end)),
    );
    expect(parts).toEqual(plain);
    return 'frames';
  },
);

const requests = fc.record({
  type: fc.constantFrom('write', 'read', 'close', 'ping'),
  id,
  channel: text,
  name: text,
  contract: fc.constantFrom('volatile', 'conflated'),
});

function plainRequest(message) {
  const { type, id, channel, name, contract } = message ?? {};
  if (!Number.isInteger(id) || id < 0 || id >= 2 ** 32) return undefined;
  if (type === 'close' || type === 'ping') return { type, id };
  if (typeof channel !== 'string' || typeof name !== 'string') return undefined;
  if (type === 'read') return { type, id, channel, name };
  const sound = type === 'write' && ['volatile', 'conflated'].includes(contract);
  return sound ? { type, id, channel, name, contract } : undefined;
}

fuzz(
  'a text message is one of the requests, or is refused',
  { runs: 500, outcomes: ['write', 'read', 'close', 'ping', 'refused'] },
  mutatedJson(spoilt(requests)),
  (bytes) => {
    const read = readRequest(bytes);
    const plain = bytes.length > 8192 ? undefined : plainRequest(plainJson(bytes));
    expect(read).toEqual(plain ?? expect.any(Refusal));
    return read instanceof Refusal ? 'refused' : read.type;
  },
);
