const REDRAW_MS = 200;
const LOG_MS = 2000;

/** Progress on stderr: one line that is redrawn on a terminal, and a line now and then in a log. */
export class Progress {
  readonly #timer: NodeJS.Timeout;
  #drawn = false;

  constructor(count: () => number, unit: string) {
    const { stderr } = process;
    const began = performance.now();
    const show = (): void => {
      const rate = Math.round((count() * 1000) / (performance.now() - began));
      const text = `${count().toLocaleString('en')} ${unit}, ${rate.toLocaleString('en')} a second`;
      this.#clear();
      this.#drawn = stderr.isTTY;
      stderr.write(stderr.isTTY ? text : `${text}\n`);
    };
    this.#timer = setInterval(show, stderr.isTTY ? REDRAW_MS : LOG_MS).unref();
  }

  /** Prints a line that stays. */
  note(message: string): void {
    this.#clear();
    console.error(message);
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#clear();
  }

  #clear(): void {
    if (this.#drawn) process.stderr.write('\r\x1b[K');
    this.#drawn = false;
  }
}

/** Shows progress for as long as the work takes. */
export function withProgress<Result>(count: () => number, unit: string, work: Promise<Result>): Promise<Result> {
  const progress = new Progress(count, unit);
  return work.finally(() => progress.stop());
}
