import type { Command } from 'commander';
import { EXIT, Failure, STOP_SIGNALS } from '../../schema/failure.ts';
import {
  currentManifest,
  init,
  migrate,
  refuse,
  repair,
  updateShards,
  upgradeEmbedded,
} from '../../subsystems/postgres/index.ts';
import { subcommand, wholeNumber } from '../core/command-line/arguments.ts';
import { print } from '../core/command-line/output.ts';
import { withProgress } from '../core/command-line/progress.ts';
import { openDatabase, shardUnsealer } from '../runtime/database.ts';
import { readSettings } from '../runtime/settings.ts';

const majorArgument = wholeNumber(15, 18, 'Give a major version from 15 to 18.');

export function addDbCommands(program: Command): void {
  const db = subcommand(program, 'db', 'prepare, migrate and upgrade the database');
  subcommand(
    db,
    'init',
    'create what DATABASE_URL names, as MERIDIAN_ADMIN_DATABASE_URL, or put its rights back',
  ).action((_options, command: Command) => run(command, init));
  subcommand(db, 'migrate', 'bring the schema of every shard up to this release').action((_options, command: Command) =>
    run(command, migrate),
  );
  subcommand(db, 'upgrade', 'carry the embedded database over to a newer major version of PostgreSQL')
    .option('--to <major>', 'this version, and not the newest installed', majorArgument)
    .option('--force', 'copy it even if the version is the same')
    .action(upgrade);
}

async function run(command: Command, work: typeof migrate): Promise<void> {
  const settings = readSettings(process.env);
  const urls = settings.adminDatabaseUrls;
  if (urls.length > 0 && !settings.databaseUrl) {
    throw new Failure(EXIT.config, 'Set DATABASE_URL too. It names the database and the role to prepare.');
  }
  // A stale one would be left in the database for earlier releases to go by.
  currentManifest();
  const database = await openDatabase(settings, { create: false, asItIs: true });
  try {
    const admins = database.admin ? [database.admin] : urls.map((url) => ({ url, options: {} }));
    const [admin] = admins;
    if (!admin)
      throw new Failure(
        EXIT.config,
        'Set MERIDIAN_ADMIN_DATABASE_URL to log in as a role with CREATEDB and CREATEROLE.',
      );
    const applied = await work(admin, database.connection);
    refuse(await repair(admin, database.connection));
    const updates = await updateShards(admins, database.connection, shardUnsealer(database));
    refuse(updates.flatMap(({ faults }) => faults));
    const shards = Object.fromEntries(updates.map((shard) => [shard.name, shard.applied]));
    print(command, { applied, shards }, () =>
      [
        ...applied.map((name) => `Applied ${name}`),
        ...updates.flatMap((shard) => shard.applied.map((name) => `Applied ${name} to the shard ${shard.name}`)),
        updates.length > 0 ? 'Every shard is up to date.' : 'The database is up to date.',
      ].join('\n'),
    );
  } finally {
    await database.close();
  }
}

async function upgrade(options: { to?: number; force?: boolean }, command: Command): Promise<void> {
  const { databaseUrl, dataDir } = readSettings(process.env);
  if (databaseUrl) {
    throw new Failure(EXIT.config, "DATABASE_URL is set. Upgrade an outside Postgres with its provider's own tools.");
  }
  const stopping = new AbortController();
  for (const signal of STOP_SIGNALS) process.on(signal, () => stopping.abort());
  let bytes = 0;
  const copied = (more: number): void => {
    bytes += more;
  };
  const upgrading = upgradeEmbedded({ ...options, dataDir, signal: stopping.signal, copied });
  const upgraded = await withProgress(() => Math.round(bytes / 2 ** 20), 'MB copied', upgrading);
  print(command, upgraded, ({ from, to, kept, rows }) =>
    kept
      ? `Carried ${rows?.toLocaleString('en')} rows from PostgreSQL ${from} to ${to}. Once the relay works, remove ${kept}`
      : `The database is on PostgreSQL ${from} already. To upgrade, install a newer one beside it and run this again.`,
  );
}
