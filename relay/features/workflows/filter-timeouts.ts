import type { Statement } from '../../../schema/sql.ts';
import {
  type Listener,
  NOT_REACHED,
  TIMED_OUT,
  type Verdict,
  type WorkflowStore,
} from '../../../subsystems/workflow/index.ts';

/** More than one, since a single long message must not let its author pause another's workflow. */
const MOST_IN_A_ROW = 10;

/**
 * Counts how often in a row each listener's filter runs out of time. One that always does is paused: it would delay
 * every workflow on the pod, and use up the time of its channel's other filters.
 */
export class FilterTimeouts {
  readonly #listeners: readonly Listener[];
  /** By a listener's index in the list, and only those above zero. */
  readonly #counts = new Map<number, number>();

  constructor(listeners: readonly Listener[]) {
    this.#listeners = listeners;
    for (const [index, { timeouts }] of listeners.entries()) if (timeouts > 0) this.#counts.set(index, timeouts);
  }

  isPaused(index: number): boolean {
    return (this.#counts.get(index) ?? 0) >= MOST_IN_A_ROW;
  }

  /** Takes one event's verdicts, among which a filter that came to false has none. */
  note(verdicts: ReadonlyMap<number, Verdict>): void {
    for (const index of new Set([...this.#counts.keys(), ...verdicts.keys()])) {
      const verdict = verdicts.get(index);
      if (this.isPaused(index) || verdict === NOT_REACHED) continue;
      if (verdict === TIMED_OUT) this.#counts.set(index, (this.#counts.get(index) ?? 0) + 1);
      else this.#counts.delete(index);
    }
  }

  save(workflows: WorkflowStore): Statement[] {
    return this.#listeners.flatMap((listener, index) => {
      const count = this.#counts.get(index) ?? 0;
      if (this.isPaused(index)) return [workflows.pause(listener.number, listener.version)];
      return count === listener.timeouts ? [] : [workflows.setTimeouts(listener, count)];
    });
  }
}
