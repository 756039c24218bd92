import { setImmediate as nextTick, setTimeout as sleep } from 'node:timers/promises';

const WORK_MS = 1;
const UNHURRIED_WORK_MS = 0.3;
const REST_MS = 1;

/**
 * The index is made and read on the thread that serves clients, so long work stops for them whenever it is `due`.
 * An event needs several turns of that thread and would wait at each, so until the date `hurryAt` it rests as well.
 */
export class TimeSlicer {
  readonly #hurryAt: number;
  #next: number;

  constructor(hurryAt = 0) {
    this.#hurryAt = performance.now() + (hurryAt - Date.now());
    this.#next = this.#nextTime();
  }

  get due(): boolean {
    return performance.now() > this.#next;
  }

  async take(): Promise<void> {
    await (this.#hurried ? nextTick() : sleep(REST_MS));
    this.#next = this.#nextTime();
  }

  get #hurried(): boolean {
    return performance.now() >= this.#hurryAt;
  }

  #nextTime(): number {
    return performance.now() + (this.#hurried ? WORK_MS : UNHURRIED_WORK_MS);
  }
}
