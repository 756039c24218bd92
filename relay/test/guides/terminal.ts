import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { onTestFinished } from 'vitest';
import { type Env, ROOT } from '../support/relay-process.ts';
import { need } from '../support/tools.ts';

/** What depends on timing: bash's notice that a job was killed, and the progress of a transfer that takes a while. */
const NOISE = /^(bash: line \d+: +\d+ (Killed|Terminated).*|\d.* a second)\n/gm;
/** A terminal gets the relay's greeting as plain text, where a file gets it as a line of the log. */
const LOG_LINE = /^\{"level":.*"msg":"(.*)"\}$/gm;

/**
 * A newcomer's shell, which lasts until the test ends. Its home is an empty folder that has the checkout's docs and
 * package, so that what it saves stays out of the checkout.
 */
export function openTerminal(env: Env) {
  need('PostgreSQL');
  const home = mkdtempSync(join(tmpdir(), 'meridian-newcomer-'));
  for (const folder of ['node_modules', 'output']) mkdirSync(join(home, folder));
  symlinkSync(join(ROOT, 'docs'), join(home, 'docs'));
  symlinkSync(ROOT, join(home, 'node_modules/meridian-relay'));
  const PATH = `${join(home, 'bin')}:${process.env.PATH}`;
  const bash = spawn('bash', {
    cwd: home,
    env: {
      PATH,
      HOME: home,
      TMPDIR: tmpdir(),
      npm_config_prefix: home,
      npm_config_offline: 'true',
      AWS_EC2_METADATA_DISABLED: 'true',
      ...env,
    },
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const closed = once(bash, 'close');
  const statuses = createInterface(bash.stdout)[Symbol.asyncIterator]();
  onTestFinished(async () => {
    bash.stdin.end('{ kill $(jobs -p); wait; } 2>/dev/null\n');
    await closed;
    rmSync(home, { recursive: true });
  });

  let count = 0;
  /** Resolves at the next prompt. The output of a command that ends in `&` goes on growing. */
  async function type(command: string) {
    const file = join(home, 'output', String(count++));
    bash.stdin.write(`set -o pipefail; { ${command}\n} >'${file}' 2>&1 </dev/null; echo $?\n`);
    const status = Number((await statuses.next()).value);
    return { status, output: () => readFileSync(file, 'utf8').replace(NOISE, '').replace(LOG_LINE, '$1') };
  }
  return { home, type };
}
