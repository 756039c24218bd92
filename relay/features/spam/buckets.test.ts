import { expect, test } from 'vitest';
import { MemoryTtlStore } from '../../../subsystems/state/index.ts';
import { Buckets } from './buckets.ts';

function setUp() {
  const holder = {
    bytes: 0,
    hold(bytes: number) {
      this.bytes += bytes;
    },
  };
  return { holder, buckets: new Buckets(new MemoryTtlStore(), '', holder as never) };
}

const bucket = (name: string, size: number, periodMs = 3_600_000) => ({ name, size, periodMs, cause: name });

test('a refusal takes no token from the other buckets', () => {
  const { buckets } = setUp();
  const [wide, narrow] = [bucket('wide', 2), bucket('narrow', 1)];
  const causes = [[wide, narrow], [wide, narrow], [wide], [wide]].map((some) => buckets.spend(some)?.cause);
  expect(causes).toEqual([undefined, expect.stringMatching(/^narrow/), undefined, expect.stringMatching(/^wide/)]);
});

test('a bucket that has filled again is forgotten', async () => {
  const { holder, buckets } = setUp();
  for (let i = 0; i < 2; i++) buckets.spend([bucket('short', 2, 200)]);
  expect(holder.bytes).toBe(200);
  await expect.poll(() => holder.bytes).toBe(0);
});

test('any number of addresses takes bounded memory', () => {
  const { holder, buckets } = setUp();
  for (let i = 0; i < 25_000; i++) buckets.spend([bucket(`${i}`, 1)]);
  expect(holder.bytes).toBe(2_000_000);
});
