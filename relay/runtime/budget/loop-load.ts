import { performance } from 'node:perf_hooks';

const WINDOW_MS = 50;
const MOST_IDLE = 0.1;

/** Whether this thread's event loop has lately had next to no idle time. */
export class LoopLoad {
  #since = 0;
  #idle = 0;
  #saturated = false;

  saturated(now: number): boolean {
    if (now - this.#since >= WINDOW_MS) {
      const { idleTime } = performance.nodeTiming;
      this.#saturated = idleTime - this.#idle < MOST_IDLE * (now - this.#since);
      this.#since = now;
      this.#idle = idleTime;
    }
    return this.#saturated;
  }
}
