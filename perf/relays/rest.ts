import { setTimeout as sleep } from 'node:timers/promises';
import { residentKb, treeCpuSeconds } from './processes.ts';
import type { Relay } from './relay.ts';

const CPU_WINDOW_MS = 100;
const ASK_AGAIN_MS = 300;
const RESTING_CPU_SHARE = 0.15;
/** V8 looks for idleness every eight seconds, and after a burst it gives memory back only at the second look or later. */
const MEMORY_STILL_MS = 20_000;
const MEMORY_PATIENCE_MS = 90_000;
const MEMORY_NOISE_KB = 512;
const PATIENCE_MS = 120_000;

/** Waits out the work that a round left behind, so that it cannot slow the other relay's. Returns the seconds. */
export async function catchUp({ pids, isBehind }: Relay): Promise<number> {
  let waited = 0;
  for (; waited < PATIENCE_MS; waited += CPU_WINDOW_MS) {
    const before = treeCpuSeconds(pids);
    await sleep(CPU_WINDOW_MS);
    const resting = (treeCpuSeconds(pids) - before) * 1000 < RESTING_CPU_SHARE * CPU_WINDOW_MS;
    if (!resting) continue;
    if (!(await isBehind?.())) break;
    // Asking costs the relay something too.
    await sleep(ASK_AGAIN_MS);
    waited += ASK_AGAIN_MS;
  }
  return waited / 1000;
}

/** Waits until the relay's memory has stopped moving, and returns what is not mapped from files, in KB. */
export async function settledMemoryKb({ pids }: Relay): Promise<number> {
  const started = Date.now();
  let level = { kb: residentKb(pids, 'RssAnon'), since: started };
  while (Date.now() - level.since < MEMORY_STILL_MS && Date.now() - started < MEMORY_PATIENCE_MS) {
    await sleep(250);
    const kb = residentKb(pids, 'RssAnon');
    if (Math.abs(kb - level.kb) > MEMORY_NOISE_KB) level = { kb, since: Date.now() };
  }
  return residentKb(pids, 'RssAnon');
}
