import { AUTHORS, type Dataset, eventOf, idOf, TOPICS } from '../load/dataset.ts';
import { encodeMessage } from '../load/frames.ts';
import { pickDistinct, type Random, seededRandom } from '../load/random.ts';
import { topicFilter } from '../load/traffic.ts';
import { type Answer, eventsIn, expectEvents } from './answers.ts';
import { type Context, Demand, type Play, secondsSince, type Workload } from './workload.ts';

const READERS = 32;
const SAMPLE_EVERY = 97;
const MAX_SAMPLES = 20;

interface Question {
  filter: object;
  limit?: number;
  /** Whether the data set's event with this number belongs in the answer: the filter, said a second way. */
  matches(index: number): boolean;
}

type Ask = (context: Context, random: Random) => Question;

interface Request {
  open: Buffer;
  close: Buffer;
  sample?: { id: string; question: Question; messages: string[] };
}

function rightAnswer(dataset: Dataset, { limit, matches }: Question): Answer {
  const events: Answer['events'] = [];
  for (let index = dataset.count - 1; index >= 0 && events.length !== limit; index--) {
    if (matches(index)) events.push(eventOf(dataset, index));
  }
  return { events, ordered: limit !== undefined };
}

function encodeRequest(question: Question, id: string, serial: number): Request {
  const sampled = serial % SAMPLE_EVERY === 0 && serial < SAMPLE_EVERY * MAX_SAMPLES;
  return {
    open: encodeMessage('REQ', id, { ...question.filter, limit: question.limit }),
    close: encodeMessage('CLOSE', id),
    sample: sampled ? { id, question, messages: [] } : undefined,
  };
}

/** Each reader asks, reads to EOSE, then closes the subscription and asks again in one write. */
async function prepareQueries(context: Context, ask: Ask): Promise<Play> {
  const { connections, traffic, dataset } = context;
  const readers = await traffic.connect(connections, READERS, () => ({ topics: dataset.topics }));
  const demand = new Demand(10_000);
  return async ({ seconds, seed, index }) => {
    const random = seededRandom(seed);
    const requests = Array.from({ length: READERS + demand.for(seconds) }, (_, serial) =>
      encodeRequest(ask(context, random), `q${index}:${serial}`, serial),
    );
    const started = performance.now();
    let asked = 0;
    let answered = 0;
    for (const reader of readers) {
      let request = requests[asked++];
      reader.onEvent = (bytes, start, end) => request.sample?.messages.push(bytes.toString('utf8', start, end));
      reader.onEose = () => {
        answered++;
        const { close } = request;
        const more = asked < requests.length && secondsSince(started) < seconds;
        if (more) request = requests[asked++];
        reader.send(more ? Buffer.concat([close, request.open]) : close);
      };
      reader.send(request.open);
    }
    await connections.until('EOSE', () => answered === asked);
    const value = answered / secondsSince(started);
    demand.record(value);

    const answers = requests.slice(0, asked).flatMap(({ sample }) => {
      if (!sample) return [];
      const expected = rightAnswer(dataset, sample.question);
      const events = eventsIn(sample.messages, sample.id);
      expectEvents(`wrong answer to ${JSON.stringify(sample.question.filter).slice(0, 200)}`, events, expected);
      return [{ events, ordered: expected.ordered }];
    });
    return { value, operations: answered, checked: answers.length, answers };
  };
}

function queries(name: string, ask: Ask): Workload {
  const prepare = (context: Context): Promise<Play> => prepareQueries(context, ask);
  return { name, unit: 'requests/s', operation: 'request', better: 'higher', schedule: 'timed', prepare };
}

const newestInTopic: Ask = ({ traffic, dataset }, random) => {
  const topic = random(TOPICS);
  const filter = topicFilter(traffic, dataset.topics[topic]);
  return { filter, limit: 50, matches: (index) => dataset.topicOf[index] === topic };
};

export const timeline = queries('timeline', newestInTopic);

export const scrollback = queries('scrollback', (context, random) => {
  const { filter, limit, matches } = newestInTopic(context, random);
  const last = random(context.dataset.count);
  const until = context.dataset.start + last;
  return { filter: { ...filter, until }, limit, matches: (index) => index <= last && matches(index) };
});

export const feed = queries('feed', ({ traffic, dataset }, random) => {
  const authors = pickDistinct(random, 150, AUTHORS);
  const filter = { kinds: [traffic.kind], authors: authors.map((author) => dataset.pubkeys[author]) };
  return { filter, limit: 100, matches: (index) => authors.includes(index % AUTHORS) };
});

export const replies = queries('replies', ({ dataset }, random) => {
  const parents = pickDistinct(random, 20, dataset.count);
  const filter = { '#e': parents.map((parent) => idOf(dataset, parent)) };
  return { filter, matches: (index) => dataset.parentOf[index] >= 0 && parents.includes(dataset.parentOf[index]) };
});

export const byId = queries('byId', ({ dataset }, random) => {
  const wanted = random(dataset.count);
  return { filter: { ids: [idOf(dataset, wanted)] }, matches: (index) => index === wanted };
});
