import fc from 'fast-check';
import { expect } from 'vitest';
import { fuzz, hex, mutated } from '../../test/properties/fuzz.ts';
import { offerText, writeOffer } from './offer.ts';

const offers = fc.record(
  {
    url: fc.constantFrom('wss://a.test/', 'ws://localhost:7447/', 'wss://[::1]/x?token=a&share=b'),
    id: hex(32),
    channel: fc.string({ unit: fc.constantFrom(...'a#&=+% .é😀\n'), minLength: 1, maxLength: 8 }),
  },
  { noNullPrototype: true },
);

fuzz(
  'an offer that is copied carelessly is the same offer, or none',
  { runs: 500, outcomes: ['read', 'refused'] },
  fc.tuple(offers, fc.constantFrom('', ' ', '\n', '<', '"'), fc.nat(40), fc.constantFrom('', '\r\n', '.', '>', '"')),
  ([offer, before, cut, after]) => {
    const text = writeOffer(offer);
    expect(offerText.parse(` ${text}\n`)).toEqual(offer);
    const { data } = offerText.safeParse(before + text.slice(0, text.length - (cut % 2) * cut) + after);
    expect([undefined, offer]).toContainEqual(data);
    return data ? 'read' : 'refused';
  },
);

fuzz(
  'a damaged offer names a relay, a share and a channel, or is refused with an example',
  { runs: 2000, outcomes: ['read', 'refused'] },
  mutated(
    offers.map((offer) => Buffer.from(writeOffer(offer))),
    [...'#&=%@:/\\', '%00', '%ff', '&share=', '&channel=', 'file://', 'user:password@'],
  ),
  (bytes) => {
    const { data, error } = offerText.safeParse(bytes.toString());
    if (!data) {
      expect(error.issues[0].message).toContain('#channel=NAME&share=ID');
      return 'refused';
    }
    expect(new URL(data.url)).toMatchObject({ protocol: expect.stringMatching(/^wss?:$/), password: '', hash: '' });
    expect(offerText.parse(writeOffer(data))).toEqual(data);
    return 'read';
  },
);
