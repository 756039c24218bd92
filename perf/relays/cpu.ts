import { ownCpuSeconds, treeCpuSeconds } from './processes.ts';
import type { Relay } from './relay.ts';

/** CPU seconds by where they went. Meridian's main thread has the sockets, and its children are Postgres. */
export type Cpu = Record<'main thread' | 'other threads' | 'children' | 'bus', number>;

export const NO_CPU: Cpu = { 'main thread': 0, 'other threads': 0, children: 0, bus: 0 };

export function cpuOf({ pids, busPids = [] }: Relay): Cpu {
  const { mainThread, allThreads } = ownCpuSeconds(pids);
  return {
    'main thread': mainThread,
    'other threads': allThreads - mainThread,
    children: treeCpuSeconds(pids) - allThreads,
    bus: treeCpuSeconds(busPids),
  };
}

export function mapCpu(amountOf: (part: keyof Cpu) => number): Cpu {
  return Object.fromEntries(Object.keys(NO_CPU).map((part) => [part, amountOf(part as keyof Cpu)])) as Cpu;
}
