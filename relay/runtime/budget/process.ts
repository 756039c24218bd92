import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import type { Settings } from '../settings.ts';
import { WORKER_BYTES } from '../threads.ts';
import type { Memory } from './memory.ts';

const MB = 2 ** 20;
/** Code, the young generation, connections to Postgres and the libraries that are loaded on first use. */
const BASE_BYTES = 170 * MB;
/** Past this share of its limit the process collects its garbage, and gives clients less if that is not enough. */
const HIGH = 0.85;
const COLLECT_MS = 1000;
const WORTH_COLLECTING_BYTES = 24 * MB;
const LEAST_BYTES = 16 * MB;

const workerBytes = ({ threads }: Settings): number => (threads.verify + threads.consumers) * WORKER_BYTES;

/** What clients may hold: half of what the pod does not need itself. The other half is for their garbage. */
export function clientBytes(settings: Settings): number {
  const free = settings.memoryBytes - BASE_BYTES - workerBytes(settings) - settings.cacheBytes;
  return Math.max(LEAST_BYTES, Math.min(free, getHeapStatistics().heap_size_limit) / 2);
}

/** Charges are estimates, and V8 collects lazily. This holds the process to its limit by what it really uses. */
export class ProcessMemory {
  #full = false;
  readonly #memory: Memory;
  readonly #limit: number;
  readonly #capacity: number;
  /** What is neither in the heap nor in its buffers. */
  readonly #native: number;
  readonly #collect: () => void;
  #collectedAt = 0;
  #live = 0;
  #growth = 0;

  constructor(memory: Memory, settings: Settings) {
    this.#memory = memory;
    this.#limit = settings.memoryBytes;
    this.#capacity = memory.capacity;
    this.#native = BASE_BYTES / 2 + workerBytes(settings);
    setFlagsFromString('--expose-gc');
    this.#collect = runInNewContext('gc');
    this.check();
  }

  /** Returns whether it is short of memory that no client holds, so that closing one would not help. */
  check(): boolean {
    const { used_heap_size: heap, heap_size_limit: heapLimit, external_memory: buffers } = getHeapStatistics();
    this.#letGrow(heap);
    const high = process.memoryUsage.rss() > HIGH * this.#limit || heap > HIGH * heapLimit;
    const reduced = this.#full || this.#memory.capacity < this.#capacity;
    const grown = heap + buffers > this.#live + WORTH_COLLECTING_BYTES;
    this.#live = Math.min(this.#live, heap + buffers);
    if (((high && grown) || reduced) && performance.now() - this.#collectedAt > COLLECT_MS) this.#measure();
    return this.#full;
  }

  /** By default V8 would collect a small heap whole after each 8 MB of growth, and let a large one grow fourfold. */
  #letGrow(heap: number): void {
    const percent = Math.min(200, Math.max(10, 10 * Math.round((5 * this.#capacity) / heap)));
    if (percent !== this.#growth) setFlagsFromString(`--heap-growing-percent=${percent}`);
    this.#growth = percent;
  }

  #measure(): void {
    this.#collect();
    this.#collectedAt = performance.now();
    const { used_heap_size: heap, heap_size_limit: heapLimit, external_memory: buffers } = getHeapStatistics();
    const memory = this.#memory;
    this.#live = heap + buffers;
    const room = Math.min(HIGH * this.#limit - this.#native - this.#live, HIGH * heapLimit - heap);
    // If clients hold more than they were charged for, closing the largest shows it by the next measure.
    this.#full = room < 0 && memory.used <= LEAST_BYTES;
    memory.capacity = Math.max(LEAST_BYTES, Math.min(this.#capacity, Math.max(memory.used + room, memory.used / 2)));
    memory.check();
  }
}
