import type { NostrEvent } from '../../schema/event.ts';
import { addressOf } from '../../schema/kinds.ts';

export type Rule =
  'lost' | 'stale' | 'gap' | 'repeat' | 'leak' | 'replaceable' | 'phantom' | 'late' | 'order' | 'diverged';

export interface Violation {
  readonly rule: Rule;
  readonly detail: string;
}

/** One event that a client sent. Times are ticks of the checker's clock, which only orders what the clients saw. */
export interface Write {
  readonly event: NostrEvent;
  readonly sentAt: number;
  acknowledged: boolean;
  answeredAt: number;
  /** A replica that lagged took over, and may lack it. */
  expendable: boolean;
  /** Some pod returned it. One whose answer was lost may be stored all the same. */
  stored: boolean;
}

/** One subscription on one connection. */
export interface Watch {
  readonly name: string;
  readonly matches: (event: NostrEvent) => boolean;
  readonly received: Set<string>;
  /** The last version that it got of each address. */
  readonly versions: Map<string, NostrEvent>;
  /** From its EOSE to its end, it is owed every match that is sent. */
  liveAt: number;
  ended: boolean;
  /** When its key's removal was acknowledged. */
  readonly removal: { at: number };
}

const MOST_VIOLATIONS = 50;

/** NIP-01: the later one, or at the same time the lower id. */
function replaces(a: NostrEvent, b: NostrEvent): boolean {
  return a.created_at > b.created_at || (a.created_at === b.created_at && a.id < b.id);
}

/** What the clients of a run sent and saw, and what is wrong with it. It knows nothing of pods or faults. */
export class Checker {
  readonly violations: Violation[] = [];
  readonly writes = new Map<string, Write>();
  readonly counts = { deliveries: 0, subscriptions: 0, answers: 0, removals: 0, forfeited: 0, frames: 0, crossed: 0 };
  /** Expendable events that some pod has not returned. */
  readonly #absent = new Set<string>();
  #watches: Watch[] = [];
  #clock = 0;

  now(): number {
    return ++this.#clock;
  }

  sent(event: NostrEvent): Write {
    const write = {
      event,
      sentAt: this.now(),
      acknowledged: false,
      answeredAt: Number.POSITIVE_INFINITY,
      expendable: false,
      stored: false,
    };
    this.writes.set(event.id, write);
    return write;
  }

  /** The primary has died, and its replica has only what was acknowledged by tick `complete`. */
  failedOver(complete: number): void {
    for (const write of this.writes.values()) if (write.answeredAt > complete) write.expendable = true;
  }

  /** A time that the docs promise was not kept. */
  late(detail: string): void {
    this.report('late', detail);
  }

  watch(name: string, matches: Watch['matches'], removal = { at: Number.POSITIVE_INFINITY }): Watch {
    const liveAt = Number.POSITIVE_INFINITY;
    const watch = { name, matches, removal, liveAt, received: new Set<string>(), versions: new Map(), ended: false };
    this.#watches.push(watch);
    this.counts.subscriptions++;
    return watch;
  }

  delivered(watch: Watch, event: NostrEvent): void {
    const what = `${watch.name} got ${event.id}`;
    this.counts.deliveries++;
    if (watch.received.has(event.id)) this.report('repeat', `${what} twice`);
    watch.received.add(event.id);
    if ((this.writes.get(event.id)?.sentAt ?? 0) > watch.removal.at) this.report('leak', `${what} after its removal`);
    const address = addressOf(event);
    if (address === undefined) return;
    const before = watch.versions.get(address);
    const succeeded = before && replaces(before, event) && !this.writes.get(before.id)?.expendable;
    if (succeeded) this.report('replaceable', `${what} after its successor`);
    else watch.versions.set(address, event);
  }

  wroteAfterRemoval(pod: string, event: NostrEvent): void {
    this.report('leak', `${pod} accepted ${event.id} from a removed key`);
  }

  /** What one pod returned when it was asked for these events, none of them replaceable. */
  queried(pod: string, asked: readonly Write[], found: readonly NostrEvent[]): void {
    const ids = new Set(found.map(({ id }) => id));
    for (const write of asked) {
      const { id } = write.event;
      if (ids.has(id)) {
        write.stored = true;
        if (this.#absent.has(id)) this.report('phantom', `${pod} has ${id}, which another pod has lost`);
      } else if (write.expendable && !write.stored) {
        if (write.acknowledged && !this.#absent.has(id)) this.counts.forfeited++;
        this.#absent.add(id);
      } else if (write.acknowledged) this.report('lost', `${pod} does not have ${id}`);
    }
  }

  /** What one pod returned while events were being written, when asked for some that had been acknowledged. */
  answered(pod: string, asked: readonly Write[], found: readonly NostrEvent[]): void {
    this.counts.answers++;
    for (const { event, expendable } of asked) {
      if (!expendable && !found.some(({ id }) => id === event.id)) this.report('stale', `${pod} left out ${event.id}`);
    }
  }

  /** Each pod's replaceable events, read while nothing is being written. */
  compared(states: readonly (readonly NostrEvent[])[]): void {
    const texts = states.map((state) => String(state.map(({ id }) => id).sort()));
    if (new Set(texts).size > 1) this.report('replaceable', `the pods differ: ${texts.join(' | ')}`);
    const current = new Map(states[0].map((event) => [addressOf(event), event]));
    if (current.size < states[0].length) this.report('replaceable', 'an address has two versions');
    for (const write of this.writes.values()) {
      const address = addressOf(write.event);
      if (address === undefined) continue;
      const winner = current.get(address);
      write.stored = winner?.id === write.event.id;
      if (write.acknowledged && !write.expendable && (!winner || replaces(write.event, winner)))
        this.report('replaceable', `${write.event.id} was acknowledged, and lost to an older version`);
    }
  }

  /** What connected listeners are still owed: a stored event, or the end of a subscription that showed a lost one. */
  owed(): Violation[] {
    this.#watches = this.#watches.filter(({ ended, removal }) => !ended && removal.at === Number.POSITIVE_INFINITY);
    const stored = [...this.writes.values()].filter((write) => write.stored);
    return this.#watches.flatMap(({ name, liveAt, matches, received }): Violation[] => [
      ...stored
        .filter(({ event, sentAt }) => sentAt > liveAt && matches(event) && !received.has(event.id))
        .map(({ event }): Violation => ({ rule: 'gap', detail: `${name} never got ${event.id}` })),
      ...[...this.#absent]
        .filter((id) => received.has(id))
        .map((id): Violation => ({ rule: 'phantom', detail: `${name} got ${id}, which was lost, and goes on` })),
    ]);
  }

  /** Call it once the pods have had their time to deliver. */
  closeGaps(): void {
    for (const { rule, detail } of this.owed()) this.report(rule, detail);
  }

  report(rule: Rule, detail: string): void {
    const alike = this.violations.filter((violation) => violation.rule === rule);
    if (alike.length < MOST_VIOLATIONS) this.violations.push({ rule, detail });
  }
}
