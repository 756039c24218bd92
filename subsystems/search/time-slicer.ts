import { setImmediate as nextTick } from 'node:timers/promises';

const WORK_MS = 1;

/** The index is read on the thread that serves clients, so long work stops for them whenever it is `due`. */
export class TimeSlicer {
  #next = performance.now() + WORK_MS;

  get due(): boolean {
    return performance.now() > this.#next;
  }

  async take(): Promise<void> {
    await nextTick();
    this.#next = performance.now() + WORK_MS;
  }
}
