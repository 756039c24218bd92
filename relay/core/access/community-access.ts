import { setTimeout as sleep } from 'node:timers/promises';
import { coalesced } from '../../../schema/batcher.ts';
import type { Head } from '../../../schema/community.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import type { Limits } from '../../../schema/limits.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { RoutedSql } from '../../../schema/sql.ts';
import type { AccessDelta, Change } from '../../../schema/workspace.ts';
import {
  type AcceptedEvent,
  type Commit,
  type CommunityStore,
  GrantHistory,
  isStaleEpoch,
  type ShardRouter,
  type Store,
} from '../../../subsystems/store/index.ts';
import { restrictPresentKeys } from './accounts.ts';
import { checkKeepsOwners } from './ownership.ts';
import { removeSleeping } from './roles.ts';
import { AccessView } from './view.ts';

/** An act with the events that go in with it, and what its actor is told once it has. */
export interface Plan<Result> extends Change {
  readonly events?: readonly AcceptedEvent[];
  readonly result: Result;
  /** What its actor is told instead, if the fate of its events calls for that. */
  readonly instead?: (commit: Commit) => Result | undefined;
  /** There is nothing to commit. */
  readonly idle?: boolean;
}

export type Planner<Result> = () => Plan<Result> | Refusal | Promise<Plan<Result> | Refusal>;

const MOST_ATTEMPTS = 30;
const FEWEST_FORGOTTEN = 200;

/** The database has lost commits that a view had seen. Nothing can be decided by that view again. */
export class HistoryLost extends Failure {
  /** The highest number that it had seen. */
  readonly seen: number;

  constructor(seen: number) {
    super(EXIT.tryLater, 'The database has lost recent commits, by a failover or a restore. Run this again.');
    this.seen = seen;
  }
}

/** Other changes kept coming first. */
export class Contended extends Failure {}

/** A community's store with a view of its access that can be kept true, and the one way to change that access. */
export class CommunityAccess {
  readonly id: number;
  readonly store: CommunityStore;
  /** Its connections, on whichever shard it is. */
  readonly router: ShardRouter;
  /** For the job queue and the features' tables. */
  readonly tables: RoutedSql;
  readonly view: AccessView;
  readonly grants: GrantHistory;
  /** No change of access up to this number is missing from the view, as of this time. */
  confirmed: number;
  confirmedAt = performance.now();
  /** The database's timeline in which all that the view has seen was last found to hold. */
  timeline: number;
  lost: HistoryLost | undefined;
  readonly #database: Store;
  readonly #refresh = coalesced(() => this.#readDelta());
  #changing: Promise<unknown> = Promise.resolve();

  /** The last is the view that was loaded from `first`, or the ceilings with which to make one. */
  constructor(database: Store, first: AccessDelta, from: AccessView | Limits) {
    this.id = first.community.id;
    this.store = database.of(first.community);
    this.router = database.router(this.id);
    this.tables = this.router.tables;
    this.grants = new GrantHistory(this.router, this.id);
    this.view = from instanceof AccessView ? from : new AccessView(first, from);
    this.confirmed = first.seq;
    this.timeline = first.timeline;
    this.#database = database;
  }

  /** Brings the view up to a moment after this call. Rejects with `HistoryLost` once that cannot be done. */
  async confirm(): Promise<void> {
    const asked = performance.now();
    // Answers may overtake each other, so each is held against what was known before it was asked for.
    const [seq, epoch] = [this.confirmed, this.view.epoch];
    const head = await this.router.head();
    if (head && (head.seq < seq || head.epoch < epoch)) this.#lose(head);
    if (head && head.timeline !== this.timeline) await this.#checkHistory(head);
    if (this.lost) throw this.lost;
    if (!head || head.epoch > this.view.epoch) await this.#refresh();
    this.confirmed = Math.max(this.confirmed, head?.seq ?? 0);
    this.confirmedAt = Math.max(this.confirmedAt, asked);
    this.store.lease.looked(head, asked);
  }

  /**
   * Runs work that decides and commits in the view's epoch, and again on a fresh view if Postgres finds that stale.
   * Each further try waits up to `backoffMs` longer than the last. Rejects with `Contended` when too many have failed.
   */
  async inEpoch<Result>(work: (epoch: number) => Promise<Result>, backoffMs = 5): Promise<Result> {
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      try {
        return await work(this.view.epoch);
      } catch (error) {
        if (!isStaleEpoch(error)) throw error;
      }
      if (attempt > 0) await sleep(Math.random() * attempt * backoffMs);
      await this.confirm();
    }
    throw new Contended(EXIT.tryLater, 'The community keeps changing. Try again.');
  }

  /**
   * Plans an act on a fresh view and commits it, planning again if another came first. When this resolves, the act is
   * durable, this view shows it, and what it erased has no copy. `command` is the id of the event that asked for it.
   */
  async change<Result>(actor: string, planner: Planner<Result>, command?: string): Promise<Result | Refusal> {
    // Acts take turns only so that they do not make each other's epochs stale. One that waits for the archive ends its turn.
    const before = this.#changing;
    let endTurn = (): void => {};
    this.#changing = new Promise<void>((resolve) => {
      endTurn = resolve;
    });
    await before;
    try {
      await this.confirm();
      return await this.inEpoch(async (epoch) => {
        const plan = await this.#complete(actor, await this.store.watchingArchive(planner, endTurn), command);
        if (plan instanceof Refusal) return plan;
        if (plan.idle) return plan.result;
        const { events = [] } = plan;
        const commit = await this.store.change(epoch, { ...plan, actor, command, before: this.view }, events);
        if (!plan.quiet) await this.#refresh();
        this.committed(events, commit);
        endTurn();
        await this.store.eraser.follow(events, Boolean(plan.erase?.length));
        return plan.instead?.(commit) ?? plan.result;
      });
    } finally {
      endTurn();
    }
  }

  /** Spares the next load the rows that the view has forgotten. A long list is saved seldom, so each row costs alike. */
  async saveLiveGrants(): Promise<void> {
    const { view } = this;
    const { forgotten } = view;
    if (this.lost || forgotten < Math.max(FEWEST_FORGOTTEN, view.size / 4)) return;
    await this.grants.saveLive(
      Array.from(view.rows(), ({ seq }) => seq),
      view.seq,
      this.timeline,
    );
    view.forgotten -= forgotten;
  }

  /** The settings and channels at some time, past or future, with no grants. */
  async viewAt(time: Date): Promise<AccessView> {
    const access = await this.#database.directory.accessAt(this.id, time);
    if (!access) throw new Error('The community has been erased');
    return new AccessView(access, this.view.limits);
  }

  /** Called with each new epoch, before anything else can use it. */
  protected accessChanged(_affected: ReadonlySet<string> | 'everyone'): void {}

  /** Called once, when `lost` has been set. */
  protected historyLost(): void {}

  /** The highest number below `limit` that has been acted on, apart from the view. */
  protected deliveredBelow(_limit: number): number {
    return 0;
  }

  /** Called with the events of each act, once the view shows the act. */
  committed(_events: readonly AcceptedEvent[], _commit: Commit): void {}

  /** Adds the rows that follow from a plan's own, and judges them together. A command that is refused here stays so. */
  async #complete<Result>(
    actor: string,
    plan: Plan<Result> | Refusal,
    command: string | undefined,
  ): Promise<Plan<Result | Refusal> | Refusal> {
    if (plan instanceof Refusal || !plan.grants) return plan;
    const decided = [...(await restrictPresentKeys(this, actor, plan.grants)), ...plan.grants];
    const refusal = checkKeepsOwners(this.view, actor, decided);
    if (refusal) return command ? { quiet: true, refused: true, result: refusal } : refusal;
    return { ...plan, grants: [...removeSleeping(this.view, plan.grants), ...decided] };
  }

  #highestSeen({ timeline }: Head): number {
    return Math.max(this.confirmed, this.view.seq, this.deliveredBelow(timeline));
  }

  /** No number is given out twice, so a log that has the highest one that was seen has all before it too. */
  async #checkHistory(head: Head): Promise<void> {
    const seen = this.#highestSeen(head);
    if ((await this.store.records.lastNumber(seen)) === seen) this.timeline = head.timeline;
    else this.#lose(head);
  }

  #lose(head: Head): void {
    if (this.lost) return;
    this.lost = new HistoryLost(this.#highestSeen(head));
    this.historyLost();
  }

  async #readDelta(): Promise<void> {
    const { view } = this;
    const delta = await this.#database.directory.access(this.id, view.seq);
    // A community that was restored into another database may have the number of its original.
    if (delta && delta.community.salt !== view.community.salt) this.#lose(delta);
    if (delta && delta.timeline !== this.timeline) await this.#checkHistory(delta);
    if (this.lost) throw this.lost;
    if (!delta) {
      view.community = { ...view.community, state: 'deleted', hosts: [] };
      this.accessChanged('everyone');
    } else if (delta.epoch > view.epoch) {
      this.accessChanged(view.apply(delta));
    }
  }
}
