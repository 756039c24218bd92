// Waits for its standard input to close, then ends every process that a test run left, and removes the run's folder.
// The run's processes have that folder as TMPDIR. Servers clear their environment, but they work inside the folder.
import { existsSync, readdirSync, readFileSync, readlinkSync, rmSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const GRACE_MS = 2000;
const folder = process.argv[2];

/**
 * @param {string} pid
 * @returns {boolean}
 */
function isOfRun(pid) {
  try {
    const variables = readFileSync(`/proc/${pid}/environ`, 'latin1').split('\0');
    return variables.includes(`TMPDIR=${folder}`) || `${readlinkSync(`/proc/${pid}/cwd`)}/`.startsWith(`${folder}/`);
  } catch {
    // It has ended, or is another user's.
    return false;
  }
}

/** @returns {number[]} */
function leftOver() {
  const pids = existsSync('/proc') ? readdirSync('/proc').filter((name) => /^\d+$/.test(name)) : [];
  return pids.filter((pid) => Number(pid) !== process.pid && isOfRun(pid)).map(Number);
}

await text(process.stdin);
const deadline = Date.now() + GRACE_MS;
for (let pids = leftOver(); pids.length > 0; pids = leftOver()) {
  // SIGINT lets Postgres free its shared memory, and a frozen process hears it only after SIGCONT.
  const signals = Date.now() < deadline ? ['SIGINT', 'SIGCONT'] : ['SIGKILL'];
  for (const pid of pids) {
    try {
      for (const signal of signals) process.kill(pid, signal);
    } catch {
      // It has just ended.
    }
  }
  await sleep(100);
}
rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
