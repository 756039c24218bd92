// What Linux's /proc says about processes. Elsewhere there are no processes to read, and figures go without.
import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';

export const HAS_PROC = existsSync('/proc/self/stat');
/** USER_HZ, which Linux fixes on every platform that Node runs on. */
const TICKS_PER_SECOND = 100;
const TCP_LISTEN = '0A';

/** A process can end, or be closed to us, between listing it and reading it. */
export function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

export const readProc = (path: string): string => unlessGone(() => readFileSync(`/proc/${path}`, 'latin1')) ?? '';

/** A field in kB of `status` or `smaps_rollup`, or 0 if the process has ended. */
export const kbIn = (text: string, field: string): number =>
  Number(new RegExp(`^${field}:\\s*(\\d+)`, 'm').exec(text)?.[1] ?? 0);

function allPids(): number[] {
  return HAS_PROC ? readdirSync('/proc').map(Number).filter(Number.isInteger) : [];
}

function sum(values: (string | number)[]): number {
  return values.reduce<number>((total, value) => total + Number(value), 0);
}

/** proc_pid_stat(5), from the field after the name: state, ppid, and at 11 utime, stime, cutime and cstime. */
function statOf(path: string): string[] | undefined {
  const stat = unlessGone(() => readFileSync(`/proc/${path}/stat`, 'latin1'));
  return stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
}

/** The CPU seconds that these processes have used themselves. */
export function ownCpuSeconds(pids: number[]): { mainThread: number; allThreads: number } {
  const seconds = (pathOf: (pid: number) => string): number =>
    sum(pids.flatMap((pid) => statOf(pathOf(pid))?.slice(11, 13) ?? [])) / TICKS_PER_SECOND;
  return { mainThread: seconds((pid) => `${pid}/task/${pid}`), allThreads: seconds(String) };
}

/** These processes and all their descendants. */
function treeOf(roots: number[]): { pid: number; ticks: number }[] {
  const processes = allPids().flatMap((pid) => {
    const fields = statOf(String(pid));
    return fields ? [{ pid, parent: Number(fields[1]), ticks: sum(fields.slice(11, 15)) }] : [];
  });
  const tree = new Set(roots);
  for (const member of tree) for (const { pid, parent } of processes) if (parent === member) tree.add(pid);
  return processes.filter(({ pid }) => tree.has(pid));
}

/** The CPU seconds that these processes and all their descendants have used, the ones that have ended included. */
export function treeCpuSeconds(roots: number[]): number {
  return sum(treeOf(roots).map(({ ticks }) => ticks)) / TICKS_PER_SECOND;
}

/** The memory of these processes' descendants. A page that several of them share counts once. */
export function descendantsKb(roots: number[], field: 'Pss_Anon' | 'Pss_Shmem'): number {
  const descendants = treeOf(roots).filter(({ pid }) => !roots.includes(pid));
  return sum(descendants.map(({ pid }) => kbIn(readProc(`${pid}/smaps_rollup`), field)));
}

function machineTicks(): { used: number; stolen: number } {
  if (!HAS_PROC) return { used: 0, stolen: 0 };
  const [, user, nice, system, , , irq, softirq, steal] = readFileSync('/proc/stat', 'latin1').split(/\s+/, 9);
  return { used: sum([user, nice, system, irq, softirq]), stolen: Number(steal) };
}

/** The CPU seconds that the whole machine has used, or lost to its host. */
export function machineCpuSeconds(): number {
  const { used, stolen } = machineTicks();
  return (used + stolen) / TICKS_PER_SECOND;
}

/** The CPU seconds for which a virtual machine had work and its host ran something else. */
export function stolenSeconds(): number {
  return machineTicks().stolen / TICKS_PER_SECOND;
}

/** `RssAnon` leaves out mapped files, such as the program's own code or an LMDB database. */
export function residentKb(pids: number[], field: 'VmRSS' | 'RssAnon'): number {
  return sum(pids.map((pid) => kbIn(readProc(`${pid}/status`), field)));
}

/** The local processes that listen on a TCP port. */
export function listenersOn(port: number): number[] {
  const sockets = ['tcp', 'tcp6']
    .flatMap((table) => readProc(`net/${table}`).split('\n'))
    .map((line) => line.trim().split(/\s+/))
    .filter((row) => row[3] === TCP_LISTEN && Number.parseInt(row[1].split(':')[1], 16) === port)
    .map((row) => `socket:[${row[9]}]`);
  const holdsOne = (pid: number): boolean =>
    (unlessGone(() => readdirSync(`/proc/${pid}/fd`)) ?? []).some((fd) =>
      sockets.includes(unlessGone(() => readlinkSync(`/proc/${pid}/fd/${fd}`)) ?? ''),
    );
  return allPids().filter(holdsOne);
}
