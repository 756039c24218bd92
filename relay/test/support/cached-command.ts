import { mkdirSync, readFileSync } from 'node:fs';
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

/**
 * Compiling takes about half of a command's time, and Node 20 caches the compiled code of scripts alone, not of
 * modules. This joins the built command into one script, and returns the path of a program that runs it from that cache.
 */
export async function buildCachedCommand(): Promise<string> {
  const folder = join(tmpdir(), 'command');
  const main = join(folder, 'meridian.cjs');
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
      outfile: join(folder, 'script.js'),
      plugins: [withoutAwait],
      banner: { js: '(function (require, topLevel) { "use strict";' },
      footer: { js: '})' },
    }),
  ]);
  return main;
}
