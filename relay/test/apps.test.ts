import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import type { FeedItem } from '../../schema/apps.ts';
import { type NostrEvent, nowSeconds } from '../../schema/event.ts';
import { App } from '../client/consumer.ts';
import { eventually, manage } from './support/consumers.ts';
import { type Deployment, deploy, type TestCommunity } from './support/deployment.ts';
import { type Key, newKey } from './support/keys.ts';
import { freePort } from './support/postgres.ts';
import { startRelay } from './support/relay-process.ts';

const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));

let d: Deployment;
/** The one community that `fetch` can reach, since it will not set a Host. */
let local: TestCommunity;
let project: string;
beforeAll(async () => {
  d = await deploy({ MERIDIAN_CONSUMERS: 'none' });
  local = await d.community('members');
  await d.store.directory.change(local.id, () => ({ hosts: [local.host, '127.0.0.1'] }));
  project = mkdtempSync(join(tmpdir(), 'meridian-app-'));
  mkdirSync(join(project, 'node_modules'));
  symlinkSync(CHECKOUT, join(project, 'node_modules/meridian-relay'));
});
afterAll(async () => {
  await d.stop();
  rmSync(project, { recursive: true });
});

const feed = (c: TestCommunity, as: Key, body = {}) => c.call('/feed', { as, body });
const brief = (item: FeedItem) => (item.type === 'event' ? item.event.id : `${item.cause} ${item.id}`);

async function readAll(c: TestCommunity, app: Key, from?: number) {
  const items: FeedItem[] = [];
  for (let after = from; ; ) {
    const { json } = await feed(c, app, { after });
    items.push(...json.items);
    after = json.cursor;
    if (!json.more) return { items, cursor: json.cursor as number };
  }
}

async function workplace(terms: object) {
  const [c, app] = [await d.community('members'), newKey()];
  const client = await c.connect(c.owner);
  const send = async (template: Partial<NostrEvent>) => {
    const event = c.owner.sign(template);
    expect(await client.publish(event)).toMatchObject({ ok: true });
    return event;
  };
  const channel = (id: string, ...flags: string[]) =>
    send({ kind: 9007, tags: [['h', id], ...flags.map((flag) => [flag])] });
  const install = async () => expect((await manage(c, 'installapp', [app.pubkey, terms])).result.role).toBe('app');
  const erase = (event: NostrEvent) => send({ kind: 5, tags: [['e', event.id]] });
  return { c, app, send, channel, install, erase };
}

test('installing again changes only what is named', async () => {
  const { c, app, channel } = await workplace({});
  await channel('one');
  const install = async (...flags: string[]) =>
    JSON.parse((await d.meridian(['app', 'install', app.pubkey, ...flags, '--host', c.host, '--json'])).stdout);
  const { until } = await install('--reads', '1,9', '--channel', 'one', '--until', '90d');
  expect(until).toEqual(expect.any(String));
  expect(await install('--writes', '7')).toMatchObject({
    interest: { kinds: [1, 9], channels: ['one'] },
    kinds: [7],
    until,
  });
  const widened = await install('--reads', 'all', '--all-channels', '--until', 'never');
  expect([widened.interest, widened.kinds, widened.until]).toEqual([{}, [7], null]);
  expect((await install('--writes', 'none')).kinds).toEqual([]);

  const again = async (terms: object) => (await manage(c, 'installapp', [app.pubkey, terms])).result;
  const { since } = await again({ since: nowSeconds() + 1000, kinds: [1] });
  expect(await again({ kinds: [9] })).toMatchObject({ since, inForce: false });
  await manage(c, 'removeapp', [app.pubkey]);
  expect(await again({})).toMatchObject({ kinds: [], inForce: true });
});

test('an app that has expired comes back only with a new end, and with its earlier interest', async () => {
  const { c, app, install } = await workplace({ interest: { kinds: [1] }, until: nowSeconds() + 3 });
  await install();
  await expect.poll(async () => (await manage(c, 'listapps')).result).toEqual([]);
  expect((await manage(c, 'installapp', [app.pubkey, { kinds: [1] }])).error).toMatch(/the end must be after/);
  const { result } = await manage(c, 'installapp', [app.pubkey, { until: nowSeconds() + 1000 }]);
  expect(result.interest).toEqual({ kinds: [1] });
});

test('is installed, listed and removed, and writes only its kinds', async () => {
  const [c, app] = [await d.community('members'), newKey()];
  const run = (...args: string[]) => d.meridian(['app', ...args, '--host', c.host]);
  expect((await run('install', app.pubkey, '--reads', '1,9', '--writes', '7', '--until', '1d')).status).toBe(0);
  expect(JSON.parse((await run('list', '--json')).stdout)).toMatchObject([
    { subject: app.pubkey, interest: { kinds: [1, 9] }, kinds: [7], until: expect.any(String) },
  ]);
  const client = await c.connect(app);
  expect((await client.publish(app.sign({ kind: 7 }))).ok).toBe(true);
  expect((await client.publish(app.sign({ kind: 1 }))).message).toMatch(/^restricted: .* may not write kind 1/);
  expect((await manage(c, 'installapp', [app.pubkey, { kinds: [1] }], app)).error).toMatch(/^restricted:/);
  expect((await manage(c, 'installapp', [c.owner.pubkey])).error).toMatch(/a key of its own/);
  expect((await manage(c, 'installapp', [app.pubkey, { interest: { channels: ['no'] } }])).error).toMatch(
    /no such channel/,
  );
  expect((await manage(c, 'removeapp', [c.owner.pubkey])).error).toMatch(/not an installed app/);
  expect((await feed(c, c.owner)).status).toBe(403);
  expect((await c.call('/feed', { body: {} })).status).toBe(401);
  for (const body of [{ after: -1 }, { after: 1e15 }, { wait: 26 }])
    expect((await feed(c, app, body)).status).toBe(400);

  const { cursor } = await readAll(c, app);
  const waiting = feed(c, app, { after: cursor, wait: 25 });
  expect((await run('remove', app.pubkey)).status).toBe(0);
  await (await c.connect(c.owner)).publish(c.owner.sign());
  expect((await waiting).status).toBe(403);
  expect((await manage(c, 'listapps')).result).toEqual([]);
});

test('its grant ends by itself', async () => {
  const { c, app, install } = await workplace({ interest: { kinds: [1] }, until: nowSeconds() + 4 });
  await install();
  expect((await feed(c, app, { wait: 25 })).status).toBe(403);
});

test('reads in the order of the log from any cursor, over many pages, with deletions', async () => {
  const { c, app, send, install, erase } = await workplace({ interest: { kinds: [0, 1] } });
  const earlier = await send({});
  await install();
  const notes = [];
  for (let i = 0; i < 12; i++) notes.push(await send({ created_at: 5000 - i, content: 'x'.repeat(250_000) }));
  await send({ kind: 7 });
  const first = await readAll(c, app);
  expect(first.items.map(brief)).toEqual(notes.map(({ id }) => id));
  expect((await readAll(c, app, first.items[9].cursor)).items).toEqual(first.items.slice(10));
  expect(brief((await readAll(c, app, 0)).items[0])).toBe(earlier.id);

  await erase(notes[0]);
  const profiles = [await send({ kind: 0, created_at: 1 }), await send({ kind: 0, created_at: 2 })];
  const imported = c.owner.sign();
  await d.meridian(['import', '--host', c.host], JSON.stringify(imported));
  const { items } = await readAll(c, app, first.cursor);
  expect(items.map(brief)).toEqual([
    `deleted ${notes[0].id}`,
    `replaced ${profiles[0].id}`,
    profiles[1].id,
    imported.id,
  ]);
  expect(items.slice(2)).toMatchObject([{ imported: false }, { imported: true }]);
});

test('gets neither the events nor the removals that it could not have seen', async () => {
  const { c, app, send, channel, install, erase } = await workplace({ interest: { kinds: [4, 9] } });
  const say = (id: string) => send({ kind: 9, tags: [['h', id]] });
  await channel('open');
  for (const id of ['closed', 'joined']) await channel(id, 'private');
  await erase(await say('open'));
  await install();
  await erase(await say('joined'));
  await manage(c, 'addgrant', [app.pubkey, 'bot', { channel: 'joined' }]);
  const seen = [await say('open'), await say('joined'), await send({ kind: 4, tags: [['p', app.pubkey]] })];
  const unseen = [await say('closed'), await send({ kind: 4, tags: [['p', newKey().pubkey]] })];
  const { items, cursor } = await readAll(c, app, 0);
  expect(items.map(brief)).toEqual(seen.map(({ id }) => id));

  for (const event of [...unseen, ...seen]) await erase(event);
  const removals = await readAll(c, app, cursor);
  expect(removals.items.map(brief)).toEqual(seen.map(({ id }) => `deleted ${id}`));

  const last = [await say('closed'), await say('joined'), await say('open')];
  for (const id of ['closed', 'joined', 'open']) await send({ kind: 9008, tags: [['h', id]] });
  await eventually(async () => {
    expect(await d.database.admin`select from events where community = ${c.id} and kind = 9`).toHaveLength(0);
  });
  const told = (await readAll(c, app, removals.cursor)).items.map(brief);
  expect(told.sort()).toEqual(
    last
      .slice(1)
      .map(({ id }) => `channel_deleted ${id}`)
      .sort(),
  );
});

test('an interest in a channel leaves out the rest', async () => {
  const { c, app, send, channel, install } = await workplace({ interest: { channels: ['one'], kinds: [9] } });
  for (const id of ['one', 'two']) await channel(id);
  await install();
  const [wanted] = [
    await send({ kind: 9, tags: [['h', 'one']] }),
    await send({ kind: 9, tags: [['h', 'two']] }),
    await send({ kind: 9 }),
  ];
  expect((await readAll(c, app)).items.map(brief)).toEqual([wanted.id]);
});

test('the bot of docs/apps.md answers, and after being away answers what it missed and nothing twice', async () => {
  const docs = readFileSync(join(CHECKOUT, 'docs/apps.md'), 'utf8');
  writeFileSync(join(project, 'bot.mjs'), /```js\n(.*?)```/s.exec(docs)?.[1] as string);
  const bot = newKey();
  const start = () => {
    const env = { RELAY_URL: `ws://127.0.0.1:${d.relay.port}`, BOT_KEY: Buffer.from(bot.secret).toString('hex') };
    const child = spawn(process.execPath, ['bot.mjs'], { cwd: project, env });
    onTestFinished(() => void child.kill());
    const started = { child, output: '', exited: once(child, 'close') };
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (started.output += chunk));
    return started;
  };
  await manage(local, 'installapp', [bot.pubkey, { interest: { kinds: [1, 9] }, kinds: [1, 9] }]);
  const client = await local.connect(local.owner);
  await client.subscribe('pongs', { authors: [bot.pubkey] });
  const pings = [1, 2].map((n) => local.owner.sign({ content: '!ping', tags: [['n', String(n)]] }));

  const first = start();
  await client.publish(pings[0]);
  expect(await client.next('pongs')).toMatchObject({
    content: 'pong',
    tags: expect.arrayContaining([['e', pings[0].id]]),
  });
  await client.publish(local.owner.sign({ kind: 5, tags: [['e', pings[0].id]] }));
  await eventually(() => expect(first.output).toContain(`${pings[0].id} was deleted`));
  first.child.kill();
  await first.exited;

  await client.publish(pings[1]);
  start();
  expect((await client.next('pongs')).tags).toContainEqual(['e', pings[1].id]);
  expect(await client.count({ authors: [bot.pubkey] })).toBe(2);
});

test("the package's declarations type a program that uses the client", async () => {
  writeFileSync(
    join(project, 'typed.mts'),
    `import { App } from 'meridian-relay/consumer';
     for await (const item of new App({ url: '', secretKey: '' }).feed()) {
       if (item.type === 'event') item.event.content satisfies string;
       // @ts-expect-error A removal has no event.
       else item.event;
     }`,
  );
  const flags = ['--noEmit', '--strict', '--module', 'nodenext', '--target', 'es2023', 'typed.mts'];
  const checked = promisify(execFile)(join(CHECKOUT, 'node_modules/.bin/tsc'), flags, { cwd: project });
  expect(await checked.catch((error) => error)).toMatchObject({ stdout: '' });
});

test('the client waits out a relay that is away, throws a refusal, and ends on its signal', async () => {
  const [key, port, stop] = [newKey(), await freePort(), new AbortController()];
  await manage(local, 'installapp', [key.pubkey, { interest: { kinds: [7] }, kinds: [7] }]);
  await d.relay.stop();
  const retries: Error[] = [];
  const app = new App({
    url: `ws://127.0.0.1:${port}`,
    secretKey: key.secret,
    signal: stop.signal,
    onRetry: (e) => retries.push(e),
  });
  const items = app.feed();
  const [next, publishing] = [items.next(), app.publish({ kind: 7 })];
  await eventually(() => expect(retries.length).toBeGreaterThan(1));
  const relay = await startRelay({ ...d.env, MERIDIAN_PORT: String(port) });
  onTestFinished(async () => void (await relay.stop()));
  const event = await publishing;
  expect((await next).value).toMatchObject({ event });
  expect(await app.query({ kinds: [7] })).toEqual([event]);
  await expect(app.publish({ kind: 1 })).rejects.toMatchObject({ status: 403 });
  const waiting = items.next();
  stop.abort();
  expect((await waiting).done).toBe(true);
});
