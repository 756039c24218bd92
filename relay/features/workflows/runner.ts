import { type ExtraStatements, TryAgain } from '../../../schema/jobs.ts';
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
import { asStepFailure, openSecrets, perform, type RunJob, runTags } from './actions.ts';
import { runsOf, workflowStoreOf } from './define.ts';
import { post } from './post.ts';

const NO_SECRETS: Secrets = new Map();

/**
 * Takes a run as far as it can go under one lease. The state is saved after each effect, so a pod that takes over
 * repeats one step at most, with the same bytes or the same idempotency key.
 */
export function runnerOf(given: RunJob, stored: LoadedRun) {
  /** Whether the view and the workflow were read since the last effect, and the last wait for a turn. */
  let fresh = true;

  const saveRun: ExtraStatements = (sql) => [new Runs(sql, job.community).save(run)];

  const { tenant, job, secret } = given;
  const run = new Run(stored.id, stored.definition, stored.status, stored.state);
  const context = {
    ...given,
    ...identityOf(tenant.view, stored),
    run,
    workflowId: stored.workflowId,
  };
  /** By this pod's clock. */
  let wakeAt = performance.now() + (stored.until ?? 0) - stored.now;

  /** Why the run must not go on, if it must not. */
  function whyObsolete(): string | undefined {
    const { live, event } = stored;
    if (!live) return 'the workflow was deleted';
    return run.state.event && !event ? 'the event that set it off was deleted' : undefined;
  }

  /** Notices are saved before they are published, so that another try makes the same ones. */
  async function start(): Promise<void> {
    // A filter's error quotes its owner's words, which must not reach a channel where they may no longer write.
    const barred = run.state.error && checkOwner(identity());
    const { cause, save } = barred ? failureOf(asStepFailure(barred)) : { cause: run.state.error, save: saveRun };
    run.state.error = cause;
    run.start();
    if (run.ended) await job.advance(save);
  }

  /** A failure's cause, and what saves it. That also pauses a workflow whose owner is gone. */
  function failureOf({ message }: StepFailure): { cause: string; save: ExtraStatements } {
    if (!checkBelongs(identity())) return { cause: message, save: saveRun };
    if (awaitsSignIn(identity()))
      return { cause: "its owner's staff sign-in has lapsed; it runs again once they sign in", save: saveRun };
    return {
      cause: `${message}; the workflow is paused until it is applied again`,
      save: (sql) => [...saveRun(sql), new WorkflowStore(sql, job.community).pause(stored.workflow)],
    };
  }

  /** Ends a wait whose time or decision has come. The outbox may hold history from before it, which goes out first. */
  async function resume(): Promise<void> {
    const { decision, until, now } = stored;
    const obsolete = whyObsolete();
    if (!(obsolete || decision || now >= (until ?? 0))) return;
    await publishHistory();
    if (obsolete) run.end('cancelled', obsolete);
    else run.resume(decision ?? undefined);
    fresh = false;
    await job.advance(saveRun);
  }

  async function step(): Promise<void> {
    job.signal.throwIfAborted();
    if (!fresh) {
      const [, latest] = await Promise.all([tenant.confirm(), runsOf(tenant).load(run.id)]);
      Object.assign(stored, { live: latest?.live, event: latest?.event });
    }
    fresh = false;
    const obsolete = whyObsolete();
    let save = saveRun;
    try {
      if (obsolete) run.end('cancelled', obsolete);
      else await performStep();
    } catch (error) {
      if (!(error instanceof StepFailure)) throw error;
      const failing = failureOf(error);
      run.fail(failing.cause);
      save = failing.save;
    }
    if (!run.waits) await job.advance(save);
  }

  /** A channel's version is replaced whenever it is edited. */
  function identity(): ReturnType<typeof identityOf> {
    return identityOf(tenant.view, stored);
  }

  async function performStep(): Promise<void> {
    const { event, workflow } = stored;
    const { input = {}, outputs, steps } = run.state;
    const scope = {
      trigger: event ? fieldsOfEvent(event, identity().channel.id) : input,
      outputs: new Map(outputs),
      checked: run.definition.checked,
    };
    // Even a skipped step tells something of its trigger.
    const barred = checkOwner(identity());
    if (barred) throw asStepFailure(barred);
    const secrets =
      run.step.action === 'call_webhook' ? await openSecrets(secret, workflowStoreOf(tenant), workflow) : NO_SECRETS;
    // Its condition and templates take the socket thread's time.
    await tenant.holder.queue(1);
    const effect = await effectOf(run.definition.steps, steps.length, scope, secrets);
    if (!effect) return run.pass();
    const refusal = checkAudience(identity(), effect);
    if (refusal) throw asStepFailure(refusal);
    run.begin();
    if ('seconds' in effect) await wait(effect);
    else run.pass(await perform(context, effect, secrets));
  }

  /** The wait is saved before it is announced, so that the quickest approver finds it open. */
  async function wait(effect: EffectOf<'delay' | 'request_approval'>): Promise<void> {
    const before = structuredClone(run.state);
    run.wait(effect);
    try {
      await job.advance((sql) => [new Runs(sql, job.community).beginWait(run, effect.seconds), ...saveRun(sql)]);
    } catch (error) {
      if (!isTooManyWaiting(error)) throw error;
      Object.assign(run.state, before);
      throw new StepFailure(`${MOST_WAITING} runs of this workflow are waiting already`);
    }
    wakeAt = performance.now() + effect.seconds * 1000;
  }

  /** Ingest refuses history for good only where nobody could read it, as in a deleted channel. */
  async function publishHistory(): Promise<void> {
    const { id, state } = run;
    if (state.notices.length === 0) return;
    const { workflowId, version } = stored;
    const about = { workflow_id: workflowId, run_id: id, version, trigger_event: state.event };
    const templates = state.notices.map(({ kind, created_at, tags, detail }) => ({
      kind,
      created_at,
      tags: [
        ...runTags(context, identity().channel.id),
        ...(tags.length > 0 ? tags : [['d', workflowId]]),
        // A cancellation has no words of anyone's, and may have to tell that they were erased.
        ...(kind === Kind.runCancelled ? [] : run.sourceTags),
      ],
      content: JSON.stringify({ ...about, ...detail }),
    }));
    await post(tenant, job, templates);
    state.notices = [];
  }

  return {
    async work(): Promise<void> {
      const { holder } = tenant;
      const inTurn = async (work: () => Promise<void>): Promise<void> => {
        const turn = holder.budget.pools.runs.take(holder);
        if (turn instanceof Promise) fresh = false;
        const release = await turn;
        await work().finally(release);
      };
      if (run.status === 'pending') await start();
      else if (run.waits) await inTurn(() => resume());
      // A webhook would hold its turn for as long as the other server likes.
      while (run.status === 'running') await (run.step.action === 'call_webhook' ? step() : inTurn(() => step()));
      await inTurn(async () => {
        await publishHistory();
        if (run.ended) await job.finish(saveRun);
        else await job.sleep(wakeAt - performance.now(), saveRun);
      });
    },

    /** Fails the step that has used up its tries. A run whose history could not be published tries again later. */
    async giveUp(error: unknown): Promise<void> {
      if (run.waits || run.ended) return job.sleep(60_000);
      run.fail(`gave up: ${error instanceof TryAgain ? error.message : 'the relay could not carry it out'}`);
      await job.sleep(0, saveRun);
    },
  };
}
