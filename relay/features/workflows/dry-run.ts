import { scopeOf } from '../../../schema/audience.ts';
import { nowSeconds } from '../../../schema/event.ts';
import { isWorkflowOutput } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import {
  BLANK_OUTPUTS,
  BLANK_TRIGGER,
  type Definition,
  type Effect,
  effectOf,
  type Fields,
  fieldsOfEvent,
  fieldsOfInput,
  fitsEmoji,
  flatten,
  holds,
  JSON_FIELDS,
  type Secrets,
  StepFailure,
  TRIGGER_KINDS,
  type TriggerFields,
} from '../../../subsystems/workflow/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import type { MethodCall } from '../../core/management/method.ts';
import { lookUpIds } from '../../core/query/look-up.ts';
import { checkAudience, checkOwner, type WorkflowIdentity } from './access.ts';
import { checkEventEffect } from './postings.ts';

export interface DryRun {
  readonly definition: Definition;
  /** The names of those that are set. Their values are never read. */
  readonly secrets: readonly string[];
  /** The id of a stored event, or else a sample of the trigger's fields. */
  readonly event?: string;
  readonly sample?: Record<string, unknown> & Partial<TriggerFields>;
  /** What steps are taken to answer, by their ids. */
  readonly outputs?: Record<string, Fields>;
}

export interface DryRunStep {
  readonly status: 'completed' | 'failed' | 'not_triggered';
  readonly error?: string;
  readonly trigger: Fields;
  readonly steps: { id: string; status: 'completed' | 'skipped' | 'failed'; effect?: Effect; error?: string }[];
}

const PRETENDED: Fields = { sent: true, event_id: '0'.repeat(64), status: 200, approved: true };

async function triggerOf(
  access: CommunityAccess,
  { owner, channel }: WorkflowIdentity,
  { definition, event, sample = {} }: DryRun,
): Promise<{ fields: TriggerFields; unfit?: string } | Refusal> {
  const { on } = definition.trigger;
  if (event === undefined) {
    const prompted = on !== 'schedule' && on !== 'webhook';
    const usual = {
      channel_id: channel.id,
      timestamp: nowSeconds(),
      ...(prompted && { author: owner, message_id: '0'.repeat(64) }),
    };
    const builtIn = Object.entries(sample).filter(([name]) => prompted && Object.hasOwn(BLANK_TRIGGER, name));
    const own = Object.entries(sample).filter(([name]) => !(prompted && Object.hasOwn(BLANK_TRIGGER, name)));
    return { fields: fieldsOfInput(Object.fromEntries(own), { ...usual, ...Object.fromEntries(builtIn) }) };
  }
  const [found] = await lookUpIds(access, [event]);
  // Staff events of the channel are of other kinds, and are not for all of its readers.
  if (!found || scopeOf(found.entry.audience) !== channel.number || !TRIGGER_KINDS.has(found.kind)) {
    return invalid('the channel has no message or reaction with that id');
  }
  const fields = fieldsOfEvent(found.parse(), channel.id);
  if (isWorkflowOutput(found)) return { fields, unfit: "a workflow's own events set nothing off" };
  return { fields, unfit: TRIGGER_KINDS.get(found.kind) === on ? undefined : `kind ${found.kind} is no ${on}` };
}

async function whyNot({ trigger }: Definition, fields: TriggerFields): Promise<string | undefined> {
  if (!fitsEmoji(trigger, fields.emoji)) return 'the emoji is another';
  const filter = 'filter' in trigger ? trigger.filter : undefined;
  return !filter || (await holds(filter, flatten({ trigger: fields, outputs: new Map() })))
    ? undefined
    : 'the filter is false';
}

async function checkEffect(call: MethodCall, identity: WorkflowIdentity, effect: Effect): Promise<Refusal | undefined> {
  const refusal = checkAudience(identity, effect);
  if (refusal) return refusal;
  if ('seconds' in effect || effect.action === 'call_webhook') return undefined;
  return checkEventEffect(call, identity, effect);
}

/** Goes through a run with the conditions, templates and access of a real one. It writes nothing and calls nobody. */
export async function dryRun(
  call: MethodCall,
  identity: WorkflowIdentity,
  rehearsal: DryRun,
): Promise<DryRunStep | Refusal> {
  const { definition } = rehearsal;
  const found = await triggerOf(call.access, identity, rehearsal);
  if (found instanceof Refusal) return found;
  const scope = { trigger: found.fields, outputs: new Map<string, Fields>(), checked: definition.checked };
  const answers = new Map(Object.entries(rehearsal.outputs ?? {}));
  const secrets: Secrets = new Map(rehearsal.secrets.map((name) => [name, `[secret ${name}]`]));
  const { [JSON_FIELDS]: _, ...trigger } = found.fields;
  const shown: Pick<DryRunStep, 'trigger' | 'steps'> = { trigger, steps: [] };
  let current: string | undefined;
  try {
    const unfit = found.unfit ?? (await whyNot(definition, found.fields));
    if (unfit) return { status: 'not_triggered', error: unfit, ...shown };
    for (const [at, { id, action }] of definition.steps.entries()) {
      current = id;
      const effect = await effectOf(definition.steps, at, scope, secrets);
      const refusal = checkOwner(identity) ?? (effect && (await checkEffect(call, identity, effect)));
      if (refusal) throw new StepFailure(refusal.message);
      shown.steps.push({ id, status: effect ? 'completed' : 'skipped', effect });
      const output = Object.entries(BLANK_OUTPUTS[action]).map(([name, blank]) => [name, PRETENDED[name] ?? blank]);
      if (effect) scope.outputs.set(id, { ...Object.fromEntries(output), ...answers.get(id) });
    }
    return { status: 'completed', ...shown };
  } catch (error) {
    if (!(error instanceof StepFailure)) throw error;
    if (current) shown.steps.push({ id: current, status: 'failed', error: error.message });
    return { status: 'failed', error: error.message, ...shown };
  }
}
