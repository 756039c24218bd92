import { readOrEmpty } from '../../schema/files.ts';

const MB = 2 ** 20;

/** A process, and its descendants where the system tells of them. */
export function treeOf(pid: number): number[] {
  const children = readOrEmpty(`/proc/${pid}/task/${pid}/children`).match(/\d+/g) ?? [];
  return [pid, ...children.map(Number).flatMap(treeOf)];
}

/** The resident memory of a process and its descendants, or 0 where the system does not tell. */
export function residentBytes(pid: number): number {
  const kbOf = (each: number): number => Number(/^VmRSS:\s*(\d+)/m.exec(readOrEmpty(`/proc/${each}/status`))?.[1] ?? 0);
  return treeOf(pid).reduce((sum, each) => sum + 1024 * kbOf(each), 0);
}

/** A few bytes of a pack can ask for an object of any size, and a delta needs its base beside it. */
export const largestObject = (mostBytes: number): number => Math.floor(Math.min(512 * MB, 0.45 * mostBytes));

/** Git's own defaults suit a machine to itself: it would map whole packs, and keep 96 MB of bases for each thread. */
export function memoryConfig(mostBytes: number): string {
  const mb = Math.floor(Math.min(96, Math.max(4, mostBytes / MB / 16)));
  return `[core]
packedGitWindowSize = ${Math.ceil(mb / 4)}m
packedGitLimit = ${mb}m
deltaBaseCacheLimit = ${mb}m
bigFileThreshold = ${Math.min(32, mb)}m
[pack]
threads = ${mb < 32 ? 1 : 2}
windowMemory = ${Math.min(64, mb)}m
deltaCacheSize = ${mb}m
`;
}
