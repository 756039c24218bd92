import fc from 'fast-check';
import { expect, test } from 'vitest';
import { serializeEvent } from '../../../schema/event.ts';
import { toBody } from '../../../schema/messages.ts';
import { damage, event, fuzz, JSON_TOKENS, mutated, plainJson, text } from '../../test/properties/fuzz.ts';
import { openEnvelope, sealEnvelope } from './envelope.ts';

const number = fc.maxSafeNat();
const live = fc
  .record({ event, seq: number, audience: fc.integer() })
  .map((each) => ({ ...each, body: toBody(serializeEvent(each.event)) }));
const envelopes = fc.record({
  batch: text,
  epoch: number,
  span: fc.option(fc.record({ previous: number, head: number }), { nil: undefined }),
  events: fc.array(live, { maxLength: 2 }),
});
const seal = (envelope) => Buffer.concat(sealEnvelope(envelope));

fuzz(
  'an envelope opens as it was sealed, but not if it is cut short, runs on or has another version',
  { runs: 50, outcomes: ['opened'] },
  fc.tuple(envelopes, fc.nat(), fc.integer({ min: 2, max: 256 })),
  ([envelope, at, version]) => {
    const bytes = seal(envelope);
    expect(openEnvelope(bytes)).toEqual(envelope);
    expect(openEnvelope(bytes.subarray(0, at % bytes.length))).toBeUndefined();
    expect(openEnvelope(Buffer.concat([bytes, Buffer.of(at)]))).toBeUndefined();
    expect(openEnvelope(Buffer.concat([Buffer.of(version), bytes.subarray(1)]))).toBeUndefined();
    return 'opened';
  },
);

/** The header gives the damaged bodies' true sizes, so that they are read. */
const damagedBodies = fc
  .tuple(envelopes, damage(JSON_TOKENS))
  .map(([each, spoil]) => seal({ ...each, events: each.events.map((one) => ({ ...one, body: spoil(one.body) })) }));

fuzz(
  'no damage makes an envelope throw, or lets through a body that would break a frame',
  { runs: 500, outcomes: ['opened', 'passed over'] },
  fc.oneof(mutated(envelopes.map(seal), JSON_TOKENS), damagedBodies),
  (bytes) => {
    const envelope = openEnvelope(bytes);
    if (!envelope) return 'passed over';
    for (const { event, body } of envelope.events) {
      expect(plainJson(Buffer.concat([Buffer.from('['), body]))).toMatchObject([event]);
    }
    expect(JSON.stringify(openEnvelope(seal(envelope)))).toBe(JSON.stringify(envelope));
    return 'opened';
  },
);

test('a body that is not UTF-8 is passed over, since a client would close its connection at it', () => {
  const [sent] = fc.sample(live, { seed: 1, numRuns: 1 });
  const body = Buffer.from(`${serializeEvent({ ...sent.event, tags: [], content: 'é' })}]`, 'latin1');
  expect(openEnvelope(seal({ batch: '', epoch: 0, events: [{ ...sent, body }] }))).toBeUndefined();
});
