// Joins the compiled command and its threads into a few files. Node takes longer to find and link a thousand modules
// than most commands take to run.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';

const OUTPUT = 'dist/bin';
/** Loaded from node_modules: they have files beside their code, or are big and not always needed. */
const APART = [
  '@aws-sdk/*',
  'file-type',
  'nostr-tools',
  'openid-client',
  'piscina',
  'sharp',
  'undici',
  'web-push',
  'ws',
];

/** @type {import('esbuild').Plugin} Half of zod is translations, which nothing selects. */
const englishOnly = {
  name: 'english-only',
  setup: ({ onLoad }) => onLoad({ filter: /zod\/v4\/locales\/index\.js$/ }, () => ({ contents: 'export {}' })),
};

/**
 * @param {string} folder
 * @returns {string}
 */
function noticeOf(folder) {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
  return [`${name} ${version} (${license})`, ...files.map((file) => readFileSync(join(folder, file), 'utf8'))].join(
    '\n\n',
  );
}

/**
 * @param {import('esbuild').BuildOptions} options
 * @returns {Promise<string[]>} The folders of the libraries that went in.
 */
async function bundle(options) {
  const { metafile } = await build({
    outdir: OUTPUT,
    bundle: true,
    platform: 'node',
    external: APART,
    plugins: [englishOnly],
    ...options,
    metafile: true,
  });
  return Object.keys(metafile.inputs).flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
}

rmSync(OUTPUT, { recursive: true, force: true });
const libraries = await Promise.all([
  // V8's bytecode can be kept for a script, but not for a module. See relay/cli/load.ts.
  bundle({
    entryPoints: ['dist/relay/cli/program.js'],
    format: 'cjs',
    outExtension: { '.js': '.cjs' },
    define: { 'import.meta.url': 'bundleUrl' },
  }),
  bundle({
    entryPoints: {
      meridian: 'dist/relay/cli/main.js',
      'verify-worker': 'dist/subsystems/verify/worker.js',
      'workflow-worker': 'dist/subsystems/workflow/worker.js',
    },
    format: 'esm',
    // The CommonJS libraries among them require Node's own modules.
    banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  }),
]);
writeFileSync(join(OUTPUT, 'LICENSES.txt'), [...new Set(libraries.flat())].sort().map(noticeOf).join('\n\n---\n\n'));

// Node refuses `import()` in a script that comes from bytecode, so the loader lends its own.
const program = join(OUTPUT, 'program.cjs');
writeFileSync(program, readFileSync(program, 'utf8').replace(/(?<=await |=> |return )import\(/g, 'importModule('));

/** @type {typeof import('../relay/cli/load.ts')} */
const { keepBytecode } = await import(pathToFileURL('dist/relay/cli/load.js').href);
keepBytecode();
