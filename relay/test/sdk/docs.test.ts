import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { OWNER_LINK } from '../support/browser.ts';
import { createDataDir } from '../support/postgres.ts';
import { ROOT } from '../support/relay-process.ts';
import { need } from '../support/tools.ts';
import { SOON } from './support.ts';

const firstBlock = (page: string, language: string) =>
  readFileSync(join(ROOT, 'docs', page), 'utf8')
    .split(`\`\`\`${language}\n`)[1]
    .split('\n```')[0];

test('the five commands of docs/agents.md end in an answer, and the program of docs/sdk.md runs', {
  timeout: 120_000,
}, async () => {
  need('PostgreSQL');
  const [home, dataDir] = [mkdtempSync(join(tmpdir(), 'meridian-newcomer-')), await createDataDir()];
  onTestFinished(() => void [home, dataDir].map((folder) => rmSync(folder, { recursive: true })));
  const env = {
    PATH: `${join(home, 'bin')}:${process.env.PATH}`,
    HOME: home,
    npm_config_prefix: home,
    npm_config_offline: 'true',
    MERIDIAN_DATA_DIR: dataDir,
    MERIDIAN_PORT: '0',
  };
  const run = async (line: string, more = {}) =>
    (await promisify(execFile)('sh', ['-c', line], { cwd: ROOT, env: { ...env, ...more } })).stdout;
  async function start(line: string, ready: RegExp, more = {}) {
    const child = spawn('sh', ['-c', `exec ${line}`], { cwd: ROOT, env: { ...env, ...more } });
    const closed = once(child, 'close');
    onTestFinished(async () => void (await (child.kill() && closed)));
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
    await expect.poll(() => output, SOON).toMatch(ready);
    return ready.exec(output)[1];
  }

  const commands = firstBlock('agents.md', 'sh').split('\n');
  expect(commands).toHaveLength(5);
  await run(commands[0]);
  const link = await start(commands[1], OWNER_LINK);
  await run(commands[2].replace('LINK', link));
  await start(commands[3], /is listening/);
  expect(await run(commands[4])).toMatch(/ echo <npub1.*\n {4}You said: hello\n$/);

  // In an open community a stranger's mention starts no turn, so the answer that follows it is to the owner.
  await run('meridian chat post general @echo from a stranger', { NOSTR_SECRET_KEY: '1'.repeat(64) });
  await run(commands[4]);
  const { messages } = JSON.parse(await run('meridian chat read general --json'));
  expect(messages.map(({ replies }) => replies)).toEqual([1, undefined, 1]);

  mkdirSync(join(home, 'node_modules'));
  symlinkSync(ROOT, join(home, 'node_modules/meridian-relay'));
  writeFileSync(join(home, 'greeter.mjs'), firstBlock('sdk.md', 'js'));
  const account = {
    MERIDIAN_URL: new URL(link).origin,
    NOSTR_SECRET_KEY: (await run('meridian chat whoami --secret')).trim(),
  };
  await start(`node ${join(home, 'greeter.mjs')}`, /from a stranger/, account);
  const ping = (await run('meridian chat post general !ping')).trim();
  await expect.poll(() => run(`meridian chat thread ${ping}`), SOON).toMatch('pong');
});
