import { execFile, execFileSync } from 'node:child_process';
import {
  chmodSync,
  chownSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { finalizeEvent, generateSecretKey, getPublicKey } from 'nostr-tools/pure';
import { Relay, useWebSocketImplementation } from 'nostr-tools/relay';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import WebSocket from 'ws';
import { createKey, launchBrowser, OWNER_LINK, press } from './support/browser.ts';
import { createDataDir } from './support/postgres.ts';
import { type RelayProcess, startRelay } from './support/relay-process.ts';
import { need } from './support/tools.ts';

const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));
const INSTALL = ['install', '--prefer-offline', '--no-audit', '--no-fund', '--engine-strict'];
const INSTALL_MS = 300_000;
const PATIENT = { timeout: 20_000 };
const NOBODY = 65534;
/** NIP-70: the relay takes an event with this tag only from its authenticated author. */
const PROTECTED = [['-']];

const run = async (cwd: string, program: string, ...args: string[]) =>
  (await promisify(execFile)(program, args, { cwd })).stdout.trim();

let outside: string;
beforeAll(() => {
  outside = mkdtempSync(join(tmpdir(), 'meridian-package-'));
  chmodSync(outside, 0o755);
  useWebSocketImplementation(WebSocket);
});
afterAll(() => rmSync(outside, { recursive: true, force: true }));

describe('installed from npm pack, and started for the first time by an ordinary user', () => {
  let relay: RelayProcess;
  beforeAll(async () => {
    need('PostgreSQL');
    const [project, home] = [join(outside, 'project'), join(outside, 'home')];
    for (const folder of [project, home]) mkdirSync(folder);
    const tarball = await run(CHECKOUT, 'npm', 'pack', '--silent', '--ignore-scripts', '--pack-destination', outside);
    await run(project, 'npm', ...INSTALL, '--prefix', project, join(outside, tarball));

    const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
    if (user) chownSync(home, user.uid, user.gid);
    const env = { HOME: home, XDG_DATA_HOME: undefined, MERIDIAN_DATA_DIR: undefined };
    relay = await startRelay(env, { main: join(project, 'node_modules/.bin/meridian'), cwd: home, ...user });
    return () => relay.stop();
  }, INSTALL_MS);

  test('it serves with ws, and has no copy of uWebSockets.js', () => {
    expect(relay.transport).toBe('ws');
    expect(readdirSync(join(outside, 'project/node_modules')).filter((name) => /^uw/i.test(name))).toEqual([]);
  });

  test("git finds the credential helper by name, and gets a token for the repository's address", () => {
    need('git');
    const key = generateSecretKey();
    const PATH = `${join(outside, 'project/node_modules/.bin')}:${process.env.PATH}`;
    writeFileSync(join(outside, 'key'), Buffer.from(key).toString('hex'));
    const url = 'https://relay.test/git/owner/tool';
    const config = ['-c', 'credential.helper=meridian --key-file ~/key', '-c', 'credential.useHttpPath=true'];
    const env = { PATH, HOME: outside, GIT_CONFIG_NOSYSTEM: '1', GIT_TERMINAL_PROMPT: '0' };
    const answer = execFileSync('git', [...config, 'credential', 'fill'], { cwd: outside, env, input: `url=${url}\n` });
    const token = JSON.parse(atob(/^password=(.*)$/m.exec(answer.toString())?.[1] ?? ''));
    expect(token).toMatchObject({ pubkey: getPublicKey(key), tags: expect.arrayContaining([['u', url]]) });
  });

  test('the printed link opens the console, and makes its opener the owner', async () => {
    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    await expect.poll(relay.output, PATIENT).toMatch(OWNER_LINK);
    const page = await browser.open(OWNER_LINK.exec(relay.output())?.[1] as string);
    await createKey(page, 'Ada');
    await press(page, 'Become the owner');
    await page.getByRole('link', { name: 'Settings' }).waitFor();
  });

  test('nostr-tools authenticates, publishes, queries and subscribes', async () => {
    const key = generateSecretKey();
    const note = (content: string) =>
      finalizeEvent({ kind: 1, created_at: 1_700_000_000, tags: PROTECTED, content }, key);
    const client = await Relay.connect(relay.url);
    onTestFinished(() => client.close());

    await expect(client.publish(note('stored'))).rejects.toThrow('auth-required:');
    await client.auth(async (template) => finalizeEvent(template, key));
    await client.publish(note('stored'));

    const seen: string[] = [];
    client.subscribe([{ authors: [getPublicKey(key)] }], {
      onevent: (event) => seen.push(event.content),
      oneose: () => seen.push('EOSE'),
      eoseTimeout: 60_000,
    });
    await expect.poll(() => seen, PATIENT).toEqual(['stored', 'EOSE']);
    await client.publish(note('live'));
    await expect.poll(() => seen, PATIENT).toEqual(['stored', 'EOSE', 'live']);
  });
});

test('installed globally from a git URL, it builds itself and serves', { timeout: INSTALL_MS }, async () => {
  need('git');
  need('PostgreSQL');
  // A repository of the working files, so that uncommitted changes are tested too.
  const [repository, prefix] = [join(outside, 'repository'), join(outside, 'global')];
  const files = await run(CHECKOUT, 'git', 'ls-files', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\n').filter((name) => existsSync(join(CHECKOUT, name)))) {
    cpSync(join(CHECKOUT, file), join(repository, file));
  }
  await run(repository, 'git', 'init');
  await run(repository, 'git', 'add', '.');
  await run(repository, 'git', '-c', 'user.name=Test', '-c', 'user.email=test@example.com', 'commit', '-m', 'Test');
  await run(outside, 'npm', ...INSTALL, '--global', '--prefix', prefix, `git+file://${repository}`);

  const dataDir = await createDataDir();
  onTestFinished(() => rmSync(dataDir, { recursive: true }));
  const relay = await startRelay({ MERIDIAN_DATA_DIR: dataDir }, { main: join(prefix, 'bin/meridian'), cwd: outside });
  onTestFinished(async () => void (await relay.stop()));
  const client = await Relay.connect(relay.url);
  onTestFinished(() => client.close());
  const event = finalizeEvent({ kind: 1, created_at: 1_700_000_000, tags: [], content: '' }, generateSecretKey());
  expect(await client.publish(event)).toBe('');
});
