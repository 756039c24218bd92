import { expect, onTestFinished, test } from 'vitest';
import { serializeEvent } from '../../../schema/event.ts';
import { createVerifier, generateSecretKey, Verdict } from '../../../subsystems/verify/index.ts';
import { createSigner, SIGNATURES_AT_ONCE } from './signer.ts';

test("a neighbour's event is checked ahead of a burst of signatures, which all come in the end", async () => {
  const verifier = createVerifier({ threads: 1, engine: 'batch' });
  onTestFinished(() => verifier.close());
  const sign = createSigner(verifier, generateSecretKey());
  const contents = Array.from({ length: 100 }, (_, i) => `${i}`);
  let signed = 0;
  const burst = contents.map((content) => sign({ kind: 1, created_at: 1, tags: [], content }).finally(() => signed++));
  const first = await burst[0];
  expect([...(await verifier.verify([serializeEvent(first)]))]).toEqual([Verdict.valid]);
  expect(signed).toBeLessThanOrEqual(2 * SIGNATURES_AT_ONCE);
  expect((await Promise.all(burst)).map(({ content }) => content)).toEqual(contents);
});
