import { setImmediate as tick } from 'node:timers/promises';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { Verdict } from '../../../subsystems/verify/index.ts';
import { SHARED_BATCH, VerifyQueue } from './verify-queue.ts';

test('a lane that arrives during a flood is next, and the flood then takes small turns', async () => {
  const batches = [];
  const verify = (texts) =>
    new Promise((resolve) =>
      batches.push({ texts, finish: () => resolve(new Uint8Array(texts.length).fill(Verdict.valid)) }),
    );
  const queue = new VerifyQueue({ threads: 1, verify } as never, pino({ enabled: false }));
  for (let n = 0; n < 3000; n++) queue.add(1, { json: 'flood', checked() {} });
  await tick();
  queue.add(2, { json: 'chat', checked() {} });
  for (const turn of [0, 1]) {
    batches[turn].finish();
    await tick();
  }
  expect(batches.map(({ texts }) => [texts[0], texts.length])).toEqual([
    ['flood', 1024],
    ['chat', 1],
    ['flood', SHARED_BATCH],
  ]);
});
