// Joins the compiled command and its threads into a few files. Node takes longer to find and link a thousand modules
// than most commands take to run.
import { appendFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const OUTPUT = 'dist/bin';
/** Loaded from node_modules: they have files beside their code, or are big and not always needed. */
const APART = ['@aws-sdk/*', 'file-type', 'mqtt', 'openid-client', 'piscina', 'sharp', 'undici', 'web-push', 'ws'];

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

rmSync(OUTPUT, { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: {
    meridian: 'dist/relay/cli/main.js',
    'audit-worker': 'dist/subsystems/audit/worker.js',
    'search-worker': 'dist/subsystems/search/worker.js',
    'verify-worker': 'dist/subsystems/verify/worker.js',
    'workflow-worker': 'dist/subsystems/workflow/worker.js',
  },
  outdir: OUTPUT,
  bundle: true,
  // What is behind an `import()` goes into a file of its own, which only the commands that need it load.
  splitting: true,
  format: 'esm',
  platform: 'node',
  external: APART,
  plugins: [englishOnly],
  // The CommonJS libraries in the bundle require Node's own modules.
  banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  metafile: true,
});
const libraries = Object.keys(metafile.inputs).flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
writeFileSync(join(OUTPUT, 'LICENSES.txt'), [...new Set(libraries)].sort().map(noticeOf).join('\n\n---\n\n'));

// The declarations of relay.ts add the features' methods to those that the SDK's `manage` takes.
const [declarations, methods] = ['dist/relay/client/index.d.ts', "import '../relay.js';\n"];
if (!readFileSync(declarations, 'utf8').includes(methods)) appendFileSync(declarations, methods);
