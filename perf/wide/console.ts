import { execFileSync } from 'node:child_process';
import { chromium, type Page } from 'playwright-core';
import { owner } from '../load/venue.ts';
import type { Feature } from './feature.ts';
import { invites, LOBBY, office, rooms, SIZE, threads, type World } from './world.ts';

const FLAGS = [
  '--disable-gpu',
  '--no-proxy-server',
  '--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND',
];
const IDENTITY = { type: 'browser', pubkey: owner.pubkey, secret: Buffer.from(owner.secret).toString('hex') };

/** A table shows a hundred rows, and says how many are left. */
const rest = (count: number): string => `text=Show more (${(count - 100).toLocaleString('en-GB')} left)`;

/** A page with an empty cache, in which the owner is signed in. */
export async function openBrowser(use: (page: Page) => Promise<unknown>): Promise<void> {
  const executablePath = process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  const browser = await chromium.launch({ executablePath, args: FLAGS });
  try {
    const page = await browser.newPage({ locale: 'en-GB' });
    await page.addInitScript(`localStorage['meridian:identity'] = ${JSON.stringify(JSON.stringify(IDENTITY))}`);
    await use(page);
  } finally {
    await browser.close();
  }
}

/** The owner loads a page with an empty cache, until `shown` is there. */
function visiting(
  place: string,
  shown: (n: number) => string,
  needs: (world: World) => Promise<unknown>,
): Feature['run'] {
  return async ({ world, n, time }) => {
    const [{ host, port }] = [await office(world), await rooms(world), await needs(world)];
    await openBrowser((page) =>
      time(async () => {
        await page.goto(`http://${host}:${port}/#/${place}`, { waitUntil: 'commit' });
        await page.waitForSelector(shown(n));
      }),
    );
  };
}

export const CONSOLE: Feature[] = [
  {
    name: 'console-home',
    about: "the console's first page, among n members",
    n: SIZE.members,
    fixed: true,
    run: visiting('', () => 'text=Your role here is owner', office),
  },
  {
    name: 'console-chat',
    about: "a channel's newest 50 messages, under n replies",
    n: SIZE.messages,
    run: visiting(`channels/${LOBBY}`, () => 'article >> nth=49', threads),
  },
  {
    name: 'console-people',
    about: 'the list of n members',
    n: SIZE.members,
    run: visiting('people', (n) => rest(n + 1), office),
  },
  {
    name: 'console-access',
    about: 'who can read, and the time line, for n members',
    n: SIZE.members,
    run: visiting('access', (n) => `main:has(.lane) >> ${rest(n + 1)}`, office),
  },
  {
    name: 'console-invites',
    about: 'the list of n invites',
    n: SIZE.invites,
    run: visiting('invites', (n) => (n > 100 ? rest(n) : `tbody tr >> nth=${n - 1}`), invites),
  },
];
