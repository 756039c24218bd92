import { execFile, type PromiseWithChild, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { HAS_PROC } from './processes.ts';
import type { Relay } from './relay.ts';

export const COMMAND = fileURLToPath(new URL('../../bin/meridian.js', import.meta.url));
const START_MS = 60_000;
const KEPT_OUTPUT = 8192;

export interface OwnRelay extends Relay, AsyncDisposable {
  port: number;
  dataDir: string;
  /** What it printed while it started. */
  greeting: string;
  /** Runs a `meridian` command on its database. */
  command(...args: string[]): PromiseWithChild<{ stdout: string }>;
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

const folders: string[] = [];
const remove = (folder: string): void => rmSync(folder, { recursive: true, force: true });

/** It is removed when the process ends. */
export function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'meridian-perf-'));
  // Under root, Postgres runs as another user, who must be able to pass through.
  chmodSync(folder, 0o711);
  if (folders.push(folder) === 1) process.on('exit', () => folders.forEach(remove));
  return folder;
}

export async function isReady(port: number): Promise<boolean> {
  const response = await fetch(`http://127.0.0.1:${port}/readyz`).catch(() => undefined);
  await response?.body?.cancel();
  return response?.status === 200;
}

/** How to stop each relay that has been started. */
export const stops: (() => unknown)[] = [];

/** Starts this checkout's relay on its embedded Postgres. Without `dataDir`, its data goes when it stops.   */
export async function startMeridian(dataDir?: string, settings: NodeJS.ProcessEnv = {}): Promise<OwnRelay> {
  const folder = dataDir ? resolve(dataDir) : temporaryFolder();
  const port = await freePort();
  const env = {
    ...process.env,
    // A shell set up for a real deployment must not get a million test events.
    DATABASE_URL: undefined,
    REDIS_URL: undefined,
    MERIDIAN_BIND: '127.0.0.1',
    MERIDIAN_PORT: String(port),
    MERIDIAN_DATA_DIR: folder,
    MERIDIAN_RATE_LIMITS: 'off',
    ...settings,
  };
  const command = (...args: string[]): PromiseWithChild<{ stdout: string }> =>
    promisify(execFile)(process.execPath, [COMMAND, ...args], { env, maxBuffer: Number.POSITIVE_INFINITY });
  const child = spawn(process.execPath, [COMMAND, 'serve'], { stdio: ['ignore', 'pipe', 'pipe'], env });
  const exited = once(child, 'exit');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (text: string) => {
      output = (output + text).slice(-KEPT_OUTPUT);
    });
  }
  const hasEnded = (): boolean => child.exitCode !== null || child.signalCode !== null;
  const end = async (): Promise<void> => {
    const early = hasEnded();
    child.kill('SIGINT');
    const [status, signal] = await exited;
    if (early || status !== 0) console.error(`Meridian ended with ${signal ?? status}. Its last output:\n${output}`);
    if (!dataDir) remove(folder);
  };
  let ending: Promise<void> | undefined;
  const stop = (): Promise<void> => (ending ??= end());
  stops.push(stop);

  const deadline = Date.now() + START_MS;
  while (!hasEnded() && Date.now() < deadline) {
    const transport = /transport: ([\w.-]+)/.exec(output)?.[1];
    if (transport && (await isReady(port))) {
      const pids = HAS_PROC && child.pid ? [child.pid] : [];
      return {
        name: 'meridian',
        urls: [new URL(`ws://127.0.0.1:${port}`)],
        port,
        transport,
        pids,
        fresh: true,
        dataDir: folder,
        greeting: output,
        stop,
        [Symbol.asyncDispose]: stop,
        command,
      };
    }
    await sleep(100);
  }
  const detail = hasEnded() ? '' : ` in ${START_MS / 1000} s. Its output:\n${output}`;
  await stop();
  throw new Error(`Meridian did not become ready${detail}`);
}
