import { spawn, spawnSync } from 'node:child_process';
import { chmodSync, mkdtempSync, realpathSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import { buildCachedCommand } from './cached-command.ts';
import { startPostgres } from './postgres.ts';
import { offerS3 } from './radosgw.ts';
import { ROOT } from './relay-process.ts';
import { describeTools, has, missingTools, TOOLS_PATH } from './tools.ts';

/** A test of durability starts its own server. Autovacuum would keep visiting the databases of finished tests. */
const SETTINGS = { fsync: 'off', autovacuum: 'off' };

/** Gives the run a temporary folder, by which its processes are found and ended, however the run itself ends. */
function confineRun(): void {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'test-')));
  // Some servers run as other users.
  chmodSync(folder, 0o1777);
  const args = [join(ROOT, 'scripts/end-test-run.js'), folder];
  // The second is for a run that is killed, which closes the pipe.
  process.on('exit', () => spawnSync(process.execPath, args, { env: {} }));
  spawn(process.execPath, args, { env: {}, detached: true, stdio: ['pipe', 'ignore', 'ignore'] }).unref();
  process.env.TMPDIR = folder;
}

function reportMissingTools(): void {
  const missing = describeTools(missingTools());
  if (!missing) return;
  if (process.env.CI === 'true') {
    // Vitest cannot print an error that is thrown here once this module is in its cache.
    console.error(`CI leaves no test out, and these tools are missing:\n${missing}`);
    process.exit(1);
  }
  process.on('exit', () => console.log(`The tests that need these tools were left out:\n${missing}`));
}

/** One Postgres for each worker, since locks, snapshots and connection slots span a server's databases. */
export default async function setup({ globalConfig }: TestProject): Promise<() => Promise<void>> {
  process.env.PATH = TOOLS_PATH;
  reportMissingTools();
  confineRun();
  process.env.MERIDIAN_TEST_COMMAND = await buildCachedCommand();
  const length = has('PostgreSQL') ? globalConfig.maxWorkers : 0;
  const servers = await Promise.all(Array.from({ length }, () => startPostgres(SETTINGS)));
  process.env.MERIDIAN_TEST_POSTGRES = JSON.stringify(servers.map(({ port, cluster }) => ({ port, cluster })));
  const s3 = await offerS3();
  process.env.MERIDIAN_TEST_S3 = s3.url;
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  process.env.AWS_EC2_METADATA_DISABLED = 'true';
  return async () => void (await Promise.all([...servers.map((server) => server.destroy()), s3.stop()]));
}
