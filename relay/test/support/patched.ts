import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ROOT } from './relay-process.ts';

export interface Patch {
  /** Within dist/. */
  file: string;
  from: string;
  to: string;
}

/** Runs `work` with the command of a temporary, altered copy of the build. The product needs no switch for it. */
export async function withPatchedBuild<T>({ file, from, to }: Patch, work: (main: string) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), 'meridian-patched-'));
  try {
    for (const name of ['dist', 'package.json']) cpSync(join(ROOT, name), join(folder, name), { recursive: true });
    for (const name of ['node_modules', 'migrations', 'schema']) symlinkSync(join(ROOT, name), join(folder, name));
    const path = join(folder, 'dist', file);
    const source = readFileSync(path, 'utf8');
    if (!source.includes(from)) throw new Error(`dist/${file} no longer holds ${from}`);
    writeFileSync(path, source.replaceAll(from, to));
    execFileSync(process.execPath, [join(ROOT, 'scripts/bundle.js')], { cwd: folder });
    return await work(join(folder, 'dist/bin/meridian.js'));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
