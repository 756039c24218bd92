import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Receiver, Sender } from 'ws';
import { unmaskByWords } from './ws-unmask.ts';

unmaskByWords();

const MASK = Buffer.of(0x37, 0xfa, 0x21, 0x3d);

function frameOf(payload: Uint8Array): Buffer {
  const options = { fin: true, opcode: 2, mask: true, readOnly: true, generateMask: (mask) => MASK.copy(mask) };
  return Buffer.concat(Sender.frame(Buffer.from(payload), options));
}

function receive(chunks: Buffer[]): Buffer[] {
  const messages: Buffer[] = [];
  const receiver = new Receiver({ isServer: true }).on('message', (data) => messages.push(data));
  for (const chunk of chunks) receiver.write(chunk);
  return messages;
}

test('payloads of any length arrive as they were sent, wherever their bytes are cut', () => {
  const payloads = fc.array(fc.uint8Array({ maxLength: 300, size: 'max' }), { minLength: 1, maxLength: 4 });
  const arrive = (sent: Uint8Array[], size: number) => {
    const bytes = Buffer.concat(sent.map(frameOf));
    const chunks = [];
    for (let at = 0; at < bytes.length; at += size) chunks.push(bytes.subarray(at, at + size));
    expect(receive(chunks)).toEqual(sent.map((payload) => Buffer.from(payload)));
  };
  fc.assert(fc.property(payloads, fc.integer({ min: 1, max: 700 }), arrive), { seed: 1 });
});

test('this version of the library is left nothing to unmask', () => {
  const frame = frameOf(Buffer.alloc(200));
  expect(frame.subarray(4, 8)).toEqual(MASK);
  receive([frame]);
  expect(frame.subarray(4)).toEqual(Buffer.alloc(204));
});
