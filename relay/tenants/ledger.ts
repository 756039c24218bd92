import { setTimeout as sleep } from 'node:timers/promises';
import { coalesced } from '../../schema/batcher.ts';
import type { Queries } from '../../schema/jobs.ts';
import type { Limits } from '../../schema/limits.ts';
import { Refusal } from '../../schema/reasons.ts';
import type { AccessDelta, Change } from '../../schema/workspace.ts';
import { SearchIndex } from '../../subsystems/search/index.ts';
import {
  type Commit,
  type CommunityStore,
  type Draft,
  isStaleEpoch,
  type Place,
  type Store,
} from '../../subsystems/store/index.ts';
import { AccessView } from '../access/view.ts';
import { restrictPresentKeys } from '../members/accounts.ts';
import { removeSleeping } from '../members/roles.ts';

/** An act with the events that go in with it, and what its actor is told once it has. */
export interface Plan<Result> extends Change {
  readonly drafts?: readonly Draft[];
  readonly result: Result;
  /** What its actor is told instead, if the fate of its events calls for that. */
  readonly instead?: (commit: Commit) => Result | undefined;
  /** There is nothing to commit. */
  readonly idle?: boolean;
}

export type Planner<Result> = () => Plan<Result> | Refusal | Promise<Plan<Result> | Refusal>;

const MOST_ATTEMPTS = 30;

/** A community's store with a view of its access that can be kept true, and the one way to change that access. */
export class Ledger {
  readonly id: number;
  readonly store: CommunityStore;
  /** Its connections, on whichever shard it is. */
  readonly place: Place;
  readonly search: SearchIndex;
  /** For the tables that are kept beside the job queue. */
  readonly tables: Queries;
  readonly view: AccessView;
  /** No change of access up to this number is missing from the view, as of this time. */
  confirmed: number;
  confirmedAt = Date.now();
  readonly #database: Store;
  readonly #refresh = coalesced(() => this.#readDelta());
  #changing: Promise<unknown> = Promise.resolve();

  constructor(database: Store, first: AccessDelta, ceilings: Limits) {
    this.id = first.community.id;
    this.store = database.of(first.community);
    this.place = database.place(this.id);
    this.search = new SearchIndex(this.place.searches);
    this.tables = this.place.tables;
    this.view = new AccessView(first, ceilings);
    this.confirmed = first.seq;
    this.#database = database;
  }

  /** Brings the view up to a moment after this call. */
  async confirm(): Promise<void> {
    const asked = Date.now();
    const head = await this.place.head();
    if (!head || head.epoch > this.view.epoch) await this.#refresh();
    this.confirmed = Math.max(this.confirmed, head?.seq ?? 0);
    this.confirmedAt = Math.max(this.confirmedAt, asked);
  }

  /** Runs work that decides and commits in the view's epoch, and again on a fresh view if Postgres finds it stale. */
  async inEpoch<Result>(work: (epoch: number) => Promise<Result>): Promise<Result> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await work(this.view.epoch);
      } catch (error) {
        if (!isStaleEpoch(error) || attempt === MOST_ATTEMPTS) throw error;
      }
      await sleep(Math.random() * attempt * 5);
      await this.confirm();
    }
  }

  /**
   * Plans an act on a fresh view and commits it, planning again if another came first. When this resolves, the act is
   * durable and this view shows it. `command` is the id of the event that asked for it.
   */
  change<Result>(actor: string, planner: Planner<Result>, command?: string): Promise<Result | Refusal> {
    const done = this.#changing.then(() => this.#change(actor, planner, command));
    this.#changing = done.catch(() => undefined);
    return done;
  }

  /** The view at some time, past or future. It is read by the same functions as the live one. */
  async viewAt(time: Date): Promise<AccessView> {
    const access = await this.#database.directory.accessAt(this.id, time);
    if (!access) throw new Error('The community has been erased');
    return new AccessView(access, this.view.limits);
  }

  /** Called with each new epoch, before anything else can use it. */
  protected accessChanged(_affected: ReadonlySet<string> | 'everyone'): void {}

  /** Called with the events of each act, once the view shows the act. */
  committed(_drafts: readonly Draft[], _commit: Commit): void {}

  async #change<Result>(actor: string, planner: Planner<Result>, command?: string): Promise<Result | Refusal> {
    await this.confirm();
    return this.inEpoch(async (epoch) => {
      const plan = await planner();
      if (plan instanceof Refusal) return plan;
      if (plan.idle) return plan.result;
      const { drafts = [] } = plan;
      const grants = plan.grants && [
        ...removeSleeping(this.view, plan.grants),
        ...(await restrictPresentKeys(this, actor, plan.grants)),
        ...plan.grants,
      ];
      const commit = await this.store.change(epoch, { ...plan, grants, actor, command }, drafts);
      if (!plan.quiet) await this.#refresh();
      this.committed(drafts, commit);
      return plan.instead?.(commit) ?? plan.result;
    });
  }

  async #readDelta(): Promise<void> {
    const { view } = this;
    const delta = await this.#database.directory.access(this.id, view.seq);
    if (!delta) {
      view.community = { ...view.community, state: 'deleted', hosts: [] };
      this.accessChanged('everyone');
    } else if (delta.epoch > view.epoch) {
      this.accessChanged(view.apply(delta));
    }
  }
}
