import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from './relay-process.ts';

export interface Patch {
  /** Within dist/. */
  file: string;
  from: string;
  to: string;
}

/** The bundle names each source in a comment before its code. */
const BEFORE_EACH_SOURCE = /^(?=\/\/ (?:dist|node_modules)\/)/m;

/** Runs `work` with the command of a temporary copy of the bundle. All else in its folder is a link to the checkout. */
export async function withCopiedBuild<T>(work: (main: string) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), 'meridian-patched-'));
  try {
    mkdirSync(join(folder, 'dist'));
    for (const name of ['dist/bin', 'package.json']) cpSync(join(ROOT, name), join(folder, name), { recursive: true });
    for (const name of ['node_modules', 'migrations', 'schema', 'dist/relay', 'dist/schema', 'dist/subsystems'])
      symlinkSync(join(ROOT, name), join(folder, name));
    return await work(join(folder, 'dist/bin/meridian.js'));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Runs `work` with the command of an altered copy of the build. The product needs no switch for it. */
export function withPatchedBuild<T>({ file, from, to }: Patch, work: (main: string) => Promise<T>): Promise<T> {
  // The bundle adds a number to a name that two sources use.
  const pattern = new RegExp(from.replace(/[^\w\s]/g, '\\$&').replace(/\b[a-z]\w*/gi, '$&\\d*'), 'g');
  const renamed = (found: string): string =>
    to.replace(/\b[a-z]\w*/gi, (name) => new RegExp(`\\b${name}\\d*\\b`).exec(found)?.[0] ?? name);
  const isTarget = (source: string): boolean => source.startsWith(`// dist/${file}\n`) && source.search(pattern) >= 0;
  return withCopiedBuild((main) => {
    const chunks = readdirSync(join(main, '..'))
      .map((name) => join(main, '..', name))
      .map((path) => ({ path, sources: readFileSync(path, 'utf8').split(BEFORE_EACH_SOURCE) }))
      .filter(({ sources }) => sources.some(isTarget));
    if (chunks.length === 0) throw new Error(`In dist/bin, ${file} no longer holds ${from}`);
    for (const { path, sources } of chunks)
      writeFileSync(
        path,
        sources.map((source) => (isTarget(source) ? source.replace(pattern, renamed) : source)).join(''),
      );
    return work(main);
  });
}
