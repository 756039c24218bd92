import { stops } from '../relays/meridian.ts';

const others: typeof stops = [];

async function stopAll(): Promise<void> {
  for (const stop of [...others, ...stops].reverse()) await Promise.allSettled([stop()]);
  process.exit(1);
}

/** A signal stops the relays, calls `stop`, and ends the run by `exit`, whose listeners end the tests' servers. */
export function stopOnSignal(stop: () => unknown = () => {}): void {
  if (others.push(stop) === 1) for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, stopAll);
}
