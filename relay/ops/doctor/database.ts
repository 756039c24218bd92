// The checks of one Postgres database.

import { setTimeout as sleep } from 'node:timers/promises';
import { isDiskFull, type Sql } from '../../../schema/sql.ts';
import {
  type BlockingTransaction,
  checkMigrations,
  type DatabaseFault,
  inspect,
  readClockMs,
  readDurability,
  readHolders,
  readNumbers,
  tryDisk,
} from '../../../subsystems/postgres/index.ts';
import { Cursors } from '../../../subsystems/store/index.ts';
import { fail, pass, problemsOr, some, type Verdict, warn } from '../../core/command-line/finding.ts';
import { FEATURES } from '../../relay.ts';

const SKEW_WARN_MS = 2000;
/** Half of the time for which an HTTP token is good. */
const SKEW_FAIL_MS = 30_000;
/** A commit takes milliseconds, and a pod gives up on one after ten seconds. */
const STALL_MS = 5000;
const LAG_SECONDS = 60;

function verdictsOf(faults: readonly DatabaseFault[]): Verdict[] {
  return faults.map(({ code, finding, remedy, harmless }) => (harmless ? warn : fail)(`${code}: ${finding}.`, remedy));
}

export async function checkMigrated(sql: Sql): Promise<Verdict[]> {
  return problemsOr('Every migration of this release is applied.', ...verdictsOf(await checkMigrations(sql)));
}

/** The same inspection as a relay's at its start. */
export async function checkRoles(sql: Sql): Promise<Verdict[]> {
  return problemsOr('Roles, rights and schema match the manifest.', ...verdictsOf(await inspect(sql)));
}

export async function checkDurability(sql: Sql): Promise<Verdict[]> {
  const settings = await readDurability(sql);
  const full = await tryDisk(sql).then(() => false, isDiskFull);
  const off = (
    name: keyof typeof settings,
    harm: string,
    remedy = "Turn it on in the server's settings.",
  ): Verdict | false => settings[name] === 'off' && fail(`${name} is off, so a crash can ${harm}.`, remedy);
  return problemsOr(
    'A commit waits for the disk.',
    off('fsync', 'corrupt the database'),
    off('full_page_writes', 'corrupt the database', 'Turn it on, unless the storage never tears a page.'),
    off(
      'synchronous_commit',
      'lose events that were answered OK',
      "Run `meridian db init`, which turns it on for the relay's role, and do not turn it off in DATABASE_URL.",
    ),
    full && fail('The disk of Postgres is full.', 'Make room there. Writes then go on.'),
    settings.transaction_read_only === 'on' &&
      fail('The database is read-only.', 'Name the primary in DATABASE_URL, and see that its disk is not full.'),
  );
}

export async function checkClock(sql: Sql): Promise<Verdict> {
  const before = Date.now();
  const theirs = await readClockMs(sql);
  // Postgres looked at some moment between the two, so only what lies outside them is skew.
  const ahead = Math.max(before - theirs, 0) + Math.min(Date.now() - theirs, 0);
  const skew = Math.abs(ahead);
  if (skew < SKEW_WARN_MS) return pass(`This machine and Postgres agree within ${SKEW_WARN_MS / 1000} s.`);
  return (skew < SKEW_FAIL_MS ? warn : fail)(
    `This machine is ${Math.round(skew / 1000)} s ${ahead > 0 ? 'ahead of' : 'behind'} Postgres.`,
    'Run NTP on both. Tokens are judged by the pod, and grants and expiry by Postgres.',
  );
}

/** The transactions that hold up commits now, and still do after `STALL_MS`. */
async function findStalled(sql: Sql): Promise<BlockingTransaction[]> {
  let holders = await readHolders(sql);
  for (const end = performance.now() + STALL_MS; holders.length > 0 && performance.now() < end; ) {
    await sleep(100);
    const before = new Set(holders.map(({ transaction }) => transaction));
    holders = (await readHolders(sql)).filter(({ transaction }) => before.has(transaction));
  }
  return holders;
}

export async function checkWatermark(sql: Sql): Promise<Verdict> {
  const stalled = await findStalled(sql);
  if (stalled.length > 0) {
    const pids = some([...new Set(stalled.map(({ pid }) => String(pid ?? 'of a prepared transaction')))]);
    return fail(
      `It is stalled: one transaction has held ${some(stalled.map(({ holds }) => holds))} for over ${STALL_MS / 1000} s.`,
      `End the Postgres session ${pids}. If it is a pod's, check the database's disk and its synchronous standbys.`,
    );
  }
  const { watermark, given } = await readNumbers(sql);
  if (watermark <= given) return pass(`It is at ${watermark}, and nothing holds it up.`);
  return fail(
    `It is at ${watermark}, but the sequence is at ${given}, as after a copy of the database without its sequences.`,
    'Stop the pods, and run `meridian db init`, which raises it.',
  );
}

export async function checkConsumers(sql: Sql, names: readonly string[]): Promise<Verdict[]> {
  const progress = await new Cursors(sql, sql).progress(names, null);
  const failing = progress.filter(({ failing }) => failing > 0);
  const stopped = progress.filter(({ state }) => state === 'stopped');
  const slow = progress.filter(({ state, lagSeconds }) => state === 'catching-up' && lagSeconds > LAG_SECONDS);
  const ofFeatures = await Promise.all(FEATURES.map((feature) => feature.failing?.(sql) ?? []));
  const list = (consumers: typeof progress): string =>
    consumers.map(({ consumer, lagSeconds }) => `${consumer} (${Math.round(lagSeconds)} s behind)`).join(', ');
  return problemsOr(
    `Running: ${list(progress)}.`,
    failing.length > 0 && fail(`A batch keeps failing in ${list(failing)}.`, '`meridian consumer list` has the error.'),
    ...ofFeatures.flat(),
    stopped.length > 0 &&
      (stopped.some(({ lagSeconds }) => lagSeconds > LAG_SECONDS) ? fail : warn)(
        `Nothing runs ${list(stopped)}.`,
        'Start the relay. For a consumer that MERIDIAN_CONSUMERS leaves out, run `meridian serve --only NAME`.',
      ),
    slow.length > 0 &&
      warn(
        `Catching up: ${list(slow)}.`,
        'That is usual after an import, a restore or a rebuild. If it lasts, run it apart: `meridian serve --only NAME`.',
      ),
  );
}
