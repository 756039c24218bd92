import { PassThrough, Readable } from 'node:stream';
import { Command } from 'commander';
import { afterAll, vi } from 'vitest';
import * as verify from '../../../subsystems/verify/index.ts';
import { reportFailure } from '../../core/command-line/output.ts';
import { addTransferCommands } from '../../ops/transfer/cli.ts';
import { FEATURES } from '../../relay.ts';
import type { Env } from './relay-process.ts';

const { createVerifier } = verify;
/** The commands share it, since its thread takes longer to start than most of them take to run. */
let verifier: verify.Verifier | undefined;
afterAll(() => verifier?.close());

async function runAlone(args: string[], env: Env, stdin: string) {
  const printed = { stdout: '', stderr: '' };
  const { env: own } = process;
  const spies = [
    vi.spyOn(verify, 'createVerifier').mockImplementation((options) => {
      verifier ??= createVerifier(options);
      return { ...verifier, close: async () => {} };
    }),
    vi.spyOn(process, 'stdin', 'get').mockReturnValue(Readable.from([Buffer.from(stdin)]) as never),
    ...(['stdout', 'stderr'] as const).flatMap((name) => {
      const stream = new PassThrough({ encoding: 'utf8' }).on('data', (text) => (printed[name] += text));
      return [
        vi.spyOn(process, name, 'get').mockReturnValue(stream as never),
        vi.spyOn(console, name === 'stdout' ? 'log' : 'error').mockImplementation((line) => {
          printed[name] += `${line}\n`;
        }),
      ];
    }),
  ];
  // None of the developer's own settings, so that no test can reach their data.
  process.env = { PATH: own.PATH, TMPDIR: own.TMPDIR, MERIDIAN_DATA_DIR: '/dev/null/meridian', ...env };
  try {
    const program = new Command('meridian').option('--json').setOptionValue('features', FEATURES).exitOverride();
    for (const add of [...FEATURES.flatMap(({ cli }) => cli ?? []), addTransferCommands]) add(program);
    await program.parseAsync(args, { from: 'user' }).catch(reportFailure);
    return { status: Number(process.exitCode ?? 0), ...printed };
  } finally {
    [process.env, process.exitCode] = [own, undefined];
    for (const spy of spies) spy.mockRestore();
  }
}

let turns: Promise<unknown> = Promise.resolve();

/**
 * Like `meridian`, for the features' commands, `import` and `export`, but without the start of a process. A command has
 * this process's environment and streams to itself, so they run in turn, and a test must start nothing else meanwhile.
 */
export function inProcess(args: string[], env: Env, stdin = '') {
  const done = turns.then(() => runAlone(args, env, stdin));
  turns = done.catch(() => {});
  return done;
}
