// Bundles the console into files that are named by their contents, each with its compressed forms beside it.
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import sharp from 'sharp';

const SOURCE = 'relay/console/app';
const OUTPUT = 'dist/relay/console/assets';

/**
 * @param {string} name
 * @param {Uint8Array | string} contents
 * @returns {void}
 */
function emit(name, contents) {
  writeFileSync(join(OUTPUT, name), contents);
  writeFileSync(join(OUTPUT, `${name}.br`), brotliCompressSync(contents));
  writeFileSync(join(OUTPUT, `${name}.gz`), gzipSync(contents, { level: 9 }));
}

/** @type {{ FEATURES: { name: string }[] }} */
const { FEATURES } = await import(new URL('../dist/relay/relay.js', import.meta.url).href);
const withPages = FEATURES.map(({ name }) => `./relay/features/${name}/console/pages.ts`).filter(existsSync);
const imports = withPages.map((path, i) => `import { pages as pages${i} } from '${path}';`).join('');
const contents = `${imports} export default { ${withPages.map((_, i) => `...pages${i}`)} };`;

/** @type {import('esbuild').Plugin} The pages of the features that the relay was built with, as one module. */
const featurePages = {
  name: 'feature-pages',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^features:pages$/ }, ({ path }) => ({ path, namespace: 'features' }));
    onLoad({ filter: /./, namespace: 'features' }, () => ({ contents, resolveDir: '.' }));
  },
};

const { outputFiles } = await build({
  entryPoints: ['main.tsx', 'icon.svg'].map((name) => join(SOURCE, name)),
  loader: { '.svg': 'copy', '.worklet.js': 'file' },
  publicPath: '/console',
  outdir: OUTPUT,
  entryNames: '[name]-[hash]',
  tsconfig: join(SOURCE, 'tsconfig.json'),
  plugins: [featurePages],
  bundle: true,
  splitting: true,
  minify: true,
  format: 'esm',
  target: ['chrome111', 'firefox121', 'safari16.4'],
  write: false,
});
rmSync(OUTPUT, { recursive: true, force: true });
mkdirSync(OUTPUT, { recursive: true });
let page = readFileSync(join(SOURCE, 'index.html'), 'utf8');
for (const { path, contents } of outputFiles) {
  const name = basename(path);
  emit(name, contents);
  page = page.replace(`"/console/${name.replace(/-\w+\./, '.')}"`, `"/console/${name}"`);
}
emit('index.html', page);

// A service worker and an installed app's icons keep their names from one release to the next.
const worker = await build({ entryPoints: [join(SOURCE, 'worker.ts')], bundle: true, minify: true, write: false });
emit('worker.js', worker.outputFiles[0].contents);
for (const size of [192, 512]) {
  const icon = sharp(join(SOURCE, 'icon.svg')).resize(size).flatten({ background: '#0f766e' });
  emit(`icon-${size}.png`, await icon.png({ palette: true }).toBuffer());
}

// For the machines of members, which have no Meridian.
const helper = await build({
  entryPoints: ['relay/features/git/credential-helper.ts'],
  bundle: true,
  platform: 'node',
  format: 'esm',
  write: false,
});
emit('git-credential-meridian.js', helper.outputFiles[0].contents);
