import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { npubOf } from '../../../schema/keys.ts';
import { Client, createChannel, keySigner, mentionOf, post, readThread } from '../../client/index.ts';
import { type Deployment, deploy } from '../support/deployment.ts';
import { type Key, newKey } from '../support/keys.ts';
import { type Env, launch, meridian, ROOT } from '../support/relay-process.ts';

/** Most questions are signed with noble, which takes several milliseconds. */
export const SOON = { timeout: 40_000, interval: 150 };

const hexOf = (key: Key) => Buffer.from(key.secret).toString('hex');

/** People in a `members` community at a loopback address, since `fetch` will not set a Host. */
export function peopleAt(url: string, ownerKey: Key) {
  const home = mkdtempSync(join(tmpdir(), 'meridian-sdk-'));
  const clients: Client[] = [];

  function person(key = newKey()) {
    const client = new Client({ url, signer: keySigner(key.secret) });
    const env = { MERIDIAN_URL: url, NOSTR_SECRET_KEY: hexOf(key), XDG_CONFIG_HOME: home };
    clients.push(client);
    const chat = (args: string[], stdin?: string | Uint8Array) => meridian(['chat', ...args], env, stdin);
    return Object.assign(client, { key, pubkey: key.pubkey, npub: npubOf(key.pubkey), env, chat });
  }

  const owner = person(ownerKey);

  async function member() {
    const joined = person();
    await owner.manage('addgrant', joined.pubkey, 'member');
    return joined;
  }

  /** The scripted agent, as the owner's. */
  async function agent(flags: string[] = [], self = person(), always: string[] = []) {
    const { code } = await owner.manage('createinvite', { class: 'agent', kinds: [0, 9, 40003] });
    const log = join(home, `${self.pubkey}.log`);
    const command = ['--', process.execPath, join(ROOT, 'relay/test/sdk/scripted-agent.mjs'), log, ...always];
    const args = ['agent', '--invite', code, ...flags, ...command];
    const running = {
      self,
      args,
      process: await background(args, self.env, /is listening/),
      async restart() {
        running.process = await background(args, self.env, /is listening/);
      },
      prompts: () =>
        existsSync(log)
          ? readFileSync(log, 'utf8')
              .split('\n')
              .slice(0, -1)
              .map((line) => JSON.parse(line))
          : [],
      /** Lets the turns that were told to `hold` end. */
      release: () => writeFileSync(`${log}.go`, ''),
      ask: (by: Client, channel: string, text: string, replyTo?: string) =>
        post(by, { channel, text: `${mentionOf(self.pubkey)} ${text}`, replyTo }),
      /** What it has said in a thread. */
      async said(channel: string, root: string) {
        const { messages } = await readThread(owner, channel, root);
        return messages.filter(({ event }) => event.pubkey === self.pubkey);
      },
      says: (channel: string, root: string, texts: unknown[]) =>
        expect.poll(async () => (await running.said(channel, root)).map(({ text }) => text), SOON).toEqual(texts),
    };
    return running;
  }

  function close() {
    for (const client of clients) client.close();
    rmSync(home, { recursive: true, force: true });
  }

  return {
    url,
    home,
    owner,
    person,
    member,
    agent,
    close,
    channel: (name: string, secret = false) => createChannel(owner, { name, private: secret }),
  };
}

/** A command that runs until the test ends. It resolves once it has printed `ready`. */
export async function background(args: string[], env: Env, ready = /^/) {
  const child = launch(args, env);
  const closed = once(child, 'close');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const end = (signal: NodeJS.Signals) => {
    child.kill(signal);
    return closed;
  };
  onTestFinished(async () => void (await end('SIGTERM')));
  await expect.poll(() => output, { ...SOON, interval: 30 }).toMatch(ready);
  return { output: () => output, closed, end };
}

/** One relay for a file's tests. */
export function workspace(settings: Env = {}) {
  const made = {} as ReturnType<typeof peopleAt> & { deployment: Deployment };
  beforeAll(async () => {
    const deployment = await deploy(settings);
    const { id, owner } = await deployment.community('members');
    await deployment.store.directory.change(id, () => ({ hosts: ['127.0.0.1'] }));
    Object.assign(made, { deployment }, peopleAt(`ws://127.0.0.1:${deployment.relay.port}`, owner));
  });
  afterAll(async () => {
    made.close();
    await made.deployment.stop();
  });
  return made;
}
