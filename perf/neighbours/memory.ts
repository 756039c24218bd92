import { readdirSync } from 'node:fs';
import { kbIn, readProc, unlessGone } from '../relays/processes.ts';

const SAMPLE_MS = 50;

/**
 * The resident memory of a process and its git descendants. A child that has not yet become git is left out, since it
 * shows all the pod's pages as its own.
 */
function treeKb(pid: string, child = false): number {
  const status = readProc(`${pid}/status`);
  if (child && !/^Name:\s+git/.test(status)) return 0;
  const threads = unlessGone(() => readdirSync(`/proc/${pid}/task`)) ?? [];
  const children = threads.flatMap((thread) => readProc(`${pid}/task/${thread}/children`).match(/\d+/g) ?? []);
  return children.reduce((total, each) => total + treeKb(each, true), kbIn(status, 'VmRSS'));
}

/** Watches a pod with its git children. The function that it returns ends that, and gives the peak in MB. */
export function watchMemory(pid: number): () => number {
  let peakKb = 0;
  const timer = setInterval(() => {
    peakKb = Math.max(peakKb, treeKb(String(pid)));
  }, SAMPLE_MS);
  return () => {
    clearInterval(timer);
    return Math.max(peakKb, kbIn(readProc(`${pid}/status`), 'VmHWM')) / 1024;
  };
}
