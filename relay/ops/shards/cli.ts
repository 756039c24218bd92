import { text } from 'node:stream/consumers';
import { type Command, Option } from 'commander';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { PURPOSES } from '../../../schema/sealed.ts';
import { checkDatabase, withSession as withConnection } from '../../../subsystems/postgres/index.ts';
import {
  abandonMove,
  addShard,
  leavingHosts,
  moveCommunity,
  type Phase,
  type Shard,
  type Store,
  usageOf,
} from '../../../subsystems/store/index.ts';
import { matching, subcommand } from '../../core/command-line/arguments.ts';
import { print, tableOf } from '../../core/command-line/output.ts';
import { Progress } from '../../core/command-line/progress.ts';
import { findCommunity, withSession } from '../../core/command-line/session.ts';
import { seal } from '../../runtime/seal.ts';
import { TABLES } from '../backup/tables.ts';

const NOTES: Partial<Record<Phase, string>> = {
  copy: 'Copying.',
  compare: 'Comparing the copy with its original.',
  'catch-up': 'Catching up.',
};

const nameArgument = matching(/^[a-z0-9][a-z0-9-]{0,39}$/, 'Give up to 40 lower-case letters, digits and hyphens.');

async function add(name: string, given: string, _options: unknown, command: Command): Promise<void> {
  const url = (given === '-' ? await text(process.stdin) : given).trim();
  // The text is not repeated, since it may hold a password.
  if (!/^postgres(ql)?:\/\//.test(url)) throw new Failure(EXIT.usage, 'Give a URL that begins with postgres://.');
  await withSession(async ({ store, database }) => {
    const connection = await checkDatabase({ url, options: {} }).catch((error: unknown) => {
      if (!(error instanceof Failure)) throw error;
      throw new Failure(error.status, `With the shard's URL as DATABASE_URL: ${error.message}`, { cause: error });
    });
    const sealedUrl = seal(database.secret, Buffer.from(url), PURPOSES.shardUrl(name));
    const added = await withConnection(connection, "Check the shard's URL.", (theirs) =>
      addShard(store.shards, theirs, { name, sealedUrl, options: connection.options }),
    );
    print(command, { name, added }, () =>
      added ? `Added the shard ${name}.` : `The shard ${name} has this address now. Pods use it within two seconds.`,
    );
  });
}

async function describe({ shards }: Store, shard: Shard) {
  const usage = await usageOf(shard);
  if (!usage) return { name: shard.name, state: 'away', leaving: [] };
  const moves = await leavingHosts(shard);
  const leaving = await Promise.all(moves.map(async ({ host, peer }) => ({ host, to: (await shards.get(peer)).name })));
  return { name: shard.name, state: 'up', communities: usage.communities, events: usage.events, leaving };
}

const shardTable = tableOf<Awaited<ReturnType<typeof describe>>>({
  NAME: (shard) => shard.name,
  STATE: (shard) => shard.state,
  COMMUNITIES: (shard) => shard.communities,
  EVENTS: (shard) => shard.events,
  LEAVING: (shard) => shard.leaving.map(({ host, to }) => `${host} to ${to}`).join(', '),
});

function list(_options: unknown, command: Command): Promise<void> {
  return withSession(async ({ store }) => {
    const all = await Promise.all(store.shards.all.map((shard) => describe(store, shard)));
    print(command, all, shardTable);
  });
}

function move(host: string, { to, abandon }: { to?: string; abandon?: true }, command: Command): Promise<void> {
  if (!to && !abandon) throw new Failure(EXIT.usage, 'Give --to SHARD, or --abandon.');
  return withSession(async (session) => {
    const { shards } = session.store;
    const community = await findCommunity(session, host);
    if (!to) {
      const { name } = await abandonMove(shards, community.id);
      return print(command, { host, shard: name }, () => `Abandoned the move. ${host} stays on ${name}.`);
    }
    const target = shards.named(to);
    let rows = 0;
    const progress = new Progress(() => rows, 'rows copied');
    const moved = await moveCommunity(shards, community, target, TABLES, {
      phase: (phase) => NOTES[phase] && progress.note(NOTES[phase]),
      copied: (more) => {
        rows += more;
      },
    }).finally(() => progress.stop());
    print(command, { host, ...moved, rows }, ({ from, pausedMs }) =>
      from === to ? `${host} is on ${to}.` : `Moved ${host} from ${from} to ${to}. Its writes waited ${pausedMs} ms.`,
    );
  });
}

export function addMoveOptions(command: Command): void {
  command
    .option('--to <shard>', 'where it goes; the same command resumes a move that was cut short', nameArgument)
    .addOption(new Option('--abandon', 'give up its move, and have the copy erased').conflicts('to'))
    .action(move);
}

export function addShardCommands(program: Command): void {
  const group = subcommand(program, 'shard', 'spread communities over several Postgres databases');
  subcommand(group, 'add', 'add a database that `meridian db init` has prepared, or change the URL of a shard')
    .argument('<name>', 'what to call it', nameArgument)
    .argument('<url>', 'as the runtime role; - reads it from standard input')
    .action(add);
  subcommand(group, 'list', 'list the shards, and the moves that are under way').action(list);
}
