import { type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { UWS_STAND_IN } from './tools.ts';

export type Env = Record<string, string | undefined>;

export interface RelayProcess {
  port: number;
  /** ws://localhost:PORT */
  url: string;
  pid: number;
  transport: string;
  /** Everything on stdout and stderr so far. */
  output(): string;
  /** The exit status, or null after a fatal signal. */
  exited: Promise<number | null>;
  /** SIGTERM, then `exited`. */
  stop(): Promise<number | null>;
  /** kill -9 of the relay alone, then `exited`. */
  kill(): Promise<number | null>;
}

export interface LaunchOptions extends Pick<SpawnOptions, 'uid' | 'gid' | 'detached' | 'cwd'> {
  /** The program to run, if not this checkout's build. */
  main?: string;
  /** For `startRelay`: what follows `serve`. */
  flags?: string[];
}

/** The checkout, also when perf/ runs this file from dist/. */
export const ROOT = dirname(createRequire(import.meta.url).resolve('meridian-relay/package.json'));
export const BUILT_COMMAND = join(ROOT, 'dist/bin/meridian.js');
/** Tests run the copy of cached-command.ts, and benchmarks the build itself. */
export const MAIN = process.env.MERIDIAN_TEST_COMMAND ?? BUILT_COMMAND;
const LISTENING = /Meridian is listening on (ws:\/\/\S+:(\d+)) \(transport: ([^)]+)\)/;

/** Spawns the built command, without the developer's own settings, so that no test can reach their data. */
export function launch(args: string[], env: Env, { main = MAIN, ...options }: LaunchOptions = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(MERIDIAN_|DATABASE_URL|REDIS_URL|PG|NODE_EXTRA_CA_CERTS|AWS_(?!EC2_METADATA_DISABLED))/.test(name),
  );
  const base = { ...Object.fromEntries(inherited), MERIDIAN_PORT: '0', MERIDIAN_DATA_DIR: '/dev/null/meridian' };
  const NODE_PATH = env.MERIDIAN_TRANSPORT === 'uws' ? dirname(UWS_STAND_IN) : undefined;
  return spawn(process.execPath, [main, ...args], { ...options, env: { ...base, NODE_PATH, ...env } });
}

/** Runs `meridian serve` on a free port, and resolves once it listens. */
export function startRelay(env: Env, options?: LaunchOptions): Promise<RelayProcess> {
  const child = launch(['serve', ...(options?.flags ?? [])], env, options);
  const exited = once(child, 'close').then(([status]) => status as number | null);
  const end = (signal: NodeJS.Signals) => () => {
    child.kill(signal);
    return exited;
  };
  let output = '';
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', (chunk) => {
      output += chunk;
    });
  }
  return new Promise((resolve, reject) => {
    child.stdout.on('data', function look() {
      const [, url, port, transport] = LISTENING.exec(output) ?? [];
      if (!url) return;
      child.stdout.off('data', look);
      const pid = child.pid as number;
      const [stop, kill] = [end('SIGTERM'), end('SIGKILL')];
      resolve({ port: Number(port), url, pid, transport, output: () => output, exited, stop, kill });
    });
    exited.then((status) => reject(new Error(`The relay exited with status ${status}:\n${output}`)), reject);
  });
}

/** Runs a command to its end. */
export async function meridian(args: string[], env: Env, stdin?: string | Uint8Array, options?: LaunchOptions) {
  const child = launch(args, env, options);
  // A command may exit before it has read its input.
  child.stdin.on('error', () => {}).end(stdin);
  const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { status: status as number | null, stdout, stderr };
}
