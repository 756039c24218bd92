import { type ExtraStatements, type Job, TryAgain } from '../../../schema/jobs.ts';
import { Kind } from '../../../schema/kinds.ts';
import {
  type EffectOf,
  effectOf,
  fieldsOfEvent,
  isTooManyWaiting,
  type LoadedRun,
  MOST_WAITING,
  Run,
  Runs,
  type Secrets,
  StepFailure,
  WorkflowStore,
} from '../../../subsystems/workflow/index.ts';
import { awaitsSignIn, checkAudience, checkBelongs, checkOwner, identityOf } from './access.ts';
import { type ActionContext, asStepFailure, openSecrets, perform, type RunJob, runTags } from './actions.ts';
import { runsOf, workflowStoreOf } from './define.ts';
import { post } from './post.ts';

const NO_SECRETS: Secrets = new Map();

/**
 * Takes a run as far as it can go under one lease. The state is saved after each effect, so a pod that takes over
 * repeats one step at most, with the same bytes or the same idempotency key.
 */
export class Runner {
  readonly #job: Job;
  readonly #stored: LoadedRun;
  readonly #run: Run;
  readonly #context: ActionContext;
  /** By this pod's clock. */
  #wakeAt: number;
  /** Whether the view and the workflow were read since the last effect, and the last wait for a turn. */
  #fresh = true;

  private constructor(given: RunJob, stored: LoadedRun) {
    this.#job = given.job;
    this.#stored = stored;
    this.#run = new Run(stored.id, stored.definition, stored.status, stored.state);
    this.#context = {
      ...given,
      ...identityOf(given.tenant.view, stored),
      run: this.#run,
      workflowId: stored.workflowId,
    };
    this.#wakeAt = performance.now() + (stored.until ?? 0) - stored.now;
  }

  static async open(given: RunJob): Promise<Runner | undefined> {
    const stored = await runsOf(given.tenant).load(given.job.key);
    return stored && new Runner(given, stored);
  }

  async work(): Promise<void> {
    const run = this.#run;
    const { holder } = this.#context.tenant;
    const inTurn = async (work: () => Promise<void>): Promise<void> => {
      const turn = holder.budget.pools.runs.take(holder);
      if (turn instanceof Promise) this.#fresh = false;
      const release = await turn;
      await work().finally(release);
    };
    if (run.status === 'pending') await this.#start();
    else if (run.waits) await inTurn(() => this.#resume());
    // A webhook would hold its turn for as long as the other server likes.
    while (run.status === 'running')
      await (run.step.action === 'call_webhook' ? this.#step() : inTurn(() => this.#step()));
    await inTurn(async () => {
      await this.#publishHistory();
      if (run.ended) await this.#job.finish(this.#save);
      else await this.#job.sleep(this.#wakeAt - performance.now(), this.#save);
    });
  }

  /** Fails the step that has used up its tries. A run whose history could not be published tries again later. */
  async giveUp(error: unknown): Promise<void> {
    const run = this.#run;
    if (run.waits || run.ended) return this.#job.sleep(60_000);
    run.fail(`gave up: ${error instanceof TryAgain ? error.message : 'the relay could not carry it out'}`);
    await this.#job.sleep(0, this.#save);
  }

  readonly #save: ExtraStatements = (sql) => [new Runs(sql, this.#job.community).save(this.#run)];

  /** Why the run must not go on, if it must not. */
  #obsolete(): string | undefined {
    const { live, event } = this.#stored;
    if (!live) return 'the workflow was deleted';
    return this.#run.state.event && !event ? 'the event that set it off was deleted' : undefined;
  }

  /** Notices are saved before they are published, so that another try makes the same ones. */
  async #start(): Promise<void> {
    const run = this.#run;
    // A filter's error quotes its owner's words, which must not reach a channel where they may no longer write.
    const barred = run.state.error && checkOwner(this.#identity);
    const { cause, save } = barred
      ? this.#failing(asStepFailure(barred))
      : { cause: run.state.error, save: this.#save };
    run.state.error = cause;
    run.start();
    if (run.ended) await this.#job.advance(save);
  }

  /** A failure's cause, and what saves it. That also pauses a workflow whose owner is gone. */
  #failing({ message }: StepFailure): { cause: string; save: ExtraStatements } {
    if (!checkBelongs(this.#identity)) return { cause: message, save: this.#save };
    if (awaitsSignIn(this.#identity))
      return { cause: "its owner's staff sign-in has lapsed; it runs again once they sign in", save: this.#save };
    return {
      cause: `${message}; the workflow is paused until it is applied again`,
      save: (sql) => [...this.#save(sql), new WorkflowStore(sql, this.#job.community).pause(this.#stored.workflow)],
    };
  }

  /** Ends a wait whose time or decision has come. The outbox may hold history from before it, which goes out first. */
  async #resume(): Promise<void> {
    const run = this.#run;
    const { decision, until, now } = this.#stored;
    const obsolete = this.#obsolete();
    if (!(obsolete || decision || now >= (until ?? 0))) return;
    await this.#publishHistory();
    if (obsolete) run.end('cancelled', obsolete);
    else run.resume(decision ?? undefined);
    this.#fresh = false;
    await this.#job.advance(this.#save);
  }

  async #step(): Promise<void> {
    const { tenant, run } = this.#context;
    this.#job.signal.throwIfAborted();
    if (!this.#fresh) {
      const [, stored] = await Promise.all([tenant.confirm(), runsOf(tenant).load(run.id)]);
      Object.assign(this.#stored, { live: stored?.live, event: stored?.event });
    }
    this.#fresh = false;
    const obsolete = this.#obsolete();
    let save = this.#save;
    try {
      if (obsolete) run.end('cancelled', obsolete);
      else await this.#perform();
    } catch (error) {
      if (!(error instanceof StepFailure)) throw error;
      const failing = this.#failing(error);
      run.fail(failing.cause);
      save = failing.save;
    }
    if (!run.waits) await this.#job.advance(save);
  }

  /** A channel's version is replaced whenever it is edited. */
  get #identity(): ReturnType<typeof identityOf> {
    return identityOf(this.#context.view, this.#stored);
  }

  async #perform(): Promise<void> {
    const { tenant, run, secret } = this.#context;
    const { event, workflow } = this.#stored;
    const { input = {}, outputs, steps } = run.state;
    const scope = {
      trigger: event ? fieldsOfEvent(event, this.#identity.channel.id) : input,
      outputs: new Map(outputs),
      checked: run.definition.checked,
    };
    // Even a skipped step tells something of its trigger.
    const barred = checkOwner(this.#identity);
    if (barred) throw asStepFailure(barred);
    const secrets =
      run.step.action === 'call_webhook' ? await openSecrets(secret, workflowStoreOf(tenant), workflow) : NO_SECRETS;
    // Its condition and templates take the socket thread's time.
    await tenant.holder.queue(1);
    const effect = await effectOf(run.definition.steps, steps.length, scope, secrets);
    if (!effect) return run.pass();
    const refusal = checkAudience(this.#identity, effect);
    if (refusal) throw asStepFailure(refusal);
    run.begin();
    if ('seconds' in effect) await this.#wait(effect);
    else run.pass(await perform(this.#context, effect, secrets));
  }

  /** The wait is saved before it is announced, so that the quickest approver finds it open. */
  async #wait(effect: EffectOf<'delay' | 'request_approval'>): Promise<void> {
    const run = this.#run;
    const before = structuredClone(run.state);
    run.wait(effect);
    try {
      await this.#job.advance((sql) => [
        new Runs(sql, this.#job.community).beginWait(run, effect.seconds),
        ...this.#save(sql),
      ]);
    } catch (error) {
      if (!isTooManyWaiting(error)) throw error;
      Object.assign(run.state, before);
      throw new StepFailure(`${MOST_WAITING} runs of this workflow are waiting already`);
    }
    this.#wakeAt = performance.now() + effect.seconds * 1000;
  }

  /** Ingest refuses history for good only where nobody could read it, as in a deleted channel. */
  async #publishHistory(): Promise<void> {
    const { id, state } = this.#run;
    if (state.notices.length === 0) return;
    const { workflowId, version } = this.#stored;
    const about = { workflow_id: workflowId, run_id: id, version, trigger_event: state.event };
    const templates = state.notices.map(({ kind, created_at, tags, detail }) => ({
      kind,
      created_at,
      tags: [
        ...runTags(this.#context, this.#identity.channel.id),
        ...(tags.length > 0 ? tags : [['d', workflowId]]),
        // A cancellation has no words of anyone's, and may have to tell that they were erased.
        ...(kind === Kind.runCancelled ? [] : this.#run.sourceTags),
      ],
      content: JSON.stringify({ ...about, ...detail }),
    }));
    await post(this.#context.tenant, this.#job, templates);
    state.notices = [];
  }
}
