import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Community } from '../../../schema/community.ts';
import { isRecord } from '../../../schema/event.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { readJson } from '../../../schema/json.ts';
import { npubOf } from '../../../schema/keys.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { publicKeyOf } from '../../../subsystems/verify/index.ts';
import { each, matching, parser, readRelayUrl } from '../../core/command-line/arguments.ts';
import { onHost } from '../../core/command-line/methods.ts';
import { print } from '../../core/command-line/output.ts';
import { findCommunity, openAccess, withSession } from '../../core/command-line/session.ts';
import { describeCounts, withTransfer } from '../../core/command-line/transfer.ts';
import { derivedKeyOf } from '../../runtime/seal.ts';
import { checkNamed, GATED_NAME } from './policy.ts';
import type { Method } from './run.ts';
import { readSyncFilter } from './sessions.ts';

interface Options {
  host: string;
  direction: 'pull' | 'push' | 'both';
  filter?: Record<string, unknown>;
  gated?: string[];
  follow?: boolean;
  full?: boolean;
  showKey?: boolean;
}

/** The WebSocket client is loaded only where a sync runs. */
export const loadSync = async () => ({ ...(await import('./link.ts')), ...(await import('./run.ts')) });

export const urlArgument = parser(
  "Give a relay's URL, such as wss://relay.example.com, without a password.",
  (text) => readRelayUrl(text)?.href,
);

function filterArgument(text: string): Record<string, unknown> {
  const value = readJson(Buffer.from(text.trim()));
  if (value instanceof Refusal || !isRecord(value))
    throw new InvalidArgumentError(`Give one filter as a JSON object, such as '{"kinds":[0,1]}'.`);
  if ('limit' in value || 'before_id' in value)
    throw new InvalidArgumentError('A sync takes every match. Bound it with since and until.');
  return Object.fromEntries(Object.entries(value).filter(([, condition]) => condition !== null));
}

const gatedArgument = each(matching(GATED_NAME, 'Give community, private, channels or channel:ID.'));

/**
 * The key that a community shows other relays. It follows from the community's own, and so moves with it, but is not
 * that key: another relay chooses the challenge, and must not get a signature that speaks for the community.
 */
export function syncKeyOf(secret: Buffer, community: Community): Uint8Array {
  return derivedKeyOf(secret, community, 'meridian sync');
}

async function showKey(host: string, command: Command): Promise<void> {
  const pubkey = await withSession(async (session) =>
    publicKeyOf(syncKeyOf(session.database.secret, await findCommunity(session, host))),
  );
  print(command, { pubkey, npub: npubOf(pubkey) }, ({ npub }) => npub);
}

async function runSync(url: string | undefined, options: Options, command: Command): Promise<void> {
  const { host, direction, filter: conditions = {}, gated = [], full = false } = options;
  if (options.showKey) return showKey(host, command);
  if (!url) throw new Failure(EXIT.usage, "Give the other relay's URL, such as wss://relay.example.com.");
  const { SyncLink, noSync, connect, follow } = await loadSync();
  const counts = noSync();
  const summary = (): string =>
    describeCounts(Object.fromEntries(Object.entries(counts).filter(([, count]) => count > 0)));
  let method: Method | undefined;
  await withTransfer(command, counts, async (context, session, progress) => {
    const access = await openAccess(session, host);
    const filter = readSyncFilter(conditions, access.view.limits);
    if (filter instanceof Refusal) throw new Failure(EXIT.usage, `The filter cannot be used: ${filter.cause}.`);
    const secretKey = syncKeyOf(session.database.secret, context.community);
    const [pull, push] = [direction !== 'push', direction !== 'pull'];
    const link = new SyncLink(context, access, { url, pull, push, conditions, filter, gated, secretKey, full }, counts);
    const unnamed = checkNamed(access.view, link.policy, link.options);
    if (unnamed) throw new Failure(EXIT.usage, unnamed);
    const stop = new AbortController();
    if (!options.follow) {
      method = await connect(link, stop.signal, full);
      return;
    }
    for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort());
    await follow(link, stop.signal, (used) => {
      method = used;
      progress.stop();
      context.report(`Caught up by ${used} (${summary() || 'nothing to move'}). Following ${url}`);
    });
  }).catch((error: unknown) => {
    if (summary()) console.error(`Stopped after ${summary()}. It is safe to run again.`);
    throw error;
  });
  print(command, { method, ...counts }, () => `${summary() || 'Nothing to move'}${method ? `, by ${method}` : ''}`);
  if (!options.follow && counts.bad + counts.missing + counts.gaps + counts.refused > 0) process.exitCode = EXIT.failed;
}

/** Adds the options that say what crosses. */
export function withSyncOptions(command: Command): Command {
  return command
    .addOption(
      new Option('--direction <direction>', 'which way events go').choices(['pull', 'push', 'both']).default('pull'),
    )
    .option('--filter <json>', 'only the events that match this NIP-01 filter', filterArgument)
    .option(
      '--gated <name>',
      'let this cross too: community, private, channels or channel:ID; may be repeated',
      gatedArgument,
    );
}

export function addSyncCommand(program: Command): void {
  withSyncOptions(onHost(program, 'sync', "bring a community's events into step with another relay's"))
    .argument('[url]', 'the other relay', urlArgument)
    .option('--follow', 'stay connected, and pass on new events as they come')
    .option('--full', 'with a relay that has no negentropy, go through everything again')
    .option('--show-key', 'print the key that this community authenticates with, and sync nothing')
    .action(runSync);
}
