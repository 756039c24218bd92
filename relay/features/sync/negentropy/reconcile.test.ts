import { hash } from 'node:crypto';
import fc from 'fast-check';
import { nip77 } from 'nostr-tools';
import { expect, test } from 'vitest';
import { Items } from './items.ts';
import { opening, reconcile } from './reconcile.ts';
import { fromHex, MessageWriter, Mode, NOTHING } from './wire.ts';

const { Negentropy, NegentropyStorageVector } = nip77;
const SMALLEST = 4096;

/** In blocks that end within a second, as a query's do. */
function itemsOf(pairs) {
  const sorted = pairs.toSorted((a, b) => b.time - a.time || (a.id < b.id ? -1 : 1));
  const blocks = Array.from({ length: Math.ceil(sorted.length / 700) }, (_, i) => sorted.slice(i * 700, i * 700 + 700));
  return Items.of(
    blocks.map((block) => ({
      times: new Uint32Array(block.map(({ time }) => time)),
      ids: Buffer.from(block.map(({ id }) => id).join(''), 'hex'),
    })),
  );
}

/** Two sets: few seconds or many, ids with long common beginnings, and any overlap. */
const sets = fc
  .record({
    seed: fc.nat(),
    count: fc.oneof(fc.nat(70), fc.nat(3000)),
    seconds: fc.constantFrom(1, 7, 100_000),
    shared: fc.constantFrom(0, 4, 50),
    ours: fc.constantFrom(0, 1, 50, 128),
    theirs: fc.constantFrom(0, 1, 50, 128, 256),
  })
  .map(({ seed, count, seconds, shared, ours, theirs }) => {
    const pairs = Array.from({ length: count }, (_, i) => {
      const bytes = hash('sha256', `${seed} ${i}`, 'buffer');
      const side = bytes[0] < ours ? 'ours' : bytes[0] >= 256 - theirs ? 'theirs' : 'both';
      const id = 'f'.repeat(shared) + bytes.toString('hex').slice(shared);
      return { id, side, time: 1_700_000_000 + (bytes.readUInt32BE(1) % seconds) };
    });
    const only = (side) => new Set(pairs.filter((pair) => pair.side === side).map(({ id }) => id));
    const but = (side) => pairs.filter((pair) => pair.side !== side);
    return { ours: but('theirs'), theirs: but('ours'), expected: { have: only('ours'), need: only('theirs') } };
  });

const hexIds = (ids) => ids.toString('hex').match(/.{64}/g) ?? [];

test("fingerprints and bounds match the reference's vectors", async () => {
  expect((await itemsOf([])).fingerprint(0, 0).toString('hex')).toBe('7f9c9e31ac8256ca2f258583df262dbc');
  const carrying = await itemsOf(['ff'.repeat(32), `02${'00'.repeat(31)}`].map((id) => ({ time: 1, id })));
  expect(carrying.fingerprint(0, 2).toString('hex')).toBe('6092a26dea6bc7bdc57a942f1df2d0d7');
  const writer = new MessageWriter();
  writer.add({ bound: { time: 1_700_000_000, prefix: NOTHING }, mode: Mode.ids, payload: NOTHING });
  expect(writer.finish().toString('hex')).toBe('6186aacfe201000200');
  expect(reconcile(await itemsOf([]), fromHex('6100000200'), SMALLEST).toString('hex')).toBe('6100000200');
  expect(reconcile(carrying, fromHex('62ffff'), SMALLEST).toString('hex')).toBe('61');
});

test("nostr-tools' client learns the exact difference, within the size of a reply", async () => {
  const property = fc.asyncProperty(sets, async ({ ours, theirs, expected }) => {
    const storage = new NegentropyStorageVector();
    for (const { time, id } of ours) storage.insert(time, id);
    storage.seal();
    const [client, relay] = [new Negentropy(storage), await itemsOf(theirs)];
    const found = { have: new Set(), need: new Set() };
    for (let message = client.initiate(); message; ) {
      const reply = reconcile(relay, fromHex(message), SMALLEST);
      expect(reply.length).toBeLessThanOrEqual(SMALLEST);
      message = client.reconcile(
        reply.toString('hex'),
        (id) => found.have.add(id),
        (id) => found.need.add(id),
      );
    }
    expect([[...found.have].sort(), [...found.need].sort()]).toEqual([
      [...expected.have].sort(),
      [...expected.need].sort(),
    ]);
  });
  await fc.assert(property, { seed: 1, numRuns: 25 });
});

test('our own initiator learns the exact difference', async () => {
  const property = fc.asyncProperty(sets, async ({ ours, theirs, expected }) => {
    const [client, relay] = [await itemsOf(ours), await itemsOf(theirs)];
    const found = { have: new Set(), need: new Set() };
    for (let message = opening(); message.length > 1; ) {
      message = reconcile(client, reconcile(relay, message, SMALLEST), SMALLEST, (...lists) => {
        const [here, there] = lists.map(hexIds);
        for (const id of here) if (!there.includes(id)) found.have.add(id);
        for (const id of there) if (!here.includes(id)) found.need.add(id);
      });
      expect(message.length).toBeLessThanOrEqual(SMALLEST);
    }
    expect([[...found.have].sort(), [...found.need].sort()]).toEqual([
      [...expected.have].sort(),
      [...expected.need].sort(),
    ]);
  });
  await fc.assert(property, { seed: 2, numRuns: 40 });
});
