import { pass, type Verdict, warn } from '../../core/command-line/finding.ts';
import { USAGE_PATH, type UsageReport, type Use } from '../../runtime/budget/report.ts';
import { askLocalPod, BESIDE_A_POD } from '../../runtime/local-pod.ts';
import type { Settings } from '../../runtime/settings.ts';

/** Pods that share a port take its connections in turn, so it is asked until it has nothing new this many times. */
const REPEATS = 3;

const megabytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MB`;

function describeUse({ name, bytes, thread, held }: Use): string {
  const turns = Object.entries(held).map(([resource, count]) => `, ${resource} ${count}`);
  return `${name || 'its own work'} (${megabytes(bytes)}, ${Math.round(100 * thread)}% of the thread${turns.join('')})`;
}

function verdictsOn({ pid, memory, actions, communities }: UsageReport): Verdict[] {
  const done = Object.entries(actions).map(([action, count]) => `${count} ${action}`);
  const detail = `Clients of process ${pid} hold ${megabytes(memory.used)} of ${megabytes(memory.capacity)}. Since its start: ${done.join(', ')}.`;
  const remedy = 'The largest holders are being refused. Block them, add pods, or raise MERIDIAN_MEMORY_MB.';
  return [
    memory.short ? warn(detail, remedy) : pass(detail),
    ...communities.map((each) => pass(`${describeUse(each)}: ${each.clients.map(describeUse).join(', ')}.`)),
  ];
}

/** Who uses the pods that listen where the settings say. */
export async function checkUsage(settings: Settings, secret: Buffer): Promise<Verdict[]> {
  const none = [pass('No pod is listening here, so nothing is in use.')];
  if (settings.port === 0) return none;
  const reports = new Map<number, UsageReport>();
  try {
    for (let repeats = 0; repeats < REPEATS; ) {
      const report = await askLocalPod<UsageReport>(settings, secret, USAGE_PATH);
      repeats = reports.has(report.pid) ? repeats + 1 : 0;
      reports.set(report.pid, report);
    }
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'ECONNREFUSED') return none;
    return [warn(`Port ${settings.port} gave no report: ${message}.`, BESIDE_A_POD)];
  }
  return [...reports.values()].flatMap(verdictsOn);
}
