import { execFile } from 'node:child_process';
import { mkdtempSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { requireBinaries } from '../../../subsystems/postgres/embedded/binaries.ts';
import { SUPERUSER } from '../../../subsystems/postgres/embedded/cluster.ts';
import type { ServerSettings } from '../../../subsystems/postgres/embedded/tuning.ts';
import { asSuperuser, serveFolder, startPostgres, type TestPostgres } from './postgres.ts';
import { startProxy } from './proxy.ts';

const run = promisify(execFile);

export type TestReplica = Awaited<ReturnType<typeof startReplica>>;

export type TestPrimary = Awaited<ReturnType<typeof startPrimary>>;

/** A database under one address, which leads to whichever server is its primary. */
export async function startPrimary(settings: ServerSettings = {}) {
  let server = await startPostgres(settings);
  const address = await startProxy(() => server.port);
  const { env, ...database } = await server.createDatabase();
  const url = Object.assign(new URL(env.DATABASE_URL), { port: address.port });
  return {
    get server(): TestPostgres {
      return server;
    },
    name: url.pathname.slice(1),
    database: { ...database, env: { ...env, DATABASE_URL: url.href } },
    /** The address moves before the promotion, so clients meet the replica while it only reads. */
    async failOver(replica: TestReplica) {
      await server.destroy();
      server = replica;
      await replica.promote();
    },
    destroy() {
      address.close();
      return server.destroy();
    },
  };
}

/** Runs one of Postgres's own programs as a server's superuser. */
export function runTool(tool: string, { cluster, port }: TestPostgres, ...args: string[]) {
  return run(join(requireBinaries(), tool), ['-h', cluster, '-p', `${port}`, '-U', SUPERUSER, ...args]);
}

/** A streaming replica. While it is synchronous, the primary acknowledges no commit that the replica lacks. */
export async function startReplica(primary: TestPostgres, synchronous = false, settings: ServerSettings = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'meridian-'));
  const cluster = join(folder, 'postgres');
  const { uid, gid } = statSync(primary.cluster);
  await asSuperuser(primary, `alter role ${SUPERUSER} password 'replica-password'`);
  await runTool('pg_basebackup', primary, '-D', cluster, '--checkpoint=fast', '--no-sync');
  writeFileSync(join(cluster, 'standby.signal'), '');
  await run('chown', ['-R', `${uid}:${gid}`, cluster]);
  const link = await startProxy(() => primary.port);
  const primary_conninfo = `host=127.0.0.1 port=${link.port} user=${SUPERUSER} password=replica-password`;
  const server = await serveFolder(folder, { ...settings, primary_conninfo });

  const until = async (condition: string) => {
    while ((await asSuperuser(primary, `select from pg_stat_replication where ${condition}`)).length === 0)
      await sleep(20);
  };
  if (synchronous) {
    await asSuperuser(primary, `alter system set synchronous_standby_names = '*'`);
    await asSuperuser(primary, 'select pg_reload_conf()');
  }
  await until(synchronous ? `sync_state = 'sync'` : `state = 'streaming'`);
  return {
    ...server,
    /** It gets what the primary has committed so far, and nothing more. */
    async fallBehind() {
      const [{ lsn }] = await asSuperuser(primary, 'select pg_current_wal_flush_lsn() as lsn');
      await until(`flush_lsn >= '${lsn}'`);
      link.close();
    },
    async promote() {
      link.close();
      await asSuperuser(server, 'select pg_promote()');
    },
    destroy() {
      link.close();
      return server.destroy();
    },
  };
}
