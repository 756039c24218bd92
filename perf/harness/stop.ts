const stops: (() => unknown)[] = [];

async function stopAll(): Promise<void> {
  for (const stop of stops.toReversed()) await Promise.allSettled([stop()]);
  process.exit(1);
}

/** A signal ends the run after every `stop`, newest first. It ends by `exit`, whose listeners end the tests' servers. */
export function stopOnSignal(stop: () => unknown = () => {}): void {
  if (stops.push(stop) === 1) for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, stopAll);
}
