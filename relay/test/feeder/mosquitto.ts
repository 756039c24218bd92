import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { freePort } from '../support/postgres.ts';
import { findProgram, need } from '../support/tools.ts';

export interface Mosquitto {
  readonly port: number;
  readonly url: string;
  log(): string;
  stop(): Promise<void>;
}

/** A real broker on loopback. `settings` are lines of mosquitto.conf. */
export async function startMosquitto(folder: string, settings = ['allow_anonymous true']): Promise<Mosquitto> {
  need('Mosquitto');
  const port = await freePort();
  const path = join(folder, `mosquitto-${port}.conf`);
  const lines = [`user ${userInfo().username}`, 'max_queued_messages 0', `listener ${port} 127.0.0.1`, ...settings];
  writeFileSync(path, `${lines.join('\n')}\n`);
  const child = spawn(findProgram('mosquitto') as string, ['-c', path]);
  const closed = once(child, 'close');
  const abandon = (): boolean => child.kill('SIGKILL');
  process.on('exit', abandon);
  let log = '';
  await new Promise((resolve, reject) => {
    child.stderr.on('data', (chunk) => {
      log += chunk;
      if (log.includes(' running')) resolve(undefined);
    });
    closed.then(() => reject(new Error(`Mosquitto did not start:\n${log}`)), reject);
  });
  return {
    port,
    url: `mqtt://127.0.0.1:${port}`,
    log: () => log,
    async stop() {
      process.off('exit', abandon);
      abandon();
      await closed;
    },
  };
}
