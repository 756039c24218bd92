import { isDeepStrictEqual } from 'node:util';
import type { NostrEvent } from '../../schema/event.ts';
import type { Client } from '../load/client.ts';
import { AUTHORS, TOPICS } from '../load/dataset.ts';
import { pickDistinct, type Random, seededRandom } from '../load/random.ts';
import { OPEN_NOTES, topicFilter } from '../load/traffic.ts';
import { ask, spread } from '../search/ask.ts';
import type { History } from './history.ts';

interface Question {
  filter: object;
  isRight(answer: NostrEvent[]): boolean;
}

/** There is none once every different question has been asked. `serial` counts those before it. */
export type Ask = (history: History, random: Random, serial: number) => Question | undefined;

const CHECK_EVERY = 10;

type Page = [filter: object, limit: number, matches: (event: NostrEvent) => boolean];

/** A page that ends at a random place in the history. */
function page(choose: (history: History, random: Random, last: number) => Page): Ask {
  return (history, random, serial) => {
    const last = random(history.count);
    const [filter, limit, matches] = choose(history, random, last);
    return {
      filter: { ...filter, until: history.start + last, limit },
      isRight: (answer) =>
        (serial + 1) % CHECK_EVERY !== 0 || isDeepStrictEqual(answer, history.newest(last, limit, matches)),
    };
  };
}

export const COLD_PAGES: Record<string, Ask> = {
  '50 of a topic': page(({ hot }, random) => {
    const topic = hot.topics[random(TOPICS)];
    return [topicFilter(OPEN_NOTES, topic), 50, ({ tags }) => tags[0][1] === topic];
  }),
  '50 of an author': page(({ hot }, random) => {
    const author = hot.pubkeys[random(AUTHORS)];
    return [{ authors: [author] }, 50, ({ pubkey }) => pubkey === author];
  }),
  '100 of 150 authors': page(({ hot }, random) => {
    const authors = pickDistinct(random, 150, AUTHORS).map((author) => hot.pubkeys[author]);
    return [{ kinds: [1], authors }, 100, ({ pubkey }) => authors.includes(pubkey)];
  }),
  '500 of anything': page(() => [{}, 500, () => true]),
  'one by its id': page((history, _random, last) => [{ ids: [history.idOf(last)] }, 1, () => true]),
};

/** One reader asks `count` questions of each sort, and the times to EOSE are printed. */
export async function timeEach(
  client: Client,
  history: History,
  sorts: Record<string, Ask>,
  count: number,
): Promise<void> {
  for (const [name, next] of Object.entries(sorts)) {
    const random = seededRandom(name);
    const ms: number[] = [];
    while (ms.length < count) {
      const question = next(history, random, ms.length);
      if (!question) break;
      const asked = performance.now();
      const answer = await ask(client, question.filter);
      ms.push(performance.now() - asked);
      if (!question.isRight(answer)) throw new Error(`wrong answer to ${JSON.stringify(question.filter)}`);
    }
    console.log(`  ${name}: ${spread(ms)}`);
  }
}
