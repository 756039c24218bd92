import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Client, createChannel, follow, keySigner, mentionOf, messageDraft } from '../../relay/client/index.ts';
import { type Key, newKey } from '../../relay/test/support/keys.ts';
import { ROOT } from '../../relay/test/support/relay-process.ts';
import { quantile } from '../load/statistics.ts';
import { COMMAND, startMeridian, temporaryFolder } from '../relays/meridian.ts';

const MESSAGES = 2000;
const RUNS = 5;
const MENTIONS = 40;
/** The agent reports each turn to its owner after it has answered. */
const REST_MS = 60;

await using relay = await startMeridian();
const home = temporaryFolder();
const [url, owner, bot] = [`ws://localhost:${relay.port}`, newKey(), newKey()];
const client = new Client({ url, signer: keySigner(owner.secret) });
const envOf = ({ secret }: Key): NodeJS.ProcessEnv => ({
  ...process.env,
  MERIDIAN_URL: url,
  NOSTR_SECRET_KEY: Buffer.from(secret).toString('hex'),
  XDG_CONFIG_HOME: home,
});
const report = (what: string, times: number[]): void =>
  console.log(`${what}: p50 ${quantile(times, 0.5).toFixed(1)} ms, p90 ${quantile(times, 0.9).toFixed(1)} ms`);

async function timeCommand(...args: string[]): Promise<void> {
  const times: number[] = [];
  while (times.length < RUNS) {
    const began = performance.now();
    await promisify(execFile)(process.execPath, [COMMAND, 'chat', ...args], { env: envOf(owner) });
    times.push(performance.now() - began);
  }
  report(`meridian chat ${args.join(' ')}`, times);
}

/** From sending a signed mention until the agent's own process has the prompt. */
async function timeMentions(channel: string): Promise<void> {
  const { code } = await client.manage('createinvite', { class: 'agent', kinds: [9, 40_003] });
  const log = join(home, 'prompts');
  const command = [process.execPath, join(ROOT, 'relay/test/sdk/scripted-agent.mjs'), log];
  const args = [COMMAND, 'agent', '--invite', code, '--', ...command];
  const agent = spawn(process.execPath, args, { env: envOf(bot), stdio: ['ignore', 'pipe', 'inherit'] });
  try {
    await once(agent.stdout, 'data');
    const answers = follow(client, { kinds: [9], authors: [bot.pubkey] }, { after: 0 });
    let root: string | undefined;
    for (const where of ['in a new thread', 'in the same thread']) {
      const times: number[] = [];
      while (times.length < MENTIONS) {
        const text = `${mentionOf(bot.pubkey)} ${times.length}`;
        const mention = owner.sign(messageDraft({ channel, text, replyTo: where.includes('same') ? root : undefined }));
        const sent = performance.timeOrigin + performance.now();
        await Promise.all([client.send(mention), answers.next()]);
        times.push(JSON.parse(readFileSync(log, 'utf8').trimEnd().split('\n').at(-1) as string).at - sent);
        if (where.includes('new')) root = mention.id;
        await sleep(REST_MS);
      }
      report(`a mention ${where}`, times);
    }
  } finally {
    agent.kill();
    await once(agent, 'close');
  }
}

await relay.command('grant', 'add', owner.pubkey, '--host', 'localhost', '--role', 'owner');
const channel = await createChannel(client, { name: 'general' });
const messages = Array.from({ length: MESSAGES }, (_, i) => owner.sign(messageDraft({ channel, text: `note ${i}` })));
await Promise.all(messages.map((event) => client.send(event)));
await sleep(1000);
for (const args of ['--help', 'list', 'read general', 'post general hello', 'search note'])
  await timeCommand(...args.split(' '));
await timeMentions(channel);
client.close();
