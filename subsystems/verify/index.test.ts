import { once } from 'node:events';
import { verifyEvent } from 'nostr-tools/pure';
import { describe, expect, onTestFinished, test } from 'vitest';
import { serializeEvent } from '../../schema/event.ts';
import { createVerifier, generateSecretKey, publicKeyOf, Verdict } from './index.ts';

const template = { created_at: 1_700_000_000, kind: 1, tags: [['t', 'é']], content: 'two\nlines\u2028🙂' };
const secretKey = generateSecretKey();

function start(options) {
  const verifier = createVerifier({ threads: 1, ...options });
  onTestFinished(() => verifier.close());
  return verifier;
}

describe.each(['batch', 'noble'])('the %s engine', (engine) => {
  test('signs an event that another library accepts', async () => {
    const event = await start({ engine }).sign(template, secretKey);
    expect(event).toMatchObject({ ...template, pubkey: publicKeyOf(secretKey) });
    expect(verifyEvent(event)).toBe(true);
  });

  test('gives one verdict for each text', async () => {
    const verifier = start({ engine });
    const event = await verifier.sign(template, secretKey);
    const other = await verifier.sign({ ...template, kind: 7 }, secretKey);
    const events = [
      { ...event, kind: 2 },
      event,
      { ...event, sig: other.sig },
      other,
      { ...event, id: other.id },
      event,
    ];
    const { valid, badId, badSignature } = Verdict;
    expect([...(await verifier.verify(events.map(serializeEvent)))]).toEqual([
      badId,
      valid,
      badSignature,
      valid,
      badId,
      valid,
    ]);
    expect(await verifier.verify([])).toHaveLength(0);
  });
});

test('keeps the order of a batch that is shared among threads', async () => {
  const verifier = start({ engine: 'batch', threads: 2 });
  const event = await verifier.sign({ ...template, content: 'x'.repeat(50_000) }, secretKey);
  const verdicts = Array.from({ length: 200 }, (_, i) => (i % 13 === 0 ? Verdict.badId : Verdict.valid));
  const texts = verdicts.map((verdict) => serializeEvent(verdict === Verdict.valid ? event : { ...event, kind: 2 }));
  expect([...(await verifier.verify(texts))]).toEqual(verdicts);
});

test('rejects a bad secret key, and goes on', async () => {
  const verifier = start({ engine: 'batch' });
  await expect(verifier.sign(template, new Uint8Array(32))).rejects.toThrow();
  expect(verifyEvent(await verifier.sign(template, secretKey))).toBe(true);
});

test('rejects the task of a thread that dies, and goes on with the next', async () => {
  const started = once(process, 'worker');
  const verifier = start({ engine: 'noble', threads: 1 });
  const [thread] = await started;
  const text = serializeEvent(await verifier.sign(template, secretKey));
  const lost = expect(verifier.verify(Array(3000).fill(text))).rejects.toThrow('exited');
  const waiting = verifier.verify([text]);
  await thread.terminate();
  await lost;
  expect([...(await waiting)]).toEqual([Verdict.valid]);
});

test('finishes its work before it closes, and takes none after', async () => {
  const verifier = createVerifier({ engine: 'batch', threads: 1 });
  const signing = [1, 2, 3].map((kind) => verifier.sign({ ...template, kind }, secretKey));
  await verifier.close();
  const events = await Promise.all(signing);
  expect(events.map((event) => event.kind)).toEqual([1, 2, 3]);
  await expect(verifier.verify(events.map(serializeEvent))).rejects.toThrow();
});
