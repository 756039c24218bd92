import { isHex, tagValue } from '../../../schema/event.ts';
import { Kind } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { enqueue } from '../../../subsystems/jobs/index.ts';
import { Runs } from '../../../subsystems/workflow/index.ts';
import { need } from '../../core/access/roles.ts';
import { answerOf } from '../../core/admission/admission.ts';
import { type ChannelCommand, type Command, type CommandDefinition, inChannel } from '../../core/commands/command.ts';
import { checkApprover, identityOf, NO_WORKFLOW } from './access.ts';
import { planVersion, runsOf, WORKFLOW_ID, workflowStoreOf } from './define.ts';
import { readInput } from './input.ts';
import { planManualRun } from './start.ts';

const LONGEST_NOTE = 1000;
const NOT_OPEN = invalid('no such approval is open');

const response = (value: object): string => `response:${JSON.stringify(value)}`;

/** It takes effect only if it is stored, which an older version or a deleted one is not. */
const defineWorkflow: ChannelCommand = async ({ tenant, event, actor }, channel) => {
  const id = tagValue(event, 'd') ?? '';
  const plan = await planVersion(tenant, { actor, id, owner: actor, channel, source: event.content, event: event.id });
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

/** The first decision stands. */
const decideApproval: Command = async ({ tenant, view, event, actor }) => {
  const approval = tagValue(event, 'd');
  if (!isHex(approval, 64)) return NOT_OPEN;
  const run = await runsOf(tenant).awaiting(approval);
  const channel = run && view.channelAt(run.scope);
  if (!run || !channel) return NOT_OPEN;
  const approved = event.kind === Kind.grantApproval;
  const decision = { approved, approver: actor, note: event.content.slice(0, LONGEST_NOTE) };
  return (
    checkApprover(view, actor, channel, run.state.approver) ?? {
      quiet: true,
      // The job is locked before the run, as its holder does.
      along: (sql) => [
        enqueue(sql, [{ community: tenant.id, type: 'run', key: run.id }]),
        new Runs(sql, tenant.id).decide(approval, decision),
      ],
      result: response({ run_id: run.id, status: approved ? 'granted' : 'denied' }),
    }
  );
};

export const COMMANDS: readonly CommandDefinition[] = [
  { kinds: [Kind.workflow], plan: inChannel(defineWorkflow), kept: true },
  { kinds: [Kind.runWorkflow], plan: runWorkflow },
  { kinds: [Kind.grantApproval, Kind.denyApproval], plan: decideApproval },
];
