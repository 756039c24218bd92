import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import type { NostrEvent } from '../../../schema/event.ts';
import { type Deployment, deploy, type TestCommunity } from '../support/deployment.ts';
import { idsOf } from '../support/keys.ts';
import { publishAll } from './checks.ts';
import * as model from './model.ts';
import { SEED, TIMES } from './pool.ts';
import { shuffled, signStory, story } from './stories.ts';

let deployment: Deployment;
beforeAll(async () => {
  deployment = await deploy({ MERIDIAN_CONSUMERS: 'none' });
});
afterAll(() => deployment.stop());

async function oneByOne({ connect }: TestCommunity, events: NostrEvent[]) {
  const client = await connect();
  const answers = [];
  for (const event of events) answers.push(...(await publishAll(client, [event])));
  return answers;
}

const atOnce = async ({ connect }: TestCommunity, events: NostrEvent[]) => publishAll(await connect(), events);

async function inParallel({ connect }: TestCommunity, events: NostrEvent[]) {
  const clients = await Promise.all([connect(), connect(), connect()]);
  const share = (n: number) => events.filter((_, i) => i % clients.length === n);
  await Promise.all(clients.map((client, n) => publishAll(client, share(n))));
}

async function expectState({ id, host, connect }: TestCommunity, sent: NostrEvent[]) {
  const expected = model.stored(sent, host);
  const rows = await deployment.database.admin`select body from events where community = ${id}`;
  expect(rows.map(({ body }) => JSON.parse(body)).sort(model.newestFirst)).toEqual(expected);
  const reader = await connect();
  const filters = [{ '#t': ['story'] }];
  expect(idsOf(await reader.query(...filters))).toEqual(idsOf(model.history(expected, filters, [])));
  expect(await reader.count(...filters)).toBe(model.matching(expected, filters, []).length);
  await reader.close();
}

test('replacement and deletion end in the state of the model, in any order and any batching', async () => {
  const property = fc.asyncProperty(story, fc.integer(), async (steps, order) => {
    const events = signStory(steps);
    const sent = [...events, ...shuffled(events, order).slice(0, 3)];
    await Promise.all(
      [oneByOne, atOnce, inParallel].map(async (send, i) => {
        const community = await deployment.community();
        await send(community, shuffled(sent, order + i));
        await expectState(community, sent);

        // Sending it all again revives nothing, and only what is stored is called stored.
        const kept = idsOf(model.stored(sent, community.host));
        const answers = await atOnce(community, events);
        expect(answers.map(({ ok }) => ok)).toEqual(events.map(({ id }) => kept.includes(id)));
        await expectState(community, sent);
      }),
    );
  });
  await fc.assert(property, { seed: SEED, numRuns: 10 * TIMES, unbiased: true, endOnFailure: true });

  const [postings] = await deployment.database.admin`
    with due as (select unnest(terms), rank, card from events), posted as (select term, rank, card from postings)
    select (select count(*)::int from (table posted except all table due) x) as left_behind,
           (select count(*)::int from (table due except all table posted) x) as missing`;
  expect(postings).toEqual({ left_behind: 0, missing: 0 });
});

test('a batch accepts and refuses the same events as sending them one by one', async () => {
  const property = fc.asyncProperty(story, fc.integer(), async (steps, order) => {
    const sent = shuffled(signStory(steps), order);
    const expected = sent.map(({ id }, i) => idsOf(model.stored(sent.slice(0, i + 1), '')).includes(id));
    for (const send of [oneByOne, atOnce]) {
      const answers = await send(await deployment.community(), sent);
      expect(answers.map(({ ok }) => ok)).toEqual(expected);
    }
  });
  await fc.assert(property, { seed: SEED + 1, numRuns: 4 * TIMES, unbiased: true, endOnFailure: true });
});
