import { expect, test } from 'vitest';
import { fromLog } from './sources.ts';

function weightOf(content: string): number {
  const line = JSON.stringify({ kind: 1, pubkey: 'a'.repeat(64), created_at: 1, tags: [], content });
  return fromLog({ entries: Float64Array.of(1, 1, 0), bodies: Buffer.from(`${line}\n`) }).weight;
}

test('a text of very long words weighs no less than one of short words and the same size', () => {
  expect(weightOf('f'.repeat(100_000))).toBeGreaterThanOrEqual(weightOf('word '.repeat(20_000)));
});
