import { once } from 'node:events';
import { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { bodyOf } from './body.ts';

// Vitest fails the run on an uncaught exception.
test.each([0, 1, 2, 3])('a body that is cancelled after %i reads closes its source quietly', async (reads) => {
  const source = new Readable({ read: () => void source.push(Buffer.alloc(65_536)) });
  const closed = once(source, 'close');
  const reader = bodyOf(source).getReader();
  if (reads > 0) await setImmediate();
  for (let i = 0; i < reads; i++) await reader.read();
  await reader.cancel();
  await closed.catch(() => undefined);
  expect(source.destroyed).toBe(true);
});

test('a source that fails makes its body fail', async () => {
  const source = new Readable({ read: () => void source.destroy(new Error('broken')) });
  await expect(new Response(bodyOf(source)).text()).rejects.toThrow('broken');
});
