#!/usr/bin/env node
// Runs the script of cached-command.ts, with the code that earlier processes have compiled.
import { appendFileSync, existsSync, readFileSync, realpathSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { Script } from 'node:vm';

/** Node's status for a module that never finished. */
const UNSETTLED = 13;

const filename = join(dirname(realpathSync(process.argv[1])), 'script.js');
const cache = `${filename}.${process.argv[2] === 'serve' ? 'serve' : 'other'}`;
const cachedData = existsSync(cache) ? readFileSync(cache) : undefined;
const script = new Script(readFileSync(filename, 'latin1'), { filename, cachedData });

const setFlags = (flags: string): void => process.getBuiltinModule('node:v8').setFlagsFromString(flags);
/** Node 20 has no compiler between its quickest and its slowest, which a test's process seldom lives to repay. */
const OPTIMISES_EARLY = process.versions.node.startsWith('20.');
// Not at once, since Node's own code cache holds only under the default flags.
if (OPTIMISES_EARLY) setTimeout(setFlags, 1000, '--interrupt-budget=1000000').unref();

/** The first, second, fourth and so on to end add the functions that they have compiled. */
function addToCache(): void {
  if (statSync(filename).uid !== process.getuid?.()) return;
  appendFileSync(`${cache}.count`, '.');
  if (!Number.isInteger(Math.log2(statSync(`${cache}.count`).size))) return;
  // V8 takes a cache only under the flags that it was made with, and a pod changes these.
  setFlags('--no-expose-gc --heap-growing-percent=0');
  if (OPTIMISES_EARLY) setFlags('--interrupt-budget=67584');
  const compiled = script.createCachedData();
  if (compiled.length <= (cachedData?.length ?? 0)) return;
  writeFileSync(`${cache}.${process.pid}`, compiled);
  renameSync(`${cache}.${process.pid}`, cache);
}

let unsettled = 0;
process.on('beforeExit', () => {
  if (unsettled > 0) process.exitCode ??= UNSETTLED;
});
process.on('exit', addToCache);
script.runInThisContext()(createRequire(import.meta.url), {
  set awaited(promise: Promise<unknown>) {
    unsettled++;
    void promise.finally(() => unsettled--);
  },
});
