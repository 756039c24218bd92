import { type ChildProcess, type SpawnOptions, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, closeSync, existsSync, openSync, readFileSync, rmSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { requireBinaries } from './binaries.ts';
import type { ServerSettings } from './tuning.ts';

export const SUPERUSER = 'postgres';
export const SOCKET = '.s.PGSQL.5432';

const isRoot = process.getuid?.() === 0;
const isLinux = process.platform === 'linux';

/** Makes a cluster in an empty folder. Its socket asks for no password: only the folder's owner and root can reach it. */
export async function initCluster(folder: string, binaries = requireBinaries()): Promise<void> {
  if (isRoot) chownSync(folder, ...unprivilegedOwner(dirname(folder)));
  const flags = ['-U', SUPERUSER, '-E', 'UTF8', '--locale=C', '--auth-local=trust', '--auth-host=scram-sha-256'];
  // Every commit waits while a new log segment is filled with zeros, so they are kept small.
  flags.push('--wal-segsize=2');
  const child = run(join(binaries, 'initdb'), folder, flags, 'pipe');
  const [errors, [status]] = await Promise.all([child.stderr && text(child.stderr), once(child, 'exit')]);
  if (status !== 0) throw new Failure(EXIT.config, `initdb could not make a database in ${folder}:\n${errors}`);
}

export function versionOf(folder: string): number {
  return Number(readFileSync(join(folder, 'PG_VERSION'), 'utf8'));
}

/** Starts the server in a process group of its own, so that Ctrl-C leaves it running until its clients are done. */
export function spawnServer(folder: string, logFile: string, settings: ServerSettings): ChildProcess {
  const binaries = requireBinaries(versionOf(folder));
  dropMisleadingLocks(folder);
  // A relative socket folder means the cluster's own, however long its path is.
  const all = {
    cluster_name: nameOf(folder),
    listen_addresses: '',
    port: 5432,
    unix_socket_directories: '.',
    ...settings,
  };
  const flags = Object.entries(all).map(([name, value]) => `--${name}=${value}`);
  const log = openSync(logFile, 'a', 0o600);
  try {
    return run(join(binaries, 'postgres'), folder, flags, log, { detached: true });
  } finally {
    closeSync(log);
  }
}

/** The server that is running on this cluster, whoever started it. */
export function runningServer(folder: string): { pid: number; ready: boolean } | undefined {
  const lines = readLockFile(folder);
  const pid = Number(lines[0]);
  return isServer(pid, folder) ? { pid, ready: lines[7]?.trim() === 'ready' } : undefined;
}

/** It has finished when this resolves. SIGINT ends the sessions and writes a checkpoint, and SIGQUIT writes nothing. */
export async function stopServer(folder: string, signal: 'SIGINT' | 'SIGQUIT' = 'SIGINT'): Promise<void> {
  const server = runningServer(folder);
  if (!server) return;
  process.kill(server.pid, signal);
  while (isServer(server.pid, folder)) await sleep(10);
}

/** Postgres refuses root, so root runs it as the owner of the cluster's folder. */
function run(
  program: string,
  folder: string,
  flags: string[],
  errors: 'pipe' | number,
  extra: SpawnOptions = {},
): ChildProcess {
  const { uid, gid } = statSync(folder);
  const handle = openSync(folder, 'r');
  // That user may be unable to walk to the folder, as under /root, and an upgrade gives its path to another cluster.
  // So on Linux it is handed the open folder.
  const path = isLinux ? '/proc/self/fd/3' : folder;
  try {
    return spawn(program, ['-D', path, ...flags], {
      cwd: '/',
      env: { PATH: process.env.PATH, LC_ALL: 'C', TZ: 'UTC' },
      stdio: ['ignore', 'ignore', errors, handle],
      ...(isRoot && { uid, gid }),
      ...extra,
    });
  } finally {
    closeSync(handle);
  }
}

function unprivilegedOwner(parent: string): [uid: number, gid: number] {
  const { uid, gid } = statSync(parent);
  if (uid !== 0) return [uid, gid];
  for (const user of ['postgres', 'nobody']) {
    const [uid, gid] = ['-u', '-g'].map((flag) => Number(spawnSync('id', [flag, user]).stdout));
    if (uid) return [uid, gid];
  }
  throw new Failure(EXIT.config, 'PostgreSQL cannot run as root. Add a user for it: useradd --system postgres');
}

function readLockFile(folder: string): string[] {
  return readIfThere(join(folder, 'postmaster.pid')).split('\n');
}

function readIfThere(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (['ENOENT', 'ESRCH'].includes((error as NodeJS.ErrnoException).code ?? '')) return '';
    throw error;
  }
}

/** The same for every path that leads to the folder. */
function nameOf(folder: string): string {
  return `meridian-${statSync(folder).ino}`;
}

/** Whether the process is this cluster's server, started here or by hand. A zombie has no command line, so it is not. */
function isServer(pid: number, folder: string): boolean {
  if (!(pid > 0)) return false;
  const command = isLinux ? readIfThere(`/proc/${pid}/cmdline`) : spawnSync('ps', ['-o', 'args=', `${pid}`]).stdout;
  const words = String(command).replace(/[\0\n]/g, ' ');
  return words.includes(`--cluster_name=${nameOf(folder)} `) || words.includes(`postgres -D ${folder} `);
}

/**
 * Postgres clears the lock files of a dead server itself, unless the process id now belongs to a zombie or, after a
 * reboot, to another program or cluster. Its shared memory segment still keeps two servers off one cluster.
 */
function dropMisleadingLocks(folder: string): void {
  const pid = Number(readLockFile(folder)[0]);
  if (!(pid > 0) || isServer(pid, folder) || (isLinux && !existsSync(`/proc/${pid}`))) return;
  for (const name of ['postmaster.pid', `${SOCKET}.lock`]) rmSync(join(folder, name), { force: true });
}
