import { setTimeout as sleep } from 'node:timers/promises';

/** Runs `step` until the signal, with a pause between runs unless it says that it has more to do. */
export async function every(
  ms: number,
  signal: AbortSignal,
  step: () => Promise<unknown>,
  failed: (error: unknown) => void,
): Promise<void> {
  while (!signal.aborted) {
    const more = await step().catch(failed);
    if (more !== true) await sleep(ms, undefined, { signal }).catch(() => undefined);
  }
}
