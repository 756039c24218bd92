import { tagValue } from '../../../schema/event.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { need } from '../../core/access/roles.ts';
import { answerOf } from '../../core/admission/admission.ts';
import { type ChannelCommand, type Command, type CommandDefinition, inChannel } from '../../core/commands/command.ts';
import { perCommunity } from '../../core/feature.ts';
import { identityOf, NO_WORKFLOW } from './access.ts';
import { planDecision } from './approvals.ts';
import { planVersion, WORKFLOW_ID, workflowStoreOf } from './define.ts';
import { readInput } from './input.ts';
import { planManualRun } from './start.ts';

/** The secret can be rotated while the pod runs, so it is read on each use. */
const settingsOf = perCommunity((_tenant, { settings }) => settings);

const response = (value: object): string => `response:${JSON.stringify(value)}`;

/** It takes effect only if it is stored, which an older version or a deleted one is not. */
const defineWorkflow: ChannelCommand = async ({ tenant, event, actor }, channel) => {
  const id = tagValue(event, 'd') ?? '';
  const plan = await planVersion(
    tenant,
    { actor, id, owner: actor, channel, source: event.content, event: event.id },
    settingsOf(tenant).secret as Buffer,
  );
  if (plan instanceof Refusal) return plan;
  return {
    ...plan,
    keepIn: channel,
    result: response(plan.result),
    instead: ({ outcomes: [outcome] }) => answerOf(outcome) || undefined,
  };
};

const runWorkflow: Command = async ({ tenant, view, event, actor }) => {
  const id = tagValue(event, 'd') ?? '';
  const workflow = WORKFLOW_ID.test(id) ? await workflowStoreOf(tenant).find(id) : undefined;
  if (!workflow || need(view, actor, 'read', identityOf(view, workflow).channel)) return NO_WORKFLOW;
  const input = readInput(Buffer.from(event.content));
  if (input instanceof Refusal) return input;
  const plan = await planManualRun(tenant, workflow, actor, input);
  return plan instanceof Refusal ? plan : { quiet: true, along: plan.along, result: response(plan.result) };
};

const decideApproval: Command = async ({ tenant, event, actor }) => {
  const decision = { approved: event.kind === Kind.grantApproval, approver: actor, note: event.content };
  const plan = await planDecision(tenant, tagValue(event, 'd'), decision);
  return plan instanceof Refusal ? plan : { quiet: true, along: plan.along, result: response(plan.result) };
};

export const COMMANDS: readonly CommandDefinition[] = [
  { kinds: [Kind.workflow], plan: inChannel(defineWorkflow), kept: true },
  { kinds: [Kind.runWorkflow], plan: runWorkflow },
  { kinds: [Kind.grantApproval, Kind.denyApproval], plan: decideApproval },
];
