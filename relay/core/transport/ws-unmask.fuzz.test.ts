import fc from 'fast-check';
import { expect } from 'vitest';
import { Receiver, Sender } from 'ws';
import { chunkSizes, fuzz, inChunks, mutated } from '../../test/properties/fuzz.ts';
import { unmaskByWords } from './ws-unmask.ts';

/** The library stays loaded from one test file to the next, so another may have changed it already. */
function consumePlainly(bytes: number): Buffer {
  const all = Buffer.concat(this._buffers);
  this._buffers = all.length > bytes ? [all.subarray(bytes)] : [];
  this._bufferedBytes -= bytes;
  return all.subarray(0, bytes);
}

unmaskByWords();

const part = fc.record({
  length: fc.oneof(fc.integer({ min: 120, max: 136 }), fc.nat(600)),
  mask: fc.uint8Array({ minLength: 4, maxLength: 4 }),
  pingBefore: fc.boolean(),
});
const frameOf = (opcode: number, fin: boolean, length: number, mask: Uint8Array): Buffer[] =>
  Sender.frame(Buffer.alloc(length, 'unmask!'), { opcode, fin, mask: true, generateMask: (to) => to.set(mask) });

/** Text and binary messages in fragments, with pings between. */
const streams = fc
  .array(fc.tuple(fc.constantFrom(1, 2), fc.array(part, { minLength: 1, maxLength: 3 })), {
    minLength: 1,
    maxLength: 3,
  })
  .map((messages) =>
    messages.flatMap(([opcode, parts]) =>
      parts.flatMap(({ length, mask, pingBefore }, i) => [
        ...(pingBefore ? frameOf(9, true, length % 126, mask) : []),
        ...frameOf(i === 0 ? opcode : 0, i === parts.length - 1, length, mask),
      ]),
    ),
  )
  .map((frames) => Buffer.concat(frames));

async function receive(bytes: Buffer, sizes: number[], own = {}): Promise<string[]> {
  const seen: string[] = [];
  const receiver = Object.assign(new Receiver({ isServer: true, allowSynchronousEvents: true }), own);
  for (const name of ['message', 'ping', 'pong'])
    receiver.on(name, (data) => seen.push(`${name} ${data.toString('hex')}`));
  receiver.on('error', ({ code }) => seen.push(`error ${code}`));
  for await (const chunk of inChunks(Buffer.from(bytes), sizes)) receiver.write(chunk);
  await new Promise(setImmediate);
  return seen;
}

fuzz(
  'any bytes give the messages and the error that they give when the library unmasks them',
  { runs: 500, outcomes: ['message', 'error', 'nothing'] },
  fc.tuple(mutated(streams), chunkSizes),
  async ([bytes, sizes]) => {
    const seen = await receive(bytes, sizes);
    expect(seen).toEqual(await receive(bytes, sizes, { consume: consumePlainly }));
    return seen.at(-1)?.split(' ')[0] ?? 'nothing';
  },
);
