import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Deployment, deploy } from '../support/deployment.ts';
import { idsOf } from '../support/keys.ts';
import { liveCheck, publishAll } from './checks.ts';
import * as model from './model.ts';
import { EPOCH, pubkeysOf, SEED, TIMES } from './pool.ts';
import { CAST, shuffled, signStory, story } from './stories.ts';

let deployment: Deployment;
beforeAll(async () => {
  deployment = await deploy();
});
afterAll(() => deployment.stop());

test('nothing crosses between two communities that share keys, events and deletions', async () => {
  const property = fc.asyncProperty(story, fc.integer(), async (steps, order) => {
    const communities = await Promise.all([deployment.community(), deployment.community()]);
    const events = signStory(steps);
    // Both get this request, and it names only one of them.
    const tags = [['relay', `wss://${communities[0].host}`]];
    const vanish = CAST[1].sign({ kind: 62, created_at: EPOCH + 1, tags, content: '' });
    // One filter for each index.
    const filters: model.WireFilter[] = [
      {},
      { ids: idsOf(events) },
      { authors: pubkeysOf(CAST) },
      { kinds: [1, 5, 62] },
      { kinds: [4, 1059] },
      { kinds: [0, 10_002, 30_023], authors: pubkeysOf(CAST) },
      { '#t': ['story'] },
    ];

    const sides = await Promise.all(
      communities.map(async ({ connect, host }, side) => {
        const client = await connect(CAST[side]);
        await Promise.all(filters.map((filter, i) => client.subscribe(`${i}`, filter)));
        const share = shuffled(events, order + side).slice(0, Math.ceil(events.length * 0.65));
        return { client, host, keys: [CAST[side].pubkey], sent: shuffled([...share, vanish], order) };
      }),
    );
    await Promise.all(sides.map(({ client, sent }) => publishAll(client, sent)));

    for (const { client, host, keys, sent } of sides) {
      await client.settle();
      const check = liveCheck(sent, host);
      const held = model.stored(sent, host);
      await Promise.all(
        filters.map(async (filter, i) => {
          check(client.events(`${i}`), [filter], keys);
          expect(await client.query(filter)).toEqual(model.history(held, [filter], keys));
          expect(await client.count(filter)).toBe(model.matching(held, [filter], keys).length);
        }),
      );
    }
    await Promise.all(sides.map(({ client }) => client.close()));
  });
  await fc.assert(property, { seed: SEED + 2, numRuns: 8 * TIMES, unbiased: true, endOnFailure: true });
});
