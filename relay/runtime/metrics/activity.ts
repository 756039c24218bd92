import type { Prefix, Refusal } from '../../../schema/reasons.ts';

const STEP_MS = 2000;
const STEPS = 90;

/** What one pod saw of a community in one step. Its connections stand until the next sample. */
export interface Sample {
  readonly step: number;
  connections: number;
  events: number;
  readonly refusals: Partial<Record<Prefix, number>>;
}

/** Three series with a value for each step, the oldest first. */
export interface Stats {
  readonly step_seconds: number;
  readonly pods: number;
  readonly connections: number[];
  readonly events: number[];
  readonly refusals: number[];
  /** The same refusals, by prefix. */
  readonly causes: Sample['refusals'];
}

const stepAt = (time: number): number => Math.floor(time / STEP_MS);

function addTo(totals: Sample['refusals'], more: Sample['refusals']): number {
  const counts = Object.entries(more) as [Prefix, number][];
  for (const [prefix, count] of counts) totals[prefix] = (totals[prefix] ?? 0) + count;
  return counts.reduce((sum, [, count]) => sum + count, 0);
}

/** One community's last few minutes on this pod. A step in which nothing changed takes no room. */
export class Activity {
  events = 0;
  readonly samples: Sample[] = [];
  #refusals: Sample['refusals'] | undefined;

  /** Counts an answer if it is a refusal, and hands it back. A duplicate is accepted. */
  note<Answer extends Refusal | string>(answer: Answer): Answer {
    if (typeof answer === 'string' || answer.prefix === 'duplicate') return answer;
    this.#refusals ??= {};
    this.#refusals[answer.prefix] = (this.#refusals[answer.prefix] ?? 0) + 1;
    return answer;
  }

  sample(now: number, connections: number): void {
    const { samples } = this;
    const step = stepAt(now);
    let last = samples.at(-1);
    if (this.events === 0 && !this.#refusals && connections === (last?.connections ?? 0)) return;
    if (last?.step !== step) {
      last = { step, connections, events: 0, refusals: {} };
      samples.push(last);
    }
    last.connections = connections;
    last.events += this.events;
    addTo(last.refusals, this.#refusals ?? {});
    [this.events, this.#refusals] = [0, undefined];
    while (samples.length > 1 && samples[1].step <= step - STEPS) samples.shift();
  }
}

/** The sum of some pods' samples, over the whole steps before `now`. */
export function statsOf(pods: readonly (readonly Sample[])[], now: number): Stats {
  const [connections, events, refusals] = [0, 0, 0].map(() => new Array<number>(STEPS).fill(0));
  const causes: Sample['refusals'] = {};
  const first = stepAt(now) - STEPS;
  for (const samples of pods) {
    const open = new Array<number>(STEPS).fill(0);
    for (const sample of samples) {
      const at = sample.step - first;
      open.fill(sample.connections, Math.max(at, 0));
      if (at < 0 || at >= STEPS) continue;
      events[at] += sample.events;
      refusals[at] += addTo(causes, sample.refusals);
    }
    for (const [at, count] of open.entries()) connections[at] += count;
  }
  return { step_seconds: STEP_MS / 1000, pods: pods.length, connections, events, refusals, causes };
}
