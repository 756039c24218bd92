import { expect, test } from 'vitest';
import { judgeMemory } from './memory.ts';

const STEADY = {
  rss: 200,
  heap: 60,
  liveHeap: 40,
  liveBuffers: 36,
  postgresPrivate: 50,
  indexCache: 0,
  postgresShared: 100,
};

function failing(liveHeapAt: (minute: number) => number): string[] {
  const samples = Array.from({ length: 30 }, (_, minute) => ({ ...STEADY, liveHeap: liveHeapAt(minute) }));
  return judgeMemory(samples).flatMap(({ name, flat }) => (flat ? [] : name));
}

test('a warm-up and a spike pass, and a slow leak or a missing figure does not', () => {
  expect(failing((minute) => 30 + Math.min(minute, 10))).toEqual([]);
  expect(failing((minute) => (minute === 29 ? 90 : 40))).toEqual([]);
  expect(failing((minute) => 40 + minute / 4)).toEqual(['liveHeap']);
  expect(failing(() => 0)).toEqual(['liveHeap']);
});
