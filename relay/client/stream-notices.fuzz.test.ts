import fc from 'fast-check';
import { expect } from 'vitest';
import { z } from 'zod';
import { fuzz, mutatedJson, plainJson, spoilt, text } from '../test/properties/fuzz.ts';
import { readNotice } from './stream-notices.ts';

const [count, message] = [z.int().min(0), z.string()];
const SHAPES = {
  challenge: { challenge: z.string() },
  ready: {},
  writing: { id: count, max_batch_bytes: count },
  reading: { id: count, stream: count },
  lost: { id: count, frames: count },
  closed: { id: count, message },
  pong: { id: count },
  error: { message },
};
const plain = z.union(Object.entries(SHAPES).map(([type, shape]) => z.object({ type: z.literal(type), ...shape })));

const notices = fc.record({
  type: fc.constantFrom(...Object.keys(SHAPES), 'later', 'constructor'),
  ...Object.fromEntries(['id', 'stream', 'frames', 'max_batch_bytes'].map((name) => [name, fc.nat()])),
  challenge: text,
  message: text,
});

fuzz(
  "a relay's text is a notice with all its fields, or is passed over",
  { runs: 1000, outcomes: [...Object.keys(SHAPES), 'passed over'] },
  mutatedJson(spoilt(notices)),
  (bytes) => {
    const json = plainJson(Buffer.from(`${bytes}`));
    const notice = readNotice(`${bytes}`);
    expect(notice).toEqual(plain.safeParse(json).success ? json : undefined);
    return notice?.type ?? 'passed over';
  },
);
