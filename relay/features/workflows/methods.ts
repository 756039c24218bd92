import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { Channel } from '../../../schema/channel.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Statement } from '../../../schema/sql.ts';
import { recordAct } from '../../../subsystems/store/index.ts';
import { readDefinition, secretsIn, type Workflow, WorkflowStore } from '../../../subsystems/workflow/index.ts';
import type { Plan, Planner } from '../../core/access/community-access.ts';
import { need } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import { type MethodCall, method } from '../../core/management/method.ts';
import { eventId, key, NO_CHANNEL, optional } from '../../core/management/params.ts';
import { checkAuthor, checkGrant, checkOwner, identityOf, NO_WORKFLOW, type WorkflowIdentity } from './access.ts';
import { sealSecret } from './actions.ts';
import { APPROVAL_METHODS } from './approvals.ts';
import { type Applied, planVersion, readOrRefuse, runsOf, WORKFLOW_ID, workflowStoreOf } from './define.ts';
import { type DryRun, dryRun } from './dry-run.ts';
import { newHook } from './hook-secret.ts';
import { planResume } from './resume.ts';
import { planManualRun } from './start.ts';

const MOST_SECRETS = 32;

const id = z.string().regex(WORKFLOW_ID, "a workflow's id is needed");
const target = z.strictObject({ id, channel: z.string(), owner: key }).partial();
const ROUNDED = 'a number of over 15 digits may have been rounded, so give it as a string';
const isExact = (value: unknown): boolean =>
  typeof value === 'number'
    ? Math.abs(value) <= Number.MAX_SAFE_INTEGER
    : typeof value !== 'object' || Object.values(value ?? {}).every(isExact);
const input = z.record(z.string(), z.unknown()).refine(isExact, ROUNDED);
const sample = z
  .looseObject({ text: z.string(), author: key, emoji: z.string(), timestamp: z.int(), is_reply: z.boolean() })
  .extend({ message_id: z.string(), channel_id: z.string() })
  .partial()
  .refine(isExact, ROUNDED);
/** A webhook's answer may be given as the JSON that it holds. */
const asJson = z
  .union([z.array(z.unknown()), z.record(z.string(), z.unknown())])
  .transform((value) => JSON.stringify(value));
const outputs = z.record(z.string(), z.record(z.string(), z.union([z.string(), z.int(), z.boolean(), asJson])));

const isoDate = (ms: number | null): string | null => (ms === null ? null : new Date(ms).toISOString());

function show(view: AccessView, workflow: Workflow) {
  const { id, name, owner, version, enabled, trigger, tick } = workflow;
  return {
    id,
    name,
    channel: identityOf(view, workflow).channel.id,
    owner,
    version,
    enabled,
    trigger,
    next_tick: isoDate(tick),
  };
}

const mayRead = ({ access: { view }, actor }: MethodCall, workflow: Workflow): boolean =>
  !need(view, actor, 'read', identityOf(view, workflow).channel);

/** To someone who cannot read its channel, a workflow is not there. */
async function withWorkflow<Result>(
  call: MethodCall,
  id: string,
  work: (workflow: Workflow) => Result,
): Promise<Awaited<Result> | Refusal> {
  const workflow = await workflowStoreOf(call.access).find(id);
  return workflow && mayRead(call, workflow) ? await work(workflow) : NO_WORKFLOW;
}

/** Plans an act on one workflow, which is read anew for each try. */
const actOn = <Result>(call: MethodCall, id: string, plan: (workflow: Workflow) => ReturnType<Planner<Result>>) =>
  call.act<Result>(() => withWorkflow(call, id, plan));

/** An act that changes one workflow, and leaves a record of who did so. */
function logged<Result>(
  { access, actor }: MethodCall,
  workflow: Workflow,
  action: string,
  result: Result,
  change: (workflows: WorkflowStore) => Statement,
): Plan<Result> {
  const detail = { actor, workflow: workflow.id, scope: workflow.scope };
  return {
    quiet: true,
    along: (sql) => [change(new WorkflowStore(sql, access.id)), recordAct(sql, access.id, action, detail)],
    result,
  };
}

/** Where a definition goes: where the caller says, or where the workflow that they name is. */
async function locate(
  call: MethodCall,
  given: z.output<typeof target>,
): Promise<(WorkflowIdentity & { before?: Workflow }) | Refusal> {
  const { view } = call.access;
  const found = given.id === undefined ? undefined : await workflowStoreOf(call.access).find(given.id);
  const before = found && mayRead(call, found) ? found : undefined;
  if (!before && given.channel === undefined) return given.id ? NO_WORKFLOW : invalid('it needs a channel');
  const channel = given.channel === undefined ? view.channelAt(before?.scope ?? 0) : view.channel(given.channel);
  if (!channel || channel.deleted || need(view, call.actor, 'find', channel)) return NO_CHANNEL;
  const owner = given.owner ?? before?.owner ?? call.actor;
  return owner === OPERATOR ? invalid('it needs an owner') : { view, owner, channel, before };
}

/** Without an id, a definition updates its owner's workflow of the same name in that channel. */
async function idByName(call: MethodCall, source: string, owner: string, channel: Channel): Promise<string | Refusal> {
  const definition = await readOrRefuse(source, channel);
  if (definition instanceof Refusal) return definition;
  const named = await workflowStoreOf(call.access).search({ scope: channel.number, name: definition.name });
  return named.find((workflow) => workflow.owner === owner)?.id ?? randomUUID();
}

/** For a save that was made from an earlier version. One whose answer was lost finds its own text there. */
async function whenStale(
  call: MethodCall,
  now: Workflow | undefined,
  source: string,
): Promise<Plan<Applied> | Refusal> {
  if (!now) return NO_WORKFLOW;
  const same = (await workflowStoreOf(call.access).version(now)).source === source;
  if (same) return { idle: true, result: { workflow_id: now.id, version: now.version } };
  return new Refusal('blocked', `the workflow has been changed since, and is at version ${now.version}`);
}

export const WORKFLOW_METHODS = {
  ...APPROVAL_METHODS,

  /**
   * Turns a workflow on or off. That makes a new version, so that its text always says what is so.
   * @params id enabled
   * @who The workflow's owner
   */
  setworkflowenabled: method(z.tuple([id, z.boolean()]), (call, id, enabled) =>
    actOn(call, id, async (workflow) => {
      const { access, actor } = call;
      const { source, definition } = await workflowStoreOf(access).version(workflow);
      const { withEnabled } = await import('./enabled.ts');
      const text = definition.enabled && enabled ? source : withEnabled(source, enabled);
      return planVersion(
        access,
        { ...identityOf(access.view, workflow), actor, id, source: text, checked: definition.checked === true },
        call.secret,
      );
    }),
  ),

  /** Switches on the workflows that a restore has paused. @who Members and agents, for their own workflows */
  resumeworkflows: method(
    z.tuple([]),
    ({ access, actor, act }) => checkGrant(access.view, actor) ?? act(() => planResume(access, actor)),
  ),

  /**
   * Lists the problems in a [workflow's](workflows.md) YAML, and stores nothing.
   * @params yaml
   * @who Members and agents
   */
  checkworkflow: method(
    z.tuple([z.string()]),
    async ({ access, actor }, source) =>
      checkGrant(access.view, actor) ?? { problems: (await readDefinition(source)).problems ?? [] },
  ),

  /**
   * Creates a workflow, or stores a new version of one.
   * @params yaml target
   * @who Members and agents who may write in its channel
   */
  applyworkflow: method(
    z.tuple([z.string(), target.extend({ version: z.int().min(1).optional() })]),
    (call, source, given) =>
      call.act<Applied>(async () => {
        const identity = checkGrant(call.access.view, call.actor) ?? (await locate(call, given));
        if (identity instanceof Refusal) return identity;
        const { before } = identity;
        if (given.version !== undefined && given.version !== before?.version) return whenStale(call, before, source);
        const id = given.id ?? (await idByName(call, source, identity.owner, identity.channel));
        return id instanceof Refusal
          ? id
          : planVersion(call.access, { ...identity, actor: call.actor, id, source }, call.secret);
      }),
  ),

  /**
   * Shows what a workflow would do with an event or a sample, and does none of it.
   * @params trial
   * @who Members and agents who may write in its channel
   */
  dryrunworkflow: method(
    z.tuple([target.extend({ source: z.string(), event: eventId, sample, outputs }).partial()]),
    async (call, given) => {
      const { access, actor } = call;
      const identity = await locate(call, given);
      if (identity instanceof Refusal) return identity;
      const { before, channel } = identity;
      const refusal =
        actor === OPERATOR
          ? undefined
          : (checkOwner({ ...identity, owner: actor }) ?? checkAuthor(actor, { owner: given.owner ?? actor }));
      if (refusal) return refusal;
      const workflows = workflowStoreOf(access);
      const definition =
        given.source === undefined
          ? before && (await workflows.version(before)).definition
          : await readOrRefuse(given.source, channel);
      if (!definition) return invalid('it needs a definition, or the id of a workflow');
      if (definition instanceof Refusal) return definition;
      // A workflow that is not there yet can have no secrets, so they are taken as set.
      const secrets = before
        ? (await workflows.secrets(before.number)).map(({ name }) => name)
        : secretsIn(JSON.stringify(definition));
      return dryRun(call, identity, { ...given, definition, secrets } as DryRun);
    },
  ),

  /**
   * Lists the workflows of one channel, or of all that the caller can read.
   * @params options
   * @who Whoever may read the channel
   */
  listworkflows: method(z.tuple([optional({ channel: z.string() })]), async (call, given) => {
    const { view } = call.access;
    const channel = given.channel === undefined ? undefined : view.channel(given.channel);
    if (given.channel !== undefined && (!channel || need(view, call.actor, 'find', channel))) return NO_CHANNEL;
    const refusal = channel ? need(view, call.actor, 'read', channel) : checkGrant(view, call.actor);
    if (refusal) return refusal;
    const all = await workflowStoreOf(call.access).search({ scope: channel?.number });
    return all.filter((workflow) => mayRead(call, workflow)).map((workflow) => show(view, workflow));
  }),

  /**
   * Shows a workflow with its YAML and the names of its secrets.
   * @params id
   * @who Whoever may read its channel
   */
  getworkflow: method(z.tuple([id]), (call, id) =>
    withWorkflow(call, id, async (workflow) => {
      const workflows = workflowStoreOf(call.access);
      const [{ source }, secrets] = await Promise.all([
        workflows.version(workflow),
        workflows.secrets(workflow.number),
      ]);
      return { ...show(call.access.view, workflow), source, secrets: secrets.map(({ name }) => name) };
    }),
  ),

  /**
   * Lists a workflow's newest runs with their steps.
   * @params id options
   * @who Whoever may read its channel
   */
  listworkflowruns: method(
    z.tuple([id, z.strictObject({ limit: z.int().min(1).max(500).default(20) }).prefault({})]),
    (call, id, { limit }) =>
      withWorkflow(call, id, async ({ number }) => {
        const runs = await runsOf(call.access).newest(number, limit);
        return runs.map(({ id, version, status, state, approval, created, until, ended, tries, due }) => ({
          retry: tries ? { tries, at: isoDate(due) } : null,
          ...{ id, version, status, error: state.error ?? null, steps: state.steps },
          ...{ trigger_event: state.event ?? null, approval },
          ...{ created: isoDate(created), waits_until: isoDate(until), ended: isoDate(ended) },
        }));
      }),
  ),

  /**
   * Starts a run by hand.
   * @params id input
   * @who The workflow's owner, and the channel's admins
   */
  runworkflow: method(z.tuple([id, input.optional()]), (call, id, input) =>
    actOn(call, id, (workflow) => planManualRun(call.access, workflow, call.actor, input)),
  ),

  /**
   * Sets one of a workflow's secrets, or without a value removes it.
   * @params id name value
   * @who The workflow's owner
   */
  setworkflowsecret: method(
    z.tuple([
      id,
      z.string().regex(/^\w{1,64}$/, 'a name is 1 to 64 letters, digits or underscores'),
      z
        .string()
        .regex(/^.{4,8192}$/s, 'a secret is 4 to 8,192 characters')
        .optional(),
    ]),
    (call, id, name, value) =>
      actOn(call, id, async (workflow) => {
        const { number } = workflow;
        const refusal = checkAuthor(call.actor, workflow);
        if (refusal) return refusal;
        const others = (await workflowStoreOf(call.access).secrets(number)).filter((each) => each.name !== name);
        if (value && others.length >= MOST_SECRETS)
          return new Refusal('blocked', `a workflow may have ${MOST_SECRETS} secrets`);
        const sealed = value === undefined ? undefined : sealSecret(call.secret, number, name, value);
        return logged(call, workflow, 'workflow_secret_changed', true, (workflows) =>
          workflows.setSecret(number, name, sealed),
        );
      }),
  ),

  /**
   * Replaces the secret of a workflow's webhook, and shows the new one.
   * @params id
   * @who The workflow's owner
   */
  rotateworkflowhook: method(z.tuple([id]), (call, id) =>
    actOn(call, id, (workflow) => {
      if (workflow.trigger.on !== 'webhook') return invalid('the workflow has no webhook trigger');
      const { secret, hook } = newHook(call.secret, call.access.view.community);
      const rotate = (workflows: WorkflowStore): Statement => workflows.setHook(workflow.number, hook);
      return (
        checkAuthor(call.actor, workflow) ??
        logged(call, workflow, 'workflow_hook_rotated', { webhook_secret: secret }, rotate)
      );
    }),
  ),

  /**
   * Deletes a workflow.
   * @params id
   * @who Its owner, and the channel's moderators, who need not be able to read the channel
   */
  deleteworkflow: method(z.tuple([id]), (call, id) =>
    call.act(async () => {
      const { view } = call.access;
      const workflow = await workflowStoreOf(call.access).find(id);
      if (!workflow) return NO_WORKFLOW;
      const refusal =
        call.actor === workflow.owner
          ? undefined
          : need(view, call.actor, 'moderate', identityOf(view, workflow).channel);
      if (refusal) return mayRead(call, workflow) ? refusal : NO_WORKFLOW;
      const plan = logged(call, workflow, 'workflow_deleted', true, (workflows) => workflows.retire(workflow.number));
      return { ...plan, erase: workflow.event ? [workflow.event] : [] };
    }),
  ),
};
