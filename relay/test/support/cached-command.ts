import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type BuildOptions, build, type Plugin } from 'esbuild';
import { BUILT_COMMAND, ROOT } from './relay-process.ts';

/** A script cannot await at its top level, so it hands those promises to its loader. */
const withoutAwait: Plugin = {
  name: 'without-await',
  setup: ({ onLoad }) =>
    onLoad({ filter: /\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8')
        .replace(/^#!.*/, '')
        .replace(/^await /gm, 'topLevel.awaited = '),
    })),
};

/** Costs that buy nothing in a test. The tests of the shipped build pay them. */
const SAVINGS = {
  // A backup's key takes a second and 256 MB each way.
  'setScryptWorkFactor(WORK_FACTOR)': 'setScryptWorkFactor(4)',
  // An embedded Postgres prepares its buffers at each start, and a quarter of the machine's memory is many.
  'shared_buffers: share(1 / 4, 64, 8192)': 'shared_buffers: "64MB"',
};

function withSavings(script: string): string {
  return Object.entries(SAVINGS).reduce((changed, [from, to]) => {
    if (!changed.includes(from)) throw new Error(`The build no longer holds ${from}`);
    return changed.replace(from, to);
  }, script);
}

/** One character beyond ASCII would make V8 decode the whole script, and hold it in twice the memory. */
const inAscii = (script: string): string =>
  script.replace(/[\x80-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

/**
 * Compiling takes about half of a command's time, and Node 20 caches the compiled code of scripts alone, not of
 * modules. This joins the built command into one script, and returns the path of a program that runs it from that cache.
 */
export async function buildCachedCommand(): Promise<string> {
  const folder = join(tmpdir(), 'command');
  const [main, script] = [join(folder, 'meridian.cjs'), join(folder, 'script.js')];
  mkdirSync(folder);
  const options: BuildOptions = {
    bundle: true,
    packages: 'external',
    format: 'cjs',
    platform: 'node',
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': JSON.stringify(pathToFileURL(BUILT_COMMAND)) },
  };
  await Promise.all([
    build({ ...options, entryPoints: [join(ROOT, 'relay/test/support/cached-loader.ts')], outfile: main }),
    build({
      ...options,
      entryPoints: [BUILT_COMMAND],
      outfile: script,
      plugins: [withoutAwait],
      banner: { js: '(function (require, topLevel) { "use strict";' },
      footer: { js: '})' },
    }),
  ]);
  writeFileSync(script, inAscii(withSavings(readFileSync(script, 'utf8'))));
  return main;
}
