import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import { unlessThrown } from '../../../schema/errors.ts';

/** strfry's plugins inherit its environment, and some take their settings from it. The relay's secrets are left out. */
const WITHHELD = /^(MERIDIAN_|DATABASE_|REDIS_|PG|AWS_)|SECRET|PASSWORD/;
/** As in strfry. */
const LONGEST_LINE = 8192;
const KILL_MS = 2000;

interface Listener {
  lines(lines: string[]): void;
  failed(cause: string): void;
}

/** One run of the plugin's command. Its listener hears nothing after `stop`. */
export function startPlugin(command: string, given: Listener): { write(text: string): void; stop(): void } {
  let listener: Listener | undefined = given;
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !WITHHELD.test(name)));
  // In a group of its own, so that a signal reaches what the shell has started, and Ctrl-C lets the relay drain first.
  const child = spawn('/bin/sh', ['-c', command], { env, detached: true, stdio: ['pipe', 'pipe', 'inherit'] });
  child.on('error', ({ message }) => listener?.failed(`could not be started (${message})`));
  child.on('close', (status, signal) => listener?.failed(`ended with ${signal ?? `status ${status}`}`));
  // If it stops reading, it either ends or runs out of time.
  child.stdin.on('error', () => {});
  let rest = '';
  child.stdout.setEncoding('utf8').on('data', (chunk: string) => {
    const lines = (rest + chunk).split('\n');
    const long = lines.some(({ length }) => length > LONGEST_LINE);
    rest = long ? '' : (lines.pop() as string);
    if (long) listener?.failed(`wrote a line of more than ${LONGEST_LINE} characters`);
    else listener?.lines(lines);
  });
  // An idle plugin does not keep a command from ending.
  for (const handle of [child, child.stdin as Socket, child.stdout as Socket]) handle.unref();

  // The whole group may have ended.
  const kill = (signal: NodeJS.Signals): unknown => unlessThrown(() => child.pid && process.kill(-child.pid, signal));
  function stop(): void {
    listener = undefined;
    process.off('exit', stop);
    child.stdin.destroy();
    child.stdout.destroy();
    kill('SIGTERM');
    setTimeout(kill, KILL_MS, 'SIGKILL').unref();
  }
  process.once('exit', stop);
  return { write: (text) => child.stdin.write(text), stop };
}
