import { expect, test } from 'vitest';
import { HourTally } from './tally.ts';

const MINUTE = 60_000;

test('a heavy writer stands out of a flood of fresh keys, in bounded memory, and is never counted too high', () => {
  const tally = new HourTally(0);
  for (let n = 0; n < 120_000; n++) {
    tally.advance(n * 25);
    if (n % 50 === 0) tally.add('heavy', 1, '192.0.2.1');
    else tally.add(`fresh ${n}`, n % 60_000, `address ${n}`);
  }
  const [first] = tally.lists().writers;
  expect(first).toMatchObject({ name: 'heavy', address: '192.0.2.1' });
  expect(first.events).toBeGreaterThan(2300);
  expect(first.events).toBeLessThanOrEqual(2400);
  expect(tally.size).toBeLessThan(2500);
  tally.shrink(6);
  expect(tally.size).toBe(6);
  expect(tally.lists().writers[0]).toEqual(first);
});

test.each([false, true])('an address is gone within an hour of its event (shrunk: %s)', (shrunk) => {
  const tally = new HourTally(0);
  tally.add('early', 1, '192.0.2.1');
  tally.advance(30 * MINUTE);
  tally.add('late', 1, '192.0.2.2');
  if (shrunk) tally.shrink(30);
  tally.advance(59 * MINUTE);
  expect(JSON.stringify(tally.lists())).toContain('192.0.2.1');
  expect(tally.advance(60 * MINUTE)).toBe(!shrunk);
  expect(JSON.stringify(tally.lists())).not.toContain('192.0.2.1');
  expect(tally.advance(90 * MINUTE)).toBe(false);
});
