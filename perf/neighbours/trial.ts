import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isReady } from '../relays/meridian.ts';
import { catchUp } from '../relays/rest.ts';
import { secondsSince } from '../workloads/workload.ts';
import type { Deployment } from './deployment.ts';
import type { Load } from './load.ts';
import { watchMemory } from './memory.ts';
import type { Order } from './player.ts';
import { type Experience, useQuietly } from './quiet.ts';

const WARM_UP = { seconds: 2, speed: 4 };
const PATIENCE_SECONDS = 20;

export interface Options {
  readonly memory: number;
  readonly addresses: number;
  readonly seconds: number;
}

export interface Outcome extends Experience {
  readonly peakMb: number;
  /** From the load's end until `/readyz` says 200. */
  readonly readySeconds: number;
  /** What the noisy clients were told, and how often. */
  readonly told: Map<string, number>;
}

async function secondsUntilReady(port: number): Promise<number> {
  const began = performance.now();
  while (!(await isReady(port))) {
    if (secondsSince(began) > PATIENCE_SECONDS) return Number.POSITIVE_INFINITY;
    await sleep(100);
  }
  return secondsSince(began);
}

/** Plays a load against a fresh pod beside the quiet community. */
export async function playLoad(deployment: Deployment, load: Load, options: Options): Promise<Outcome> {
  const data = deployment.take(load);
  await deployment.restart({
    MERIDIAN_RATE_LIMITS: 'on',
    MERIDIAN_MEMORY_MB: String(options.memory),
    ...load.settings,
  });
  // The load before may have left work for the consumers.
  await catchUp(deployment.relay);
  const port = deployment.relay.port;
  const hosts = { quiet: deployment.quietHost, noisy: data.bystanderHost ?? data.host };
  const seconds = Math.max(options.seconds, load.seconds ?? 0);
  const peakMb = watchMemory(deployment.relay.pids[0]);
  const player = fork(new URL('./player.js', import.meta.url), {
    serialization: 'advanced',
    detached: true,
    // Real clients have machines of their own. Linux counts a core that runs only such a process as idle.
    execPath: 'chrt',
    execArgv: ['--idle', '0', process.execPath],
  });
  try {
    await Promise.all([once(player, 'message'), useQuietly(port, hosts, WARM_UP.seconds, WARM_UP.speed)]);
    // Or the pod would still take the quiet community for a busy one.
    await useQuietly(port, hosts, 2);
    if (load.stallsBucket) deployment.bucket?.hold();
    const order: Order = { name: load.name, data, target: { port, host: data.host, ...options, seconds } };
    player.send(order);
    const ended = once(player, 'message').then(async ([told]) => ({
      told,
      readySeconds: await secondsUntilReady(port),
    }));
    const [experience, end] = await Promise.all([useQuietly(port, hosts, seconds), ended]);
    return { ...experience, ...end, peakMb: peakMb() };
  } finally {
    peakMb();
    player.kill();
    deployment.bucket?.reset();
  }
}
