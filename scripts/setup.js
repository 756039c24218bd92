// Does whatever a checkout still lacks: packages, the build and PostgreSQL. It needs only Node, and is quiet and quick
// when nothing is missing. `--postgres` asks for PostgreSQL; `--database` does so unless DATABASE_URL names a server.
// `--tests` asks for every tool of the tests, and goes on without those that it cannot get.
import { createHash } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { agrees, installFromApt, isInstalled, run } from './commands.js';
import { installTestTools } from './test-tools.js';

const SOURCES = ['relay', 'schema', 'subsystems', 'perf'];
const BUNDLERS = ['scripts/console.js', 'scripts/bundle.js'];
const KERNEL = 'subsystems/verify/kernel';

/**
 * @param {string} message
 * @param {number} status
 * @returns {never}
 */
function fail(message, status) {
  console.error(message);
  process.exit(status);
}

/**
 * @param {string} lockfile
 * @returns {Record<string, { version: string, optional?: boolean }>}
 */
function packagesIn(lockfile) {
  return existsSync(lockfile) ? JSON.parse(readFileSync(lockfile, 'utf8')).packages : {};
}

/**
 * For `npm install -g GIT_URL`, npm runs `npm install` in a temporary clone, and that inherits -g: it puts a link to the
 * clone where the package is about to be unpacked, and the clone is then deleted. This puts the empty folder back.
 * package.json bundles one small dependency for the same reason: npm then unpacks the others afterwards, not meanwhile.
 * @returns {void}
 */
function undoGlobalLink() {
  const { _PACOTE_NO_PREPARE_: fromGit, npm_config_global_prefix: prefix, npm_package_name: name } = process.env;
  if (!fromGit || !prefix || !name) return;
  const destination = join(prefix, 'lib/node_modules', name);
  if (!existsSync(destination) || realpathSync(destination) !== process.cwd()) return;
  unlinkSync(destination);
  mkdirSync(destination);
}

/** @returns {void} */
function installPackages() {
  const installed = packagesIn('node_modules/.package-lock.json');
  const complete = Object.entries(packagesIn('package-lock.json')).every(
    ([path, { version, optional }]) => !path || optional || installed[path]?.version === version,
  );
  if (complete) return;
  console.error('Installing packages...');
  // The flags undo what NODE_ENV=production, or an outer `npm install -g` or `npm pack --dry-run`, would pass down.
  const flags = '--include=dev --global=false --location=project --dry-run=false';
  if (!run(`npm install ${flags} --no-save --ignore-scripts --no-audit --no-fund`)) fail('npm install failed.', 1);
}

/**
 * @param {string[]} folders
 * @returns {string} A digest that changes when a source file is added, removed or edited.
 */
function sourceDigest(folders) {
  const sources = folders
    .filter((folder) => existsSync(folder))
    .flatMap((folder) => readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name)))
    .filter((path) => /(?<!\.test)\.(tsx?|json|css|html|svg)$/.test(path) && !/^relay\/test\/(?!support\/)/.test(path));
  const hash = createHash('sha256');
  for (const path of [...sources.sort(), ...BUNDLERS, 'tsconfig.json', 'package-lock.json']) {
    hash.update(`${path} ${statSync(path).mtimeMs}\n`);
  }
  return hash.digest('hex');
}

/**
 * Runs the commands, unless the folders are as they were when it last wrote the stamp.
 * @param {string} stamp
 * @param {string[]} folders
 * @param {string[]} commands
 * @returns {void}
 */
function build(stamp, folders, commands) {
  const digest = sourceDigest(folders);
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === digest) return;
  if (folders === SOURCES) console.error('Building...');
  rmSync(stamp, { force: true });
  if (!commands.every(run)) fail('The build failed.', 1);
  writeFileSync(stamp, digest);
}

/**
 * @param {boolean} required
 * @returns {Promise<void>}
 */
async function installPostgres(required) {
  /** @type {typeof import('../subsystems/postgres/embedded/binaries.ts')} */
  const { findBinaries, installCommand } = await import(
    new URL('../dist/subsystems/postgres/embedded/binaries.js', import.meta.url).href
  );
  if (findBinaries()) return;
  console.error('Meridian needs PostgreSQL.');
  const command = installCommand();
  if (process.platform !== 'darwin') await installFromApt(['postgresql']);
  else if (isInstalled('brew') && (await agrees(`Run \`${command}\`?`))) run(command);
  if (required && !findBinaries())
    fail(`Meridian needs PostgreSQL 15 to 18. Install it, then try again:\n  ${command}`, 78);
}

const { values } = parseArgs({
  options: { postgres: { type: 'boolean' }, database: { type: 'boolean' }, tests: { type: 'boolean' } },
});
process.chdir(fileURLToPath(new URL('..', import.meta.url)));
undoGlobalLink();
installPackages();
// Checking types would double its time, and is `npm run typecheck`'s job.
build('dist/.sources', SOURCES, ['tsc --incremental --noCheck', ...BUNDLERS.map((script) => `node ${script}`)]);
build('dist/.kernel', [KERNEL], [`asc --config ${KERNEL}/asconfig.json`]);
const required = Boolean(values.postgres || (values.database && !process.env.DATABASE_URL));
if (required || values.tests) await installPostgres(required);
if (values.tests) await installTestTools();
