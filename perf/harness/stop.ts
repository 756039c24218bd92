/** A signal ends the run, once `stop` has ended what it started. It ends by `exit`, so those listeners run too. */
export function stopOnSignal(stop: () => Promise<unknown> = () => Promise.resolve()): void {
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop().finally(() => process.exit(1)));
}
