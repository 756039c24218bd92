import { type ChildProcessByStdio, spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import type { Readable, Writable } from 'node:stream';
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
export class PluginProcess {
  readonly #child: ChildProcessByStdio<Writable, Readable, null>;
  #listener: Listener | undefined;

  constructor(command: string, listener: Listener) {
    this.#listener = listener;
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !WITHHELD.test(name)));
    // In a group of its own, so that a signal reaches what the shell has started, and Ctrl-C lets the relay drain first.
    const child = spawn('/bin/sh', ['-c', command], { env, detached: true, stdio: ['pipe', 'pipe', 'inherit'] });
    this.#child = child;
    child.on('error', ({ message }) => this.#listener?.failed(`could not be started (${message})`));
    child.on('close', (status, signal) => this.#listener?.failed(`ended with ${signal ?? `status ${status}`}`));
    // If it stops reading, it either ends or runs out of time.
    child.stdin.on('error', () => {});
    let rest = '';
    child.stdout.setEncoding('utf8').on('data', (chunk: string) => {
      const lines = (rest + chunk).split('\n');
      const long = lines.some(({ length }) => length > LONGEST_LINE);
      rest = long ? '' : (lines.pop() as string);
      if (long) this.#listener?.failed(`wrote a line of more than ${LONGEST_LINE} characters`);
      else this.#listener?.lines(lines);
    });
    // An idle plugin does not keep a command from ending.
    for (const handle of [child, child.stdin as Socket, child.stdout as Socket]) handle.unref();
    process.once('exit', this.stop);
  }

  write(text: string): void {
    this.#child.stdin.write(text);
  }

  readonly stop = (): void => {
    this.#listener = undefined;
    process.off('exit', this.stop);
    this.#child.stdin.destroy();
    this.#child.stdout.destroy();
    this.#signal('SIGTERM');
    setTimeout(() => this.#signal('SIGKILL'), KILL_MS).unref();
  };

  #signal(signal: NodeJS.Signals): void {
    const { pid } = this.#child;
    // The whole group may have ended.
    if (pid) unlessThrown(() => process.kill(-pid, signal));
  }
}
