import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { firstBlock } from '../guides/page.ts';
import { openTerminal } from '../guides/terminal.ts';
import { OWNER_LINK } from '../support/browser.ts';
import { createDataDir } from '../support/postgres.ts';
import { ROOT } from '../support/relay-process.ts';
import { SOON } from './support.ts';

test('the five commands of docs/agents.md end in an answer, and the program of docs/sdk.md runs', {
  timeout: 120_000,
}, async () => {
  const dataDir = await createDataDir();
  onTestFinished(() => rmSync(dataDir, { recursive: true }));
  const { home, type } = openTerminal({ MERIDIAN_DATA_DIR: dataDir, MERIDIAN_PORT: '0' });
  async function run(line: string) {
    const { status, output } = await type(line);
    expect(status, output()).toBe(0);
    return output();
  }
  async function start(line: string, ready: RegExp) {
    const { output } = await type(`${line.replace(/ #.*/, '')} &`);
    await expect.poll(output, SOON).toMatch(ready);
    return ready.exec(output())[1];
  }

  const commands = firstBlock('docs/agents.md', 'sh').split('\n');
  expect(commands).toHaveLength(5);
  await run(`cd '${ROOT}'`);
  await run(commands[0]);
  const link = await start(commands[1], OWNER_LINK);
  await run(commands[2].replace('LINK', link));
  await start(commands[3], /is listening/);
  expect(await run(commands[4])).toMatch(/ echo <npub1.*\n {4}You said: hello\n$/);

  // In an open community a stranger's mention starts no turn, so the answer that follows it is to the owner.
  await run(`NOSTR_SECRET_KEY=${'1'.repeat(64)} meridian chat post general @echo from a stranger`);
  await run(commands[4]);
  const { messages } = JSON.parse(await run('meridian chat read general --json'));
  expect(messages.map(({ replies }) => replies)).toEqual([1, undefined, 1]);

  writeFileSync(join(home, 'greeter.mjs'), firstBlock('docs/sdk.md', 'js'));
  await run(`export MERIDIAN_URL=${new URL(link).origin} NOSTR_SECRET_KEY=$(meridian chat whoami --secret)`);
  await start('node ~/greeter.mjs', /from a stranger/);
  const ping = (await run('meridian chat post general !ping')).trim();
  await expect.poll(() => run(`meridian chat thread ${ping}`), SOON).toMatch('pong');
});
