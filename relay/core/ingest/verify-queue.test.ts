import { setImmediate as tick } from 'node:timers/promises';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Verdict } from '../../../subsystems/verify/index.ts';
import { lightFlow, SHORT_BATCH, SUSPECTS, VerifyQueue } from './verify-queue.ts';

/** A pool of one thread whose batches end when told to. Texts that begin with `short` may be checked outside it. */
function start(saturated = false) {
  const [running, batches, here] = [[], [], []];
  const valid = (texts) => new Uint8Array(texts.length).fill(Verdict.valid);
  const verifier = {
    threads: 1,
    isQuick: (text) => text.startsWith('short'),
    verifyNow: (texts) => here.push(...texts) && valid(texts),
    verify(texts) {
      batches.push(Object.fromEntries(texts.map((text) => [text, texts.filter((each) => each === text).length])));
      return new Promise((resolve) => running.push(() => resolve(valid(texts))));
    },
  };
  const queue = new VerifyQueue(verifier as never, pino({ enabled: false }), { saturated: () => saturated });
  const add = (flow, json, count) => {
    for (let n = 0; n < count; n++) queue.add(flow, { json, checked() {} });
  };
  const finish = async (count) => {
    for (let n = 0; n < count; n++) await tick().then(() => running.shift()());
    await tick();
  };
  return { add, finish, batches, here };
}

test('a light flow is next after the batch that is running, and the flood then takes short turns', async () => {
  const { add, finish, batches, here } = start();
  add(1, 'short flood', 5000);
  await finish(1);
  add(2, 'long chat', 1);
  add(3, 'short chat', 2);
  await finish(2);
  expect(here).toEqual(['short chat', 'short chat']);
  expect(batches.slice(1)).toEqual([{ 'short flood': 1024 }, { 'long chat': 1 }, { 'short flood': SHORT_BATCH }]);
});

test('ephemeral events and many communities fill batches together', async () => {
  const { add, finish, batches } = start();
  for (let community = 1; community <= 100; community++) add(community, 'short note', 30);
  add(-1, 'short typing', 72);
  await finish(2);
  expect(batches.map((batch) => Object.values<number>(batch).reduce((a, b) => a + b))).toEqual([1024, 1024, 1024]);
});

test("a flood's own ephemeral events and light senders leave its batches full", async () => {
  const { add, finish, batches } = start();
  add(1, 'short flood', 5000);
  await finish(1);
  add(-1, 'short typing', 50);
  add(lightFlow(1), 'short chat', 1);
  await finish(2);
  expect(batches.slice(2)).toEqual([{ 'short typing': 50, 'short flood': 974 }, { 'short flood': 1024 }]);
});

test('suspects are checked apart, a few at a time, and neither starve a flood nor are starved', async () => {
  const { add, finish, batches } = start();
  add(SUSPECTS, 'short forged', 100);
  add(1, 'short flood', 5000);
  await finish(6);
  const kinds = new Set(batches.map((batch) => JSON.stringify(batch)));
  expect([...kinds].sort()).toEqual(['{"short flood":1024}', '{"short forged":8}']);
});

test('while the thread has no idle time, a trickle is gathered and checked in the pool', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'performance'] });
  onTestFinished(() => void vi.useRealTimers());
  const { add, finish, batches, here } = start(true);
  vi.advanceTimersByTime(1000);
  add(1, 'short first', 1);
  await finish(1);
  for (let n = 0; n < 5; n++) {
    add(1, 'short later', 1);
    await tick();
    vi.advanceTimersByTime(2);
  }
  expect([here, batches]).toEqual([[], [{ 'short first': 1 }, { 'short later': 5 }]]);
});
