import { expect, test } from 'vitest';
import { delivered, expectStored, openCommunity, publishAll, reason, useDeployment } from '../support/acceptance.ts';

const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none' });

const TOPICS = [['meme'], ['meme', 'cat'], ['cat', 'meme', 'black'], ['meme', 'cat', 'white'], ['cat', 'black']];

test.each([
  [{ '&t': ['meme', 'cat'] }, [1, 2, 3]],
  [{ '&t': ['meme', 'cat'], '#t': ['meme', 'cat'] }, [1, 2, 3]],
  [{ '#t': ['meme', 'black', 'cat'], '&t': ['meme', 'cat', 'cat'] }, [2]],
  [{ '&t': ['black'], '#T': ['black'] }, []],
  [{ '&t': [] }, []],
])('%j requires every value, stored and live', async (filter, matching) => {
  const { community, client, key } = await openCommunity(deployment);
  const events = TOPICS.map((topics) => key.sign({ tags: topics.map((topic) => ['t', topic]) }));
  const expected = matching.map((at) => events[at]);
  await client.subscribe('live', filter);
  await publishAll(client, ...events);
  expect(await delivered(client, 'live')).toEqual(expected);
  await expectStored(community, [filter], expected);
});

test('a filter requires 16 values at most', async () => {
  const { client } = await openCommunity(deployment);
  const filter = { '&t': Array.from({ length: 17 }, (_, i) => `${i}`) };
  expect((await client.subscribe('s', filter)).closed).toEqual(reason('invalid', '16'));
});
