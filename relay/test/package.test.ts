import { execFile, execFileSync } from 'node:child_process';
import {
  chmodSync,
  chownSync,
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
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
import { type RelayProcess, startRelay } from './support/relay-process.ts';
import { need } from './support/tools.ts';

const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));
const INSTALL = ['install', '--prefer-offline', '--no-audit', '--no-fund', '--engine-strict'];
const INSTALL_MS = 600_000;
const FOR_TESTS = /\.test\.ts$|^relay\/test\/|^perf\//;
/** The compilers, and the libraries that are bundled. */
const FOR_THE_BUILD =
  /^(@types\/.*|assemblyscript|esbuild|typescript|preact|@preact\/.*|idb-keyval|markdown-it|uqr|@\w+protocol\/sdk)$/;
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

/** Its working files, so that uncommitted changes are tested too, but no test and no package that only they need. */
async function commitCheckout(repository: string) {
  const files = await run(CHECKOUT, 'git', 'ls-files', '--cached', '--others', '--exclude-standard');
  for (const file of files.split('\n').filter((name) => !FOR_TESTS.test(name) && existsSync(join(CHECKOUT, name)))) {
    cpSync(join(CHECKOUT, file), join(repository, file));
  }
  const manifest = JSON.parse(readFileSync(join(repository, 'package.json'), 'utf8'));
  const devDependencies = Object.fromEntries(
    Object.entries(manifest.devDependencies).filter(([name]) => FOR_THE_BUILD.test(name)),
  );
  writeFileSync(join(repository, 'package.json'), JSON.stringify({ ...manifest, devDependencies }));
  await run(repository, 'npm', ...INSTALL, '--package-lock-only', '--ignore-scripts');
  await run(repository, 'git', 'init');
  await run(repository, 'git', 'add', '.');
  await run(repository, 'git', '-c', 'user.name=Test', '-c', 'user.email=test@example.com', 'commit', '-m', 'Test');
}

// For a git URL, npm builds the package, packs it as `npm pack` does, and installs that.
describe('installed globally from a git URL, and started for the first time by an ordinary user', () => {
  let relay: RelayProcess;
  let prefix: string;
  beforeAll(async () => {
    need('git');
    need('PostgreSQL');
    const [repository, home] = [join(outside, 'repository'), join(outside, 'home')];
    prefix = join(outside, 'global');
    mkdirSync(home);
    await commitCheckout(repository);
    await run(outside, 'npm', ...INSTALL, '--global', '--prefix', prefix, `git+file://${repository}`);

    const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
    if (user) chownSync(home, user.uid, user.gid);
    const env = { HOME: home, XDG_DATA_HOME: undefined, MERIDIAN_DATA_DIR: undefined };
    relay = await startRelay(env, { main: join(prefix, 'bin/meridian'), cwd: home, ...user });
    return () => relay.stop();
  }, INSTALL_MS);

  test('it serves with ws, and has no copy of uWebSockets.js', () => {
    expect(relay.transport).toBe('ws');
    const installed = readdirSync(join(prefix, 'lib/node_modules/meridian-relay/node_modules'));
    expect(installed).toContain('ws');
    expect(installed.filter((name) => /^uw/i.test(name))).toEqual([]);
  });

  test("git finds the credential helper by name, and gets a token for the repository's address", () => {
    const key = generateSecretKey();
    const PATH = `${join(prefix, 'bin')}:${process.env.PATH}`;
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
