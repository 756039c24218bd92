// Joins the compiled command and its threads into a few files. Node takes longer to find and link a thousand modules
// than most commands take to run.
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const OUTPUT = 'dist/bin';
/** The plain JavaScript that a start loads. Any other dependency is loaded from node_modules. */
const BUNDLED = [
  '@bufbuild/cel',
  '@noble/curves',
  '@scure/base',
  'commander',
  'croner',
  'hono',
  'ioredis',
  'lru-cache',
  'pino',
  'postgres',
  'prom-client',
  'yaml',
  'zod',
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

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
rmSync(OUTPUT, { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: {
    meridian: 'dist/relay/cli/main.js',
    'verify-worker': 'dist/subsystems/verify/worker.js',
    'workflow-worker': 'dist/subsystems/workflow/worker.js',
  },
  outdir: OUTPUT,
  bundle: true,
  splitting: true,
  platform: 'node',
  format: 'esm',
  external: Object.keys(dependencies).filter((name) => !BUNDLED.includes(name)),
  // The CommonJS libraries among them require Node's own modules.
  banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  plugins: [englishOnly],
  metafile: true,
});
const libraries = Object.keys(metafile.inputs).flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []);
writeFileSync(join(OUTPUT, 'LICENSES.txt'), [...new Set(libraries)].sort().map(noticeOf).join('\n\n---\n\n'));
