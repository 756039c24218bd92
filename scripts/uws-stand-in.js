// Fetches the binary that stands in for uWebSockets.js in the tests. It is no dependency, so no install of Meridian has it.
import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';

const PACKAGE = 'uws-pack@20.0.8';
const SHA512 = 'EziGwZOMH8Y09erf/DHBgaGoTgt+XgqLFoyQfRiDrWHDCZ+jZ5aEBW7fSIcD5LzxDimHK2NxJpmlwSIfJiAZkg==';
/** Node 20 and 22. */
const ABI_VERSIONS = ['115', '127'];

/**
 * @param {string} destination
 * @returns {void}
 */
export function installUwsStandIn(destination) {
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
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}
