import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setPriority } from 'node:os';
import { text } from 'node:stream/consumers';
import type { Payer } from '../../schema/budget.ts';
import { unlessThrown } from '../../schema/errors.ts';
import { largestObject, residentBytes, treeOf } from './memory.ts';

/** A process that neither takes nor gives a byte for this long is ended, and so is one of this age. */
const IDLE_MS = 120_000;
const LONGEST_MS = 45 * 60_000;
const KEPT_ERRORS = 2000;
const MEASURE_MS = 25;
/** What a process is charged until it is measured, or where it cannot be. */
const LEAST_BYTES = 4 * 2 ** 20;
/** Where cores are short, git waits for the socket thread and Postgres. */
const NICENESS = 19;
/** Forking the pod blocks its thread for about this long. */
export const SPAWN_MS = 3;

/** Nothing of the pod's own environment or of the machine's git configuration. */
const ENVIRONMENT = {
  PATH: process.env.PATH,
  LC_ALL: 'C',
  GIT_DIR: '.',
  GIT_CONFIG_NOSYSTEM: '1',
  GIT_CONFIG_GLOBAL: '/dev/null',
  GIT_NO_REPLACE_OBJECTS: '1',
};

export interface Invocation {
  readonly args: readonly string[];
  readonly input?: Iterable<string | Uint8Array> | AsyncIterable<Uint8Array>;
  readonly protocol2?: boolean;
  /** Once it has its input, it may work in silence for long. */
  readonly patient?: boolean;
}

export type Running = Readonly<ReturnType<typeof startGit>>;

function killTree(root: number): void {
  // One may have just ended.
  for (const pid of treeOf(root)) unlessThrown(() => process.kill(pid, 'SIGKILL'));
}

export function startGit(folder: string, payer: Payer, invocation: Invocation) {
  const { signal } = payer;
  signal.throwIfAborted();
  const { args, input = [], protocol2, patient } = invocation;
  const env = {
    ...ENVIRONMENT,
    GIT_PROTOCOL: protocol2 ? 'version=2' : undefined,
    GIT_ALLOC_LIMIT: String(largestObject(payer.mostBytes)),
  };
  // Not detached, since Linux may give each session an equal share of the processors, whatever its niceness.
  const child = spawn('git', args, { cwd: folder, env });
  // Out of file descriptors, Node gives a child no streams, and an error event that would end the process.
  if (!child.stdout) {
    child.on('error', () => undefined);
    throw new Error('git could not start: too many open files');
  }
  let charged = 0;
  const charge = (bytes: number): void => {
    payer.hold(bytes - charged);
    charged = bytes;
  };
  const { pid } = child;
  if (pid) setPriority(pid, NICENESS);
  charge(LEAST_BYTES);
  const measuring = setInterval(() => charge(Math.max(LEAST_BYTES, residentBytes(pid ?? 0))), MEASURE_MS);
  let fault: unknown;
  let errors = '';
  const stop = (cause: unknown): void => {
    fault ??= cause;
    child.stdout.destroy();
    if (pid && child.exitCode === null && child.signalCode === null) killTree(pid);
  };
  const aborted = (): void => stop(signal.reason);
  const late = (): void => stop(new Error(`git ${args[0]} ran out of time`));
  const idle = setTimeout(late, IDLE_MS);
  const deadline = setTimeout(late, LONGEST_MS);
  signal.addEventListener('abort', aborted);
  child.stderr.setEncoding('utf8').on('data', (more: string) => {
    errors = (errors + more).slice(-KEPT_ERRORS);
  });

  // Git may end without reading all of its input, and its status then says why.
  child.stdin.on('error', () => undefined);
  const writeInput = async (): Promise<void> => {
    for await (const chunk of input) {
      idle.refresh();
      if (await new Promise((resolve) => child.stdin.write(chunk, resolve))) return;
    }
    child.stdin.end();
    if (patient) clearTimeout(idle);
  };
  writeInput().catch(stop);

  const ended = once(child, 'close')
    .then(([status]) => (fault === undefined ? { ok: status === 0, errors: errors.trim() } : Promise.reject(fault)))
    .finally(() => {
      clearTimeout(idle);
      clearTimeout(deadline);
      clearInterval(measuring);
      charge(0);
      signal.removeEventListener('abort', aborted);
    });
  return {
    output: child.stdout,
    /** Rejects if git could not start, was stopped, or its input threw. */
    ended,
    /** Says that its output is being taken. */
    progress: () => idle.refresh(),
    stop: () => stop(new Error('git was stopped')),
  };
}

export async function runGit(folder: string, payer: Payer, invocation: Invocation) {
  const running = await payer.run(() => startGit(folder, payer, invocation), SPAWN_MS);
  const [output, ending] = await Promise.all([text(running.output).catch(() => ''), running.ended]);
  return { ...ending, output };
}
