import { readdirSync } from 'node:fs';
import { availableParallelism, constants, getPriority, setPriority } from 'node:os';
import { readOrEmpty } from '../../schema/files.ts';

/** What a worker thread takes when it is busy. */
export const WORKER_BYTES = 40 * 2 ** 20;
/** Of a pod's memory, the most that goes to workers beyond the first of each pool. */
const MEMORY_SHARE = 1 / 4;
const CORES_PER_CONSUMER_THREAD = 4;
const NICE_INCREMENT = 10;

/** The machine's cores, or the container's quota. Node counts the quota itself only from 22.12 on. */
export function usableCores(cgroup = '/sys/fs/cgroup'): number {
  const read = (file: string): string => readOrEmpty(`${cgroup}/${file}`);
  const limit = read('cpu.max') || `${read('cpu/cpu.cfs_quota_us')} ${read('cpu/cpu.cfs_period_us')}`;
  const [quota, period] = limit.split(/\s+/).map(Number);
  return Math.min(availableParallelism(), quota > 0 ? Math.ceil(quota / period) : Number.POSITIVE_INFINITY);
}

/** The most threads in each of a pod's pools. One core is left to the sockets. */
export function threadsFor(cores: number, memoryBytes: number) {
  const affordable = Math.floor((memoryBytes * MEMORY_SHARE) / WORKER_BYTES);
  const consumers = Math.max(1, Math.floor(Math.min(cores, affordable) / CORES_PER_CONSUMER_THREAD));
  return { verify: Math.max(1, Math.min(cores - 1, affordable - consumers)), consumers };
}

/**
 * V8 compiles and collects on four threads, and libuv decodes images on four more. On few cores, each would take turns
 * with the socket thread. Only Linux gives a thread a priority of its own. Workers that start later keep the pod's.
 */
export function favourSocketThread(): void {
  if (process.platform !== 'linux') return;
  const priority = Math.min(getPriority() + NICE_INCREMENT, constants.priority.PRIORITY_LOW);
  for (const id of readdirSync('/proc/self/task').map(Number)) if (id !== process.pid) setPriority(id, priority);
}
