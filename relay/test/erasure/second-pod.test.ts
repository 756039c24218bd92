import { afterAll, beforeAll, expect, test } from 'vitest';
import type { NostrEvent, Tag } from '../../../schema/event.ts';
import { publishAll } from '../support/acceptance.ts';
import { type Cluster, startCluster, type TestPod } from '../support/cluster.ts';
import { idsOf, newKey } from '../support/keys.ts';

let cluster: Cluster;
let pods: TestPod[];

beforeAll(async () => {
  cluster = await startCluster();
  pods = await cluster.addPods(2, { direct: true });
});
afterAll(() => cluster.stop());

const h = ['h', 'room'];
const naming = (events: NostrEvent[]) => events.map(({ id }) => ['e', id]);
/** A 9005 has to read these in more than one page. */
const LONG = `enormous ${'x '.repeat(100_000)}`;
const MANY: Tag[] = Array.from({ length: 5200 }, (_, i) => ['t', String(i)]);

test.each([
  ['a kind 5', (author, _, messages) => author.sign({ kind: 5, tags: naming(messages) })],
  ['a 9005', (_, owner, messages) => owner.sign({ kind: 9005, tags: [h, ...naming(messages)] })],
  ['a request to vanish', (author) => author.sign({ kind: 62, tags: [['relay', 'ALL_RELAYS']] })],
])('by the answer to %s, another pod shows nothing of what it had shown', async (_, request) => {
  const community = await cluster.community();
  const [{ owner }, author] = [community, newKey()];
  const [writer, reader] = [await community.connect(pods[0], owner, author), await community.connect(pods[1], owner)];
  await publishAll(writer, owner.sign({ kind: 9007, tags: [h] }));
  const messages = [
    author.sign({ kind: 9, tags: [h, ...MANY], content: 'enormous' }),
    ...Array.from({ length: 12 }, (_, i) => author.sign({ kind: 9, tags: [h], content: LONG + i })),
  ];
  const repost = owner.sign({ kind: 16, content: JSON.stringify(messages[1]) });
  await publishAll(writer, ...messages, repost);
  const filters = [
    { kinds: [9, 16] },
    { kinds: [9], '#h': ['room'] },
    { '#t': ['5199'] },
    { ids: idsOf([...messages, repost]) },
    { kinds: [9], search: 'enormous' },
  ];
  const shown = () => Promise.all(filters.map(async (filter) => (await reader.query(filter)).length));
  await expect.poll(shown, { interval: 500 }).toEqual([14, 13, 1, 14, 13]);
  await publishAll(writer, request(author, owner, messages));
  expect(await shown()).toEqual([0, 0, 0, 0, 0]);
});
