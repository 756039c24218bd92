import { randomUUID } from 'node:crypto';
import { type NostrEvent, nowSeconds } from '../../schema/event.ts';
import { OWNER, sendAll, type Workspace } from '../load/community.ts';
import { Connections } from '../load/connections.ts';
import { encodeMessage } from '../load/frames.ts';
import { seededRandom } from '../load/random.ts';
import { createSigner, throwawayKey } from '../load/signer.ts';
import { quantile } from '../load/statistics.ts';
import { writeNote } from '../load/traffic.ts';
import { eventsIn, expectEvents } from '../workloads/answers.ts';
import { type Play, secondsSince } from '../workloads/workload.ts';
import type { Stage, Trial } from './trial.ts';

const PAGE = 50;
const MESSAGES = 30_000;
const QUIET_MESSAGES = 200;
const WAVE = 500;
/** As long as the ids that workspace clients make. */
const CHANNELS = Array.from({ length: 1000 }, () => randomUUID());
const QUIET_CHANNELS = CHANNELS.slice(-10);
const BUSY_CHANNELS = CHANNELS.slice(0, -10);

const READERS = {
  many: { name: '1000 channels', key: OWNER, topics: CHANNELS },
  few: { name: '10 channels', key: throwawayKey('reader of few'), topics: CHANNELS.slice(0, 10) },
  quiet: { name: '10 quiet channels', key: throwawayKey('reader of quiet'), topics: QUIET_CHANNELS },
};

type Reader = (typeof READERS)['many' | 'few'];

let history: Promise<NostrEvent[]> | undefined;

/** The quiet channels' messages are the oldest, and each message has a second of its own. Returns the newest first. */
async function writeHistory(workspace: Workspace): Promise<NostrEvent[]> {
  const [random, sign] = [seededRandom('pages'), createSigner(randomUUID())];
  const start = nowSeconds() - MESSAGES;
  const events = Array.from({ length: MESSAGES }, (_, index) => {
    const among = index < QUIET_MESSAGES ? QUIET_CHANNELS : BUSY_CHANNELS;
    return sign(OWNER, writeNote(workspace, random, { topic: among[random(among.length)], createdAt: start + index }));
  });
  await workspace.enrol(Object.values(READERS));
  using connections = new Connections(workspace.relay.urls);
  const writers = await workspace.connect(connections, 1, () => READERS.many);
  for (let at = 0; at < MESSAGES; at += WAVE) {
    await sendAll(
      connections,
      writers,
      events.slice(at, at + WAVE).map((event) => encodeMessage('EVENT', event)),
    );
  }
  return events.reverse();
}

/** Asks for the newest page again and again, one request at a time, and checks each round's first answer. */
async function preparePages(
  { library }: Stage,
  connections: Connections,
  reader: Reader,
  named: boolean,
): Promise<Play> {
  history ??= writeHistory(library);
  const own = new Set<string>(reader.topics);
  const events = (await history).filter(({ tags }) => own.has(tags[0][1])).slice(0, PAGE);
  const [client] = await library.connect(connections, 1, () => reader);
  const request = encodeMessage('REQ', 'page', {
    kinds: [library.kind],
    '#h': named ? reader.topics : undefined,
    limit: PAGE,
  });
  return async ({ seconds }) => {
    const messages: string[] = [];
    const delays: number[] = [];
    const started = performance.now();
    let sentAt = started;
    let done = false;
    client.onEvent = (bytes, start, end) => delays.length === 0 && messages.push(bytes.toString('utf8', start, end));
    client.onEose = () => {
      delays.push(performance.now() - sentAt);
      done = secondsSince(started) >= seconds / 3;
      sentAt = performance.now();
      client.send(done ? encodeMessage('CLOSE', 'page') : request);
    };
    client.send(request);
    await connections.until('EOSE', () => done);
    expectEvents('wrong page', eventsIn(messages, 'page'), { events, ordered: true });
    return { value: quantile(delays, 0.5), operations: delays.length, checked: 1 };
  };
}

function pages(name: string, readers: Reader[], named: boolean): Trial {
  return {
    name,
    unit: 'ms p50',
    operation: 'page',
    better: 'lower',
    bound: { ratio: 3 },
    contenders: (stage) =>
      readers.map((reader) => ({
        name: reader.name,
        relay: stage.library.relay,
        held: MESSAGES,
        prepare: (connections) => preparePages(stage, connections, reader, named),
      })),
  };
}

export const PAGES = [
  pages('broadPage', [READERS.many, READERS.few], false),
  pages('namedPage', [READERS.many, READERS.few], true),
  pages('quietPage', [READERS.quiet, READERS.few], false),
];
