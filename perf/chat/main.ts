import { ok } from 'node:assert/strict';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { Client } from '../../relay/test/support/client.ts';
import { Kind } from '../../schema/kinds.ts';
import { benchmark } from '../harness/options.ts';
import { BACKDATING } from '../load/community.ts';
import { quantile } from '../load/statistics.ts';
import { newcomer, owner, pTags, publish, times, Venue } from '../load/venue.ts';
import { type OwnRelay, startMeridian, temporaryFolder } from '../relays/meridian.ts';
import { openBrowser } from '../wide/console.ts';

const [MESSAGES, CHANNELS, UNREAD, PEOPLE] = [100_000, 500, 20, 20];
const HOST = 'chat.localhost';
const RUNS = 5;
const SCROLLED = 4000;

/** Of the large channel's messages, one in five has a reaction and one in twenty a reply. */
async function fill(relay: OwnRelay): Promise<void> {
  const venue = await Venue.create({ relay }, 'chat', 'members');
  const people = times(PEOPLE, newcomer);
  const client = await venue.connect(owner);
  const ids = ['large', ...times(CHANNELS - 1, (i) => `room-${i}`)];
  await publish(client, [
    owner.sign({ kind: Kind.addMember, tags: pTags(people) }),
    ...ids.map((id) => owner.sign({ kind: Kind.createGroup, tags: [['h', id]] })),
  ]);
  for (const person of people) await client.auth(person);
  const post = (i: number, channel: string, kind: number, content: string, ...tags: string[][]) =>
    people[i % PEOPLE].sign({ kind, content, tags: [['h', channel], ...tags] });
  const messages = times(MESSAGES, (i) =>
    post(i, 'large', Kind.message, `Note ${i}. The **build** took \`${i % 90} s\`.`),
  );
  await publish(client, [
    ...people.map((person, i) => person.sign({ kind: Kind.profile, content: JSON.stringify({ name: `Person ${i}` }) })),
    ...messages,
    ...times(MESSAGES / 5, (i) => post(i, 'large', Kind.reaction, '+', ['e', messages[5 * i].id])),
    ...times(MESSAGES / 20, (i) => post(i, 'large', Kind.message, 'Why?', ['e', messages[20 * i].id, '', 'root'])),
    ...ids.slice(1).flatMap((id) => times(UNREAD, (i) => post(i, id, Kind.message, `Unread ${i}.`))),
  ]);
  await venue.caughtUp();
}

async function report(what: string, measure: (run: number) => Promise<number>): Promise<void> {
  const ms: number[] = [];
  for (let run = 0; run < RUNS; run++) ms.push(await measure(run));
  console.log(`${what}: median ${Math.round(quantile(ms, 0.5))} ms, of ${ms.map(Math.round).join(', ')}`);
}

/** Resolves in the page, to its clock in the frame after a message with this text is there. */
const shown = (text: string): string => `new Promise(function look(resolve) {
  const found = [...document.querySelectorAll('article .text')].some((each) => each.textContent.startsWith('${text}'));
  requestAnimationFrame(() => (found ? resolve(performance.now()) : look(resolve)));
})`;

const going = (page: Page, place: string, text: string): Promise<number> =>
  page.evaluate(
    `(async (began) => { location.hash = '#/${place}'; return (await ${shown(text)}) - began; })(performance.now())`,
  );

async function measure(port: number, page: Page): Promise<void> {
  const client = await Client.connect(port, { host: HOST });
  await client.auth(owner);
  await report(`The feed of ${CHANNELS} channels`, async () => {
    const began = performance.now();
    const [feed] = await client.query({ kinds: [Kind.feed] });
    ok(JSON.parse(feed.content).channels.length === CHANNELS);
    return performance.now() - began;
  });
  const [early] = await client.query({ kinds: [Kind.message], '#h': ['large'], order: 'accepted', after: 0, limit: 1 });
  await client.close();
  const newest = `Note ${MESSAGES - 1}.`;
  await report('Loading the console at the large channel', async () => {
    await page.goto('about:blank');
    await page.goto(`http://${HOST}:${port}/#/channels/large`, { waitUntil: 'commit' });
    return page.evaluate(shown(newest));
  });
  const fromElsewhere = (place: string, text: string) => async (run: number) => {
    await going(page, `channels/room-${run}`, 'Unread');
    return going(page, place, text);
  };
  await report('Opening a link to its oldest message', fromElsewhere(`channels/large?at=${early.id}`, 'Note 0.'));
  await report('Opening it from another channel', fromElsewhere('channels/large', newest));

  const tools = await page.context().newCDPSession(page);
  for (let back = SCROLLED / 4; back <= SCROLLED; back += SCROLLED / 4) {
    const began = performance.now();
    await page.evaluate(`new Promise(function scroll(resolve) {
      document.querySelector('.scroller').scrollTop = 0;
      const top = Number(/\\d+/.exec(document.querySelector('article .text').textContent));
      requestAnimationFrame(() => (top <= ${MESSAGES - back} ? resolve() : scroll(resolve)));
    })`);
    const seconds = ((performance.now() - began) / 1000).toFixed(1);
    await tools.send('HeapProfiler.collectGarbage');
    const [{ usedSize }, { nodes }] = [
      await tools.send('Runtime.getHeapUsage'),
      await tools.send('Memory.getDOMCounters'),
    ];
    console.log(
      `${back} messages back, after ${seconds} s more: ${(usedSize / 2 ** 20).toFixed(1)} MB of heap, ${nodes} nodes`,
    );
  }
}

const { data } = benchmark(
  'perf:chat',
  `Times the console in a channel of ${MESSAGES} messages, among ${CHANNELS} channels.`,
)
  .option('--data <folder>', 'keeps the community there. A run that finds none only makes it')
  .parse()
  .opts<{ data?: string }>();

const folder = data ?? temporaryFolder();
const filled = existsSync(join(folder, 'data'));
await using relay = await startMeridian(join(folder, 'data'), { MERIDIAN_CEILINGS: BACKDATING });
if (!filled) await fill(relay);
if (filled || !data) await openBrowser((page) => measure(relay.port, page));
