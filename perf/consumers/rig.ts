import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Store } from '../../subsystems/store/index.ts';
import { COMMAND, type OwnRelay, startMeridian } from '../relays/meridian.ts';
import { withStore } from '../relays/store.ts';

const LOOK_MS = 20;

/** A relay on a new embedded database, and a way into that database. */
export interface Rig {
  readonly relay: OwnRelay;
  readonly store: Store;
}

export async function withRig<T>(consumers: readonly string[], work: (rig: Rig) => Promise<T>): Promise<T> {
  await using relay = await startMeridian(undefined, { MERIDIAN_CONSUMERS: consumers.join() || 'none' });
  return await withStore(relay.dataDir, (store) => work({ relay, store }));
}

/** Runs one consumer in a process of its own. `work` begins once that process has loaded. */
export async function withOnly<T>({ relay: { dataDir } }: Rig, name: string, work: () => Promise<T>): Promise<T> {
  const child = spawn(process.execPath, [COMMAND, 'serve', '--only', name], {
    stdio: ['ignore', 'pipe', 'inherit'],
    env: { ...process.env, DATABASE_URL: undefined, MERIDIAN_DATA_DIR: dataDir },
  });
  const exited = once(child, 'exit');
  await Promise.race([
    once(child.stdout, 'data'),
    exited.then(() => Promise.reject(new Error(`${name} did not start`))),
  ]);
  return work().finally(() => child.kill('SIGINT') && exited);
}

/** The seconds until a consumer has nothing left. */
export async function secondsToCatchUp({ store }: Rig, name: string): Promise<number> {
  const started = performance.now();
  for (;;) {
    const [{ behind, error }] = await store.cursors.progress([name], null);
    if (error) throw new Error(`${name} is failing: ${error}`);
    if (behind === 0) return (performance.now() - started) / 1000;
    await sleep(behind > 1 ? 25 * LOOK_MS : LOOK_MS);
  }
}
