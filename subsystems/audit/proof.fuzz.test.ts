import fc from 'fast-check';
import { getEventHash } from 'nostr-tools/pure';
import { expect, test } from 'vitest';
import { fuzz, hex, mutatedJson, plainJson, spoilt } from '../../relay/test/properties/fuzz.ts';
import { extend, headTemplate, origin } from './format.ts';
import { leafHash, pathOf, rootOf } from './merkle.ts';
import { checkProof } from './proof.ts';

const SELF = 'a'.repeat(64);
const ID = 'b'.repeat(64);

/** The proof of a leaf, as whoever has the community's key can make it. */
function proofOf(leaf: string, index = 0, size = 1, signedAt = 1) {
  const leaves = Array.from({ length: size }, (_, i) => leafHash(i === index ? leaf : `${i}`));
  const links = [size, 0].map((each) => ({ through: 9, size: each, acts: 0, root: rootOf(leaves.slice(0, each)) }));
  const head = { ...headTemplate(links.reduce(extend, origin(SELF))), pubkey: SELF, created_at: signedAt };
  const id = getEventHash(head);
  return { leaf, index, path: pathOf(leaves, index), before: origin(SELF), links, head: { ...head, id, sig: id + id } };
}

/** Signatures have their own tests. Here one is its event's id twice, which no damage keeps right by chance. */
const check = (proof: unknown) =>
  checkProof(proof, SELF, async (events) => events.map((event) => event.sig === getEventHash(event).repeat(2)));

const proofs = fc
  .tuple(fc.nat(), fc.integer({ min: 1, max: 9 }))
  .map(([at, size]) => proofOf(`["event",7,"${ID}"]`, at % size, size));

fuzz(
  'a damaged audit proof shows nothing, or just what it showed before',
  { runs: 200, outcomes: ['holds', 'fails'] },
  mutatedJson(spoilt(proofs)),
  async (bytes) => {
    const proven = await check(plainJson(bytes));
    if (proven) expect(proven).toEqual({ type: 'event', seq: 7, id: ID, entry: 1, signedAt: 1 });
    return proven ? 'holds' : 'fails';
  },
);

fuzz(
  'a signed audit proof of any leaf shows nothing, or a place in the log',
  { runs: 200, outcomes: ['holds', 'fails'] },
  fc.tuple(mutatedJson(fc.tuple(fc.constantFrom('event', 'removal', 'act'), fc.nat(), hex(64))), fc.maxSafeNat()),
  async ([leaf, signedAt]) => {
    const proven = await check(proofOf(leaf.toString(), 0, 1, signedAt % 2 ** 44));
    if (!proven) return 'fails';
    expect(`${proven.type} ${proven.seq} ${proven.id}`).toMatch(/^(event|removal|act) \d+ [0-9a-f]{64}$/);
    expect(new Date(proven.signedAt * 1000).getTime()).not.toBeNaN();
    return 'holds';
  },
);

test.each([
  ['a leaf that is not JSON', proofOf('')],
  ['control characters for an id', proofOf('["event",1,"\\u001b[2J"]')],
  ['a head dated beyond the calendar', proofOf(`["event",1,"${ID}"]`, 0, 1, 2 ** 50)],
])('a signed proof with %s shows nothing', async (_, proof) => {
  expect(await check(proof)).toBeUndefined();
});
