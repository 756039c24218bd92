import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort } from './postgres.ts';
import { need } from './tools.ts';

/** PgBouncer in transaction mode before the server of these URLs, with few connections, so that they change hands. */
export async function startPgBouncer(...urls: string[]) {
  need('PgBouncer');
  const logins = urls.map((url) => new URL(url));
  const [folder, port] = [mkdtempSync(join(tmpdir(), 'meridian-pgbouncer-')), await freePort()];
  chmodSync(folder, 0o755);
  writeFileSync(
    join(folder, 'users'),
    logins.map(({ username, password }) => `"${username}" "${password}"\n`).join(''),
  );
  const settings = [
    ...['[databases]', `* = host=127.0.0.1 port=${logins[0].port}`],
    ...['[pgbouncer]', 'listen_addr = 127.0.0.1', `listen_port = ${port}`, 'unix_socket_dir ='],
    ...['auth_type = scram-sha-256', `auth_file = ${join(folder, 'users')}`],
    ...['pool_mode = transaction', 'default_pool_size = 4', 'server_round_robin = 1', 'max_client_conn = 200'],
  ];
  writeFileSync(join(folder, 'pgbouncer.ini'), settings.join('\n'));
  const user = process.getuid?.() === 0 ? ['--user', 'nobody'] : [];
  const child = spawn('pgbouncer', [...user, join(folder, 'pgbouncer.ini')], { cwd: folder });
  const abandon = () => child.kill('SIGKILL');
  process.on('exit', abandon);
  await new Promise((resolve, reject) => {
    child.stderr.on('data', (text) => String(text).includes('process up') && resolve(undefined));
    child.on('error', reject).on('exit', () => reject(new Error('pgbouncer did not start')));
  });
  return {
    /** The URL, by way of the pooler. */
    through: (url: string) => String(Object.assign(new URL(url), { port })),
    async stop() {
      process.off('exit', abandon);
      if (abandon()) await once(child, 'exit');
      rmSync(folder, { recursive: true });
    },
  };
}
