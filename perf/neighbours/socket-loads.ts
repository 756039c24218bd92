import { randomBytes } from 'node:crypto';
import { newcomer, times } from '../load/venue.ts';
import { emptyCommunity, libraryHost } from './communities.ts';
import { type Load, load } from './load.ts';
import type { Noise } from './noise.ts';

const EPHEMERAL = 20_100;
const word = (): string => randomBytes(3).toString('hex');
export const manyTags = (): string[][] => times(10_000, () => ['t', word()]);

/** Sockets that each open some subscriptions and keep them. */
function subscribers(
  noise: Noise,
  count: number,
  each: number,
  filters: () => object[],
  reading = true,
): Promise<unknown> {
  return noise.clients(count, async (index) => {
    const client = await noise.connect(index);
    for (let n = 0; n < each && noise.playing; n++) await client.insist(['REQ', `s${n}`, ...filters()]);
    if (!reading) client.socket.pause();
    await noise.hold();
  });
}

function publishers(noise: Noise, count: number, template: () => object): Promise<unknown> {
  return noise.sockets(count, (socket) => socket.ask(['EVENT', newcomer().sign(template())]));
}

function repeating(name: string, about: string, sockets: number, message: () => object): Load {
  const play = (noise: Noise): Promise<unknown> => noise.sockets(sockets, (socket) => socket.ask(message()));
  return { name, about, prepare: libraryHost, play };
}

export const SOCKET_LOADS: Load[] = [
  load({
    name: 'unread',
    about: '200 listeners stop reading while articles of 200 KB are published',
    prepare: emptyCommunity,
    play: (noise) =>
      Promise.all([
        subscribers(noise, 200, 1, () => [{ kinds: [30_023], limit: 0 }], false),
        publishers(noise, 1, () => ({ kind: 30_023, content: randomBytes(100_000).toString('hex') })),
      ]),
  }),
  load({
    name: 'filter-values',
    about: '40 sockets hold 250,000 filter values each',
    seconds: 45,
    prepare: emptyCommunity,
    play: (noise) => subscribers(noise, 40, 5, () => times(10, () => ({ '#t': times(5000, word), limit: 0 }))),
  }),
  load({
    name: 'open-filters',
    about: '8 sockets hold 1,024 subscriptions of 50 filters with no key, and ephemeral events follow',
    seconds: 25,
    prepare: emptyCommunity,
    play: (noise) =>
      Promise.all([
        subscribers(noise, 8, 1024, () => times(50, (until) => ({ until, limit: 0 }))),
        publishers(noise, 4, () => ({ kind: EPHEMERAL })),
      ]),
  }),
  load({
    name: 'fan-out',
    about: '100 sockets hold 50 subscriptions that all match, and ephemeral events of 10 KB follow',
    prepare: emptyCommunity,
    play: (noise) =>
      Promise.all([
        subscribers(noise, 100, 50, () => [{ kinds: [EPHEMERAL] }]),
        publishers(noise, 4, () => ({ kind: EPHEMERAL, content: 'x'.repeat(10_000) })),
      ]),
  }),
  repeating('prefix-search', '100 sockets send searches for a one-letter prefix', 100, () => [
    'REQ',
    's',
    { search: 'tnsrh'[Math.floor(Math.random() * 5)], search_mode: 'prefix', limit: 100 },
  ]),
  repeating('large-queries', '20 sockets ask for 50 filters of 2,000 events', 20, () => [
    'REQ',
    's',
    ...times(50, (topic) => ({ '#t': [`topic-${topic}`], limit: 2000 })),
  ]),
  repeating('counts', '50 sockets count 100,000 events', 50, () => ['COUNT', 'c', { kinds: [1] }]),
  repeating('negentropy', '20 sockets open sessions over 100,000 events', 20, () => [
    'NEG-OPEN',
    `n${Math.floor(Math.random() * 8)}`,
    {},
    '6100000200',
  ]),
  load({
    name: 'large-events',
    about: '20 sockets publish events of 10,000 tags',
    prepare: emptyCommunity,
    play: (noise) => publishers(noise, 20, () => ({ tags: manyTags() })),
  }),
  load({
    name: 'forgeries',
    about: '20 sockets send events with wrong signatures, and do not wait for the answers',
    prepare: emptyCommunity,
    play(noise) {
      const forged = times(1000, () => JSON.stringify(['EVENT', { ...newcomer().sign(), sig: newcomer().sign().sig }]));
      let next = 0;
      return noise.sockets(20, (socket) => socket.send(forged[next++ % forged.length]));
    },
  }),
  load({
    name: 'nonsense',
    about: '10 sockets send messages of 1 MB that are all empty objects, and do not wait for the answers',
    prepare: emptyCommunity,
    play(noise) {
      const message = JSON.stringify(['REQ', 's', ...times(340_000, () => ({}))]);
      return noise.sockets(10, (socket) => socket.send(message));
    },
  }),
  load({
    name: 'unfinished-messages',
    about: '600 sockets send 1 MB of a message and never end it',
    prepare: emptyCommunity,
    play(noise) {
      const beginning = Buffer.alloc(1_000_000, ' ');
      return noise.clients(600, async (index) => {
        await (await noise.connect(index)).send(beginning, { fin: false });
        await noise.hold();
      });
    },
  }),
  load({
    name: 'reconnects',
    about: '50 clients connect, authenticate and leave',
    prepare: emptyCommunity,
    play: (noise) => noise.clients(50, async (index) => (await noise.connect(index, newcomer())).socket.terminate()),
  }),
];
