import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Connection } from '../../../schema/database.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { prepare } from '../admin/init.ts';
import { withSession } from '../client/connection.ts';
import { majorOf, requireBinaries } from './binaries.ts';
import { initCluster, runningServer, SUPERUSER, spawnServer, stopServer, versionOf } from './cluster.ts';
import { connectionsTo, DATABASE, requireFolder } from './embedded.ts';
import type { DataFolder } from './folder.ts';
import { ServerLock } from './server-lock.ts';
import { tunedSettings } from './tuning.ts';

export interface UpgradeOptions {
  dataDir: string;
  /** The newest major version installed, if not given. */
  to?: number;
  /** Copies even to the same version. */
  force?: boolean;
  signal: AbortSignal;
  copied(bytes: number): void;
}

const UNCHANGED = 'The database is as it was.';

/**
 * Copies the embedded database into a cluster of a newer major version, checks the copy, and swaps the two. It dumps
 * and restores: pg_upgrade needs its user to walk to both folders, which fails under /root, and equal initdb options.
 * `kept` is the former cluster, if there was anything to do.
 */
export async function upgradeEmbedded(options: UpgradeOptions) {
  const folder = requireFolder(options.dataDir);
  const from = versionOf(folder.cluster);
  const binaries = requireBinaries(options.to, 'to upgrade to');
  const to = majorOf(binaries);
  if (to < from) throw new Failure(EXIT.config, `The data is of PostgreSQL ${from}, and cannot go back to ${to}.`);
  if (to === from && !options.force) return { from, to };
  const kept = `${folder.cluster}-${from}.old`;
  if (fs.existsSync(kept)) throw new Failure(EXIT.config, `${kept} is in the way. Move or remove it.`);

  const { admin } = connectionsTo(folder.cluster);
  const lease = new ServerLock(folder, admin, true);
  await lease.acquire(() => undefined);
  try {
    await lease.exclude();
    await folder.dropDrafts();
    await checkRoom(folder, admin);
    const draft = folder.newDraft();
    await initCluster(draft, binaries);
    const rows = await copy(folder, admin, draft, binaries, options);
    // Postgres writes its control file by the path that it was started with, which is about to lead to the new cluster.
    // So the old server writes its last checkpoint now, and none when it stops.
    await withSession(admin, UNCHANGED, (sql) => sql`checkpoint`);
    options.signal.throwIfAborted();
    // The old server still holds the locks, so a command that has been waiting finds only the new cluster.
    folder.replaceCluster(draft, kept);
    await stopServer(kept, 'SIGQUIT');
    return { from, to, kept, rows };
  } catch (error) {
    await folder.dropDrafts();
    throw options.signal.aborted ? new Failure(EXIT.failed, `Stopped. ${UNCHANGED}`) : error;
  } finally {
    await lease.release();
  }
}

async function checkRoom({ path }: DataFolder, admin: Connection): Promise<void> {
  const [{ size }] = await withSession(admin, UNCHANGED, (sql) => sql`select pg_database_size(${DATABASE}) as size`);
  const { bavail, bsize } = fs.statfsSync(path);
  // Building an index sorts on disk.
  const [needed, free] = [1.3 * Number(size), bavail * bsize].map((bytes) => Math.ceil(bytes / 2 ** 20));
  if (free < needed) throw new Failure(EXIT.config, `The copy needs ${needed} MB in ${path}, which has ${free} MB.`);
}

/** Fills the draft and shuts it down cleanly. Returns the number of rows. */
async function copy(
  folder: DataFolder,
  source: Connection,
  draft: string,
  binaries: string,
  { signal, copied }: UpgradeOptions,
): Promise<number> {
  // At this level, a table that is made and filled in one transaction is not written to the log as well.
  const server = spawnServer(draft, folder.logFile, { ...tunedSettings(), wal_level: 'minimal', max_wal_senders: 0 });
  while (!runningServer(draft)?.ready) {
    if (server.exitCode !== null || server.signalCode !== null) {
      throw new Failure(EXIT.config, `The new PostgreSQL does not start. ${UNCHANGED}\n${folder.logTail()}`);
    }
    await sleep(20);
  }
  const { admin, runtime } = connectionsTo(draft);
  await prepare(admin, runtime);

  const client = (program: string, { options }: Connection, ...flags: string[]): ChildProcess => {
    const cwd = fs.realpathSync(dirname(options.path as string));
    // The real path may be too long for a socket, or hold a comma, which would split it.
    const host = process.platform === 'linux' ? '/proc/self/cwd' : cwd;
    const env = { PATH: process.env.PATH, PGHOST: host, PGUSER: SUPERUSER, PGDATABASE: DATABASE };
    return spawn(join(binaries, program), flags, { env, cwd, signal });
  };
  const dump = client('pg_dump', source);
  const load = client('psql', admin, '-Xq', '--single-transaction', '-v', 'ON_ERROR_STOP=1', '-v', 'VERBOSITY=terse');
  load.stdout?.resume();
  dump.stdout?.on('data', (chunk: Buffer) => copied(chunk.length));
  const piping = pipeline(dump.stdout as NodeJS.ReadableStream, load.stdin as NodeJS.WritableStream);
  const errors = await Promise.all([errorsOf(load), errorsOf(dump), piping.catch(() => undefined)]);
  if (errors[0] || errors[1])
    throw new Failure(EXIT.failed, `The copy failed. ${UNCHANGED}\n${errors[0] || errors[1]}`);

  // Queries read indexes alone only where a vacuum has been.
  await withSession(inData(admin), UNCHANGED, (sql) => sql`vacuum analyze`);
  const [before, after] = await Promise.all([source, admin].map(countRows));
  const short = Object.keys(before).filter((table) => before[table] !== after[table]);
  if (short.length > 0) throw new Failure(EXIT.failed, `The copy differs in ${short.join(', ')}. ${UNCHANGED}`);
  await stopServer(draft);
  return Object.values(after).reduce((sum, rows) => sum + rows, 0);
}

/** Empty if it succeeded. */
async function errorsOf(child: ChildProcess): Promise<string> {
  const [errors, [status]] = await Promise.all([child.stderr && text(child.stderr), once(child, 'exit')]);
  return status === 0 ? '' : errors?.trim() || `${child.spawnfile} ended with status ${status}`;
}

function inData({ options }: Connection): Connection {
  return { options: { ...options, database: DATABASE } };
}

function countRows(admin: Connection): Promise<Record<string, number>> {
  return withSession(inData(admin), UNCHANGED, async (sql) => {
    const counts: Record<string, number> = {};
    for (const { name } of await sql`select relid::regclass::text as name from pg_stat_user_tables`) {
      counts[name] = Number((await sql.unsafe(`select count(*) from only ${name}`))[0].count);
    }
    return counts;
  });
}
