import { randomUUID } from 'node:crypto';
import type { SharedState } from '../../../subsystems/state/index.ts';
import { type Activity, type Stats, statsOf } from './activity.ts';

export const SAMPLE_MS = 1000;
const WATCHED = 'watched';
const WATCH_MS = 60_000;
const REPORT_MS = 10_000;

interface Watched {
  readonly name: string;
  readonly activity: Activity;
  readonly connections: { readonly size: number };
}

/** Gathers a community's activity from every pod. Pods tell each other only of communities that someone is watching. */
export class ClusterActivity {
  readonly #shared: SharedState | undefined;
  readonly #pod = randomUUID();

  constructor(shared: SharedState | undefined) {
    this.#shared = shared;
  }

  async sample(tenants: Iterable<Watched>): Promise<void> {
    const now = Date.now();
    for (const { activity, connections } of tenants) activity.sample(now, connections.size);
    const watched = await this.#shared?.listed(WATCHED);
    if (!watched?.size) return;
    const reports = [...tenants].filter(({ name }) => watched.has(name));
    await Promise.all(
      reports.map(({ name, activity }) =>
        this.#shared?.enlist(`${name}:activity`, this.#pod, JSON.stringify(activity.samples), REPORT_MS),
      ),
    );
  }

  /** Other pods' shares are in the answers from a second after the first call. */
  async stats({ name, activity }: Watched): Promise<Stats> {
    await this.#shared?.enlist(WATCHED, name, '', WATCH_MS);
    const reports = [...((await this.#shared?.listed(`${name}:activity`)) ?? [])];
    const others = reports.filter(([pod]) => pod !== this.#pod).map(([, samples]) => JSON.parse(samples));
    return statsOf([activity.samples, ...others], Date.now());
  }
}
