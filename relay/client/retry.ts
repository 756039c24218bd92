import { Refused, UNREACHABLE } from './refused.ts';

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 10_000;

export interface RetryOptions {
  readonly signal?: AbortSignal;
  /** Told of each failure that will be retried. */
  readonly onRetry?: (error: Error) => void;
}

/** Doubles with each failure. The jitter keeps a restarted relay's clients from all coming back at once. */
export function backoffMs(failures: number): number {
  return Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** failures) * (0.5 + Math.random() / 2);
}

export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      if (signal?.aborted) reject(signal.reason);
      else resolve();
    };
    const timer = setTimeout(end, ms);
    signal?.addEventListener('abort', end);
  });
}

/** Makes the attempt again while the relay is away or busy. Any other failure is thrown. */
export async function retrying<Result>(
  attempt: () => Promise<Result>,
  { signal, onRetry }: RetryOptions = {},
): Promise<Result> {
  for (let failures = 0; ; failures++) {
    try {
      return await attempt();
    } catch (error) {
      const least = error instanceof Refused ? error.retryMs : error === UNREACHABLE ? 0 : undefined;
      if (least === undefined || signal?.aborted) throw error;
      onRetry?.(error as Error);
      await sleep(least + backoffMs(failures), signal);
    }
  }
}

/** What the work comes to, unless that takes longer than `ms`. It then throws `message`, and the work goes on. */
export function within<Result>(ms: number, work: Promise<Result>, message: string): Promise<Result> {
  const done = new AbortController();
  const late = sleep(ms, done.signal).then(() => Promise.reject(new Error(message)));
  return Promise.race([work, late]).finally(() => done.abort());
}
