// Loads the bundle of program.ts with the bytecode that the build kept, which takes half the time of parsing it.
// Node has such a cache of its own only from version 22, and only where it may write.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { Script } from 'node:vm';

type Program = typeof import('./program.ts');

const BUNDLE = createRequire(import.meta.url).resolve('#program');
/** Bytecode suits only the Node that made it. Any other parses the source. */
const BYTECODE = `${BUNDLE}.${process.version}-${process.platform}-${process.arch}`;

function compile(): Script {
  const source = `(function (module, require, importModule, bundleUrl) { 'use strict'; ${readFileSync(BUNDLE, 'utf8')}\n})`;
  const cachedData = existsSync(BYTECODE) ? readFileSync(BYTECODE) : undefined;
  return new Script(source, { filename: BUNDLE, cachedData });
}

export function loadProgram(script = compile()): Program {
  const loaded = { exports: {} };
  const importModule = (name: string): Promise<unknown> => import(name);
  script.runInThisContext()(loaded, createRequire(BUNDLE), importModule, pathToFileURL(BUNDLE).href);
  return loaded.exports as Program;
}

/** For the build. V8 compiles a function when it is first called, so the modules are loaded first. */
export function keepBytecode(): void {
  const script = compile();
  loadProgram(script);
  writeFileSync(BYTECODE, script.createCachedData());
}
