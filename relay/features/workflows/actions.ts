import { text as readText } from 'node:stream/consumers';
import { nowSeconds, type Tag } from '../../../schema/event.ts';
import { type Job, TryAgain } from '../../../schema/jobs.ts';
import { type Outgoing, OutgoingError, retryAfterMs } from '../../../schema/outgoing.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { PURPOSES } from '../../../schema/sealed.ts';
import { threadOf } from '../../../schema/threads.ts';
import {
  type Effect,
  type EffectOf,
  type Fields,
  type Run,
  redact,
  type Secrets,
  StepFailure,
  type WorkflowStore,
} from '../../../subsystems/workflow/index.ts';
import { lookUpIds } from '../../core/query/look-up.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { seal, unseal } from '../../runtime/seal.ts';
import { directId, openWith } from '../groups/index.ts';
import type { WorkflowIdentity } from './access.ts';
import { post, throwIfTemporary } from './post.ts';
import { type EventEffect, ownerTags, partsOf } from './postings.ts';

/** A hook refuses a request that has it, so that no workflow can set itself off. */
export const RUN_HEADER = 'meridian-run';

const LONGEST_ANSWER = 1024 * 1024;
/** How much of an answer later steps see. */
const KEPT_ANSWER = 65_536;
/** JSON that was cut short has nothing inside it, so an answer that they reach into is kept whole, up to this. */
const LONGEST_JSON = 262_144;

/** A run's job, with what it takes to carry that out. */
export interface RunJob {
  readonly tenant: Tenant;
  readonly job: Job;
  readonly outgoing: Outgoing;
  /** The deployment's, which seals the workflow's. */
  readonly secret: Buffer;
}

export interface ActionContext extends WorkflowIdentity, RunJob {
  readonly run: Run;
  readonly workflowId: string;
}

export function sealSecret(key: Buffer, workflow: number, name: string, value: string): Buffer {
  return seal(key, Buffer.from(value), PURPOSES.workflowSecret(workflow, name));
}

export async function openSecrets(
  key: Buffer,
  workflows: Pick<WorkflowStore, 'secrets'>,
  workflow: number,
): Promise<Secrets> {
  const rows = await workflows.secrets(workflow);
  return new Map(
    rows.map(({ name, sealed }) => [name, unseal(key, sealed, PURPOSES.workflowSecret(workflow, name)).toString()]),
  );
}

export function asStepFailure(refusal: Refusal): StepFailure {
  return new StepFailure(throwIfTemporary(refusal).message);
}

/** What all of a run's events carry. */
export function runTags({ owner, workflowId, run }: ActionContext, channel: string): Tag[] {
  return [...ownerTags(owner, channel), ['workflow', workflowId], ['run', run.id]];
}

async function send(context: ActionContext, effect: EventEffect, channel = context.channel.id): Promise<Fields> {
  const { kind, content, tags: own } = partsOf(effect, context.owner);
  const thread = effect.action === 'send_message' ? await threadTags(context, effect.replyTo) : [];
  const tags = [
    ...runTags(context, channel),
    ['step', context.run.step.id],
    ...context.run.stepSourceTags,
    ...own,
    ...thread,
  ];
  const [sent] = await post(context.tenant, context.job, [{ kind, created_at: nowSeconds(), tags, content }]);
  if (sent instanceof Refusal) throw asStepFailure(sent);
  return { sent: true, event_id: sent };
}

async function threadTags({ tenant }: ActionContext, parent: string | undefined): Promise<Tag[]> {
  if (parent === undefined) return [];
  const [message] = await lookUpIds(tenant, [parent]);
  if (!message) throw new StepFailure('the message to reply to is gone');
  const root = threadOf(message)?.root;
  return [...(root ? [['e', root, '', 'root']] : []), ['e', parent, '', 'reply']];
}

/** It goes in the owner's direct channel with the recipient, which is opened as the owner would open it. */
async function sendDirect(context: ActionContext, effect: EffectOf<'send_dm'>): Promise<Fields> {
  const { tenant, view, owner } = context;
  const opened = await tenant.act(owner, () => openWith({ tenant, view, actor: owner }, [effect.to]));
  if (opened instanceof Refusal) throw asStepFailure(opened);
  return send(context, effect, directId(view, [...new Set([owner, effect.to])]));
}

async function callWebhook(
  { outgoing, job, run }: ActionContext,
  call: EffectOf<'call_webhook'>,
  secrets: Secrets,
): Promise<Fields> {
  const headers = { ...call.headers, 'idempotency-key': run.token, [RUN_HEADER]: run.id };
  try {
    const answer = await outgoing.request({ ...call, headers, maxBytes: LONGEST_ANSWER, signal: job.signal });
    const { status } = answer;
    if (status < 300 || call.accept.includes(status)) {
      const body = redact(await readText(answer.body), secrets);
      if (!run.answerIsReachedInto) return { status, body: body.slice(0, KEPT_ANSWER) };
      if (body.length <= LONGEST_JSON) return { status, body };
      throw new StepFailure(`a later step reads the answer as JSON, and it is over ${LONGEST_JSON} characters`);
    }
    answer.discard();
    const cause = `the webhook answered ${status}`;
    const passing = status >= 500 || status === 408 || status === 429;
    throw passing ? new TryAgain(cause, retryAfterMs(answer)) : new StepFailure(cause);
  } catch (error) {
    if (!(error instanceof OutgoingError)) throw error;
    throw error.temporary ? new TryAgain(error.message) : new StepFailure(error.message);
  }
}

/** Carries out a step that does not wait, and returns its output. Doing so again posts nothing twice. */
export async function perform(
  context: ActionContext,
  effect: Exclude<Effect, { seconds: number }>,
  secrets: Secrets,
): Promise<Fields> {
  if (effect.action === 'call_webhook') return callWebhook(context, effect, secrets);
  return effect.action === 'send_dm' ? sendDirect(context, effect) : send(context, effect);
}
