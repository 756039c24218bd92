import { hash } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fuzz, mutated } from '../../../test/properties/fuzz.ts';
import { Items } from './items.ts';
import { opening, reconcile } from './reconcile.ts';
import { fromHex, Malformed, MessageWriter, Mode, readRanges, VERSION, varint } from './wire.ts';

const SMALLEST = 4096;

/** Ten to a second, in a query's order. */
const ids = Array.from({ length: 2000 }, (_, i) => hash('sha256', `${i}`)).sort();
const items = await Items.of([
  { times: Uint32Array.from(ids, (_, i) => 200 - Math.floor(i / 10)), ids: Buffer.from(ids.join(''), 'hex') },
]);

const step = fc.oneof(
  { arbitrary: fc.nat(60), weight: 12 },
  fc.constantFrom(2 ** 31, 2 ** 32, 2 ** 52, 2 ** 53, 2 ** 64, 2 ** 69),
);
const body = fc.oneof(
  fc.constant([Mode.skip]),
  fc.nat(255).map((byte) => [Mode.fingerprint, ...Buffer.alloc(16, byte)]),
  fc.nat(2).map((count) => [Mode.ids, count, ...Buffer.alloc(32 * count, count)]),
);
const range = fc
  .tuple(step, fc.constantFrom(0, 0, 1, 2, 32), fc.nat(255), body)
  .map(([time, length, byte, rest]) => [...varint(time), length, ...Buffer.alloc(length, byte), ...rest]);
const built = fc.array(range, { maxLength: 12 }).map((ranges) => Buffer.from([VERSION, ...ranges.flat()]));
const real = fc.constantFrom(opening(), reconcile(items, opening(), SMALLEST));

/** What a message says: skips count only for where the next range begins. */
function meaningOf(message: Buffer): string[] {
  const ranges = [...readRanges(message)].map(({ bound, mode, payload }) => ({
    end: `${bound.time} ${bound.prefix.toString('hex')}`,
    says: mode === Mode.skip ? undefined : `${mode} ${payload.toString('hex')}`,
  }));
  return ranges.flatMap(({ end, says }, i) => (says ? `${ranges[i - 1]?.end} to ${end}: ${says}` : []));
}

function rewritten(message: Buffer): Buffer {
  const writer = new MessageWriter();
  for (const each of readRanges(message)) writer.add(each);
  return writer.finish();
}

fuzz(
  'a negentropy message is called malformed, or can be written again and gets a well-formed reply of bounded size',
  { runs: 800, outcomes: ['answered', 'malformed'] },
  fc.tuple(mutated(fc.oneof({ arbitrary: built, weight: 4 }, real)), fc.boolean()),
  ([message, initiator]) => {
    let reply: Buffer | undefined;
    let meaning: string[] | undefined;
    try {
      reply = reconcile(items, message, SMALLEST, initiator ? () => {} : undefined);
      meaning = meaningOf(message);
    } catch (error) {
      if (!(error instanceof Malformed)) throw error;
    }
    if (!reply) return 'malformed';
    if (meaning) expect(meaningOf(rewritten(message)).join()).toBe(meaning.join());
    expect(reply.length).toBeLessThanOrEqual(SMALLEST);
    const times = [...readRanges(reply)].map(({ bound }) => bound.time);
    expect(times.every((time, i) => time >= (times[i - 1] ?? 0))).toBe(true);
    return 'answered';
  },
);

test('a time that a double cannot hold is malformed, and is not answered with other bounds', () => {
  const skip = [...varint(2 ** 69), 0, Mode.skip];
  const message = Buffer.from([VERSION, ...skip, ...skip, 1, 0, Mode.ids, 0]);
  expect(() => reconcile(items, message, SMALLEST)).toThrow(Malformed);
});

test.each([[''], ['6'], ['6g'], ['61 0'], ['š1'], [61], [null]])('%j is not hex', (text) => {
  expect(() => fromHex(text)).toThrow(Malformed);
});
