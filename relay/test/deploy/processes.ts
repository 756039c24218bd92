import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { afterAll, expect, vi } from 'vitest';
import { type Env, MAIN, ROOT } from '../support/relay-process.ts';
import { needProgram } from '../support/tools.ts';

/** For a test that starts many processes in turn. */
export const LONG_MS = 300_000;

interface Options {
  env?: Env;
  cwd?: string;
}

export type Processes = ReturnType<typeof useProcesses>;

/** Lays out under `root` what the Dockerfile's last stage copies, so that a file which it forgets is missed. */
function layOutImage(root: string) {
  for (const [, paths] of readFileSync(join(ROOT, 'Dockerfile'), 'utf8').matchAll(/^COPY --from=build (.*)$/gm)) {
    const sources = paths.split(' ');
    const target = sources.pop() as string;
    for (const source of sources) {
      const to = join(root, target, target.endsWith('/') ? basename(source) : '');
      const from = source.replace('/app', ROOT);
      mkdirSync(dirname(to), { recursive: true });
      if (basename(from) === 'node_modules') symlinkSync(from, to);
      else cpSync(from, to, { recursive: true });
    }
  }
  return join(root, 'app');
}

/**
 * Runs programs as a container or a unit would: with `meridian` on the path, and no variable but those given.
 * What still runs is stopped after the file's tests.
 */
export function useProcesses({ fromImage = false } = {}) {
  const home = mkdtempSync(join(tmpdir(), 'meridian-deploy-'));
  const main = fromImage ? join(layOutImage(home), 'dist/bin/meridian.js') : MAIN;
  const command = `#!/bin/sh\nexec '${process.execPath}' '${main}' "$@"\n`;
  writeFileSync(join(home, 'meridian'), command, { mode: 0o755 });
  const PATH = [home, dirname(process.execPath), process.env.PATH].join(':');
  const base = { PATH, HOME: home, AWS_EC2_METADATA_DISABLED: 'true' };
  const stops: (() => Promise<unknown>)[] = [];
  afterAll(async () => {
    await Promise.all(stops.map((stop) => stop()));
    rmSync(home, { recursive: true, force: true });
  });

  function start([program, ...args]: string[], { env, cwd = home }: Options = {}) {
    needProgram(program);
    const child = spawn(program, args, { cwd, env: { ...base, ...env }, stdio: ['ignore', 'pipe', 'pipe'] });
    const seen = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const)
      child[name].setEncoding('utf8').on('data', (chunk) => (seen[name] += chunk));
    const exited = once(child, 'close').then(([status]) => ({ status: status as number | null, ...seen }));
    const stop = () => {
      child.kill('SIGTERM');
      return exited;
    };
    stops.push(stop);
    return {
      exited,
      stop,
      /** Tries until the check passes, and fails with the program's output if it exits first. */
      until: <T>(check: () => Promise<T>) =>
        Promise.race([
          vi.waitFor(check, { timeout: 90_000, interval: 250 }),
          exited.then((end) => Promise.reject(new Error(`${program} ended: ${JSON.stringify(end)}`))),
        ]),
    };
  }

  const attempt = (words: string[], options?: Options) => start(words, options).exited;
  return {
    start,
    attempt,
    /** Expects status 0, and returns the standard output. */
    async run(words: string[], options?: Options) {
      const { status, stdout, stderr } = await attempt(words, options);
      expect(status, stdout + stderr).toBe(0);
      return stdout;
    },
    folder: () => mkdtempSync(join(home, 'folder-')),
  };
}

/** The body of a 200 from a loopback port. */
export async function get(port: number | string | undefined, path: string) {
  const response = await fetch(`http://127.0.0.1:${port}${path}`);
  const body = await response.text();
  expect(response.status, body).toBe(200);
  return body;
}

/** Puts this machine's addresses and paths in place of a deployment's, and fails if one is not there. */
export function replacing(text: string, replacements: Record<string, string>) {
  return Object.entries(replacements).reduce((changed, [from, to]) => {
    expect(changed).toContain(from);
    return changed.replaceAll(from, to);
  }, text);
}
