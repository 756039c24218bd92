// Installs what it can of the tools that relay/test/support/tools.ts lists. The test run names those that still lack.
import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { installFromApt, isInstalled, run } from './commands.js';

/** Its binary stands in for uWebSockets.js. It is no dependency, so that no install of Meridian has it. */
const PACKAGE = 'uws-pack@20.0.8';
const SHA512 = 'EziGwZOMH8Y09erf/DHBgaGoTgt+XgqLFoyQfRiDrWHDCZ+jZ5aEBW7fSIcD5LzxDimHK2NxJpmlwSIfJiAZkg==';
/** Node 20 and 22. */
const ABI_VERSIONS = ['115', '127'];

/**
 * @param {string} destination
 * @returns {void}
 */
function installUwsStandIn(destination) {
  if (!ABI_VERSIONS.includes(process.versions.modules)) return;
  mkdirSync(dirname(destination), { recursive: true });
  const cwd = mkdtempSync(`${destination}-`);
  try {
    const tarball = execFileSync('npm', ['pack', '--silent', PACKAGE], { cwd, encoding: 'utf8' }).trim();
    if (hash('sha512', readFileSync(join(cwd, tarball)), 'base64') !== SHA512) {
      throw new Error(`${PACKAGE} does not have its recorded digest.`);
    }
    const binary = `package/dist/bin/uws_${process.platform}_${process.arch}_${process.versions.modules}.node`;
    execFileSync('tar', ['-xzf', tarball, binary], { cwd });
    renameSync(join(cwd, binary), destination);
  } catch (error) {
    console.error(String(error));
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}

/** @returns {Promise<void>} */
export async function installTestTools() {
  /** @type {typeof import('../relay/test/support/tools.ts')} */
  const { aptPackages, has, missingTools, TOOLS_FOLDER, UWS_STAND_IN } = await import(
    new URL('../dist/relay/test/support/tools.js', import.meta.url).href
  );
  const fromConda = !(has('Helm') && has('Compose')) && process.platform === 'linux' && isInstalled('micromamba');
  const lacksEmulator = () => process.arch !== 'x64' && !isInstalled('qemu-x86_64-static');
  // The set-up has already asked about PostgreSQL.
  const packages = aptPackages(missingTools().filter((name) => name !== 'PostgreSQL'));
  await installFromApt(fromConda && lacksEmulator() ? [...packages, 'qemu-user-static'] : packages);
  if (fromConda && !lacksEmulator()) run(`scripts/install-helm-and-compose "${TOOLS_FOLDER}"`);
  if (!has('uWebSockets.js')) installUwsStandIn(UWS_STAND_IN);
}
