// Runs the commands of the set-up, and asks before those that change the machine.
import { spawnSync } from 'node:child_process';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline/promises';

/**
 * Its output goes to stderr, which leaves stdout to the command that follows.
 * @param {string} command
 * @returns {boolean}
 */
export function run(command) {
  const PATH = [join(process.cwd(), 'node_modules/.bin'), process.env.PATH].join(delimiter);
  return spawnSync(command, { shell: true, stdio: [0, 2, 2], env: { ...process.env, PATH } }).status === 0;
}

/**
 * @param {string} program
 * @returns {boolean}
 */
export function isInstalled(program) {
  return run(`command -v ${program} >/dev/null`);
}

/**
 * Only a terminal is asked.
 * @param {string} question
 * @returns {Promise<boolean>}
 */
export async function agrees(question) {
  if (!process.stdin.isTTY) return true;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(`${question} [Y/n] `).catch(() => 'n');
  terminal.close();
  return /^(y|yes)?$/i.test(answer.trim());
}

/**
 * Does nothing on a machine without apt-get, or for a user who cannot be root.
 * @param {string[]} packages
 * @returns {Promise<void>}
 */
export async function installFromApt(packages) {
  if (packages.length === 0 || !isInstalled('apt-get')) return;
  const sudo = process.getuid?.() === 0 ? '' : 'sudo ';
  if (sudo && !(process.stdin.isTTY ? isInstalled('sudo') : run('sudo -n true 2>/dev/null'))) return;
  const names = packages.join(' ');
  if (await agrees(`Install ${names} with ${sudo}apt-get?`)) run(`${sudo}scripts/apt-install ${names}`);
}
