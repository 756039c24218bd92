import { bech32 } from '@scure/base';
import type { Command } from 'commander';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { ownerInCode } from '../../../schema/invite-code.ts';
import { npubOf, readSecretKey } from '../../../schema/keys.ts';
import { KEPT_TURNS, type ObserverFrame } from '../../../schema/observer.ts';
import { createChannel, listChannels } from '../../client/channels.ts';
import type { Client } from '../../client/client.ts';

import { findPerson, updateProfile } from '../../client/people.ts';
import { print } from '../../core/command-line/output.ts';
import { subcommand, wholeNumber } from '../../core/command-line/parsers.ts';
import { configPath, keptKey, rememberUrl, userKey } from '../client/account.ts';
import { withClient } from '../client/connect.ts';
import { claimInvite, readLink } from '../client/join.ts';
import { addReadCommands } from './read.ts';
import { describeFrame } from './text.ts';
import { addWriteCommands } from './write.ts';

/** It brings a second copy of the curves, which every other command can do without. */
const observer = (): Promise<typeof import('../../client/observer.ts')> => import('../../client/observer.ts');

async function join(link: string, { name }: { name?: string }, command: Command): Promise<void> {
  const { url, code, forOwner } = readLink(link);
  if (ownerInCode(code))
    throw new Failure(EXIT.usage, 'That invite is for an agent. Give it to: meridian agent --invite');
  const key = userKey() ?? keptKey(configPath('key'));
  const work = async (client: Client): Promise<void> => {
    if (forOwner) await client.manage('claimowner', code);
    else if (code) await claimInvite(client, code);
    else await client.query({ limit: 1 });
    rememberUrl(client.address);
    if (forOwner && (await listChannels(client)).length === 0) await createChannel(client, { name: 'general' });
    if (name) await updateProfile(client, { name, display_name: name });
    const npub = npubOf(await client.requireSigner().getPublicKey());
    print(command, { url: client.address, npub }, () => `Joined ${client.address} as ${npub}.`);
  };
  await withClient(work, { url, key });
}

function whoami({ secret }: { secret?: true }, command: Command): Promise<void> {
  return withClient(async (client) => {
    const npub = npubOf(await client.requireSigner().getPublicKey());
    const bytes = secret && readSecretKey(userKey() ?? '');
    const nsec = bytes && bech32.encodeFromBytes('nsec', bytes);
    if (secret && !nsec) throw new Error('Only your signer has the secret key.');
    print(command, { url: client.address, npub, nsec }, () => nsec ?? npub);
  });
}

async function watch(who: string, options: { last: number; follow: boolean }, command: Command): Promise<void> {
  const { replayTurns, watchAgent } = await observer();
  const agent = await withClient((client) => findPerson(client, who));
  const frame = (each: ObserverFrame): void => print(command, each, describeFrame);
  const work = async (client: Client): Promise<void> => {
    for (const each of (await replayTurns(client, agent, options.last)).flat()) frame(each);
    if (!options.follow) return;
    await new Promise((_, reject) => {
      const listening = (): void => console.error('Watching. Only its owner sees what an agent does.');
      watchAgent(client, agent, { frame, listening, closed: (refusal) => refusal.retryMs ?? reject(refusal) }).catch(
        reject,
      );
    });
  };
  await withClient(work, { lasting: options.follow });
}

export function addChatCommands(program: Command): void {
  const chat = subcommand(
    program,
    'chat',
    'read and write in a community, as the key in NOSTR_SECRET_KEY at MERIDIAN_URL',
  )
    // As when `head` has read enough.
    .hook('preAction', () => void process.stdout.on('error', () => process.exit()));
  subcommand(
    chat,
    'join <link>',
    "take an invite or the first owner's link, and use that community from now on; makes a key if you have none",
  )
    .option('--name <name>', 'what to call you')
    .action(join);
  subcommand(chat, 'whoami', 'print your public key').option('--secret', 'print the secret key instead').action(whoami);
  addReadCommands(chat);
  addWriteCommands(chat);
  subcommand(chat, 'watch <agent>', "print your agent's last turns, and then its progress as it comes")
    .option('--last <count>', 'how many turns to replay', wholeNumber(0, KEPT_TURNS), 1)
    .option('--no-follow', 'stop after those')
    .action(watch);
  subcommand(chat, 'cancel <agent>', 'end the turns that your agent is in').action((who: string) =>
    withClient(async (client) => (await observer()).cancelTurns(client, await findPerson(client, who))),
  );
}
