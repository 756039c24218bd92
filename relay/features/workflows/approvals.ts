import { z } from 'zod';
import { isHex, tagValue } from '../../../schema/event.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { Kind } from '../../../schema/kinds.ts';
import { invalid, type Refusal } from '../../../schema/reasons.ts';
import { enqueue } from '../../../subsystems/jobs/index.ts';
import { type Decision, Runs } from '../../../subsystems/workflow/index.ts';
import { barrier } from '../../core/access/can.ts';
import type { CommunityAccess, Plan } from '../../core/access/community-access.ts';
import { need } from '../../core/access/roles.ts';
import { type MethodCall, method, Page } from '../../core/management/method.ts';
import { lookUp } from '../../core/query/look-up.ts';
import { checkApprover } from './access.ts';
import { runsOf } from './define.ts';

const LONGEST_NOTE = 1000;
const AT_ONCE = 100;
const NOT_OPEN = invalid('no such approval is open');

/** The first decision stands. */
export async function planDecision(
  access: CommunityAccess,
  approval: string | undefined,
  { approved, approver, note }: Decision,
): Promise<Plan<{ run_id: string; status: 'granted' | 'denied' }> | Refusal> {
  if (!isHex(approval, 64)) return NOT_OPEN;
  const { view, id: community } = access;
  const run = await runsOf(access).awaiting(approval);
  const channel = run && view.channelAt(run.scope);
  if (!run || !channel) return NOT_OPEN;
  const refusal = approver === OPERATOR ? undefined : checkApprover(view, approver, channel, run.state.approver);
  return (
    refusal ?? {
      quiet: true,
      // The job is locked before the run, as its holder does.
      along: (sql) => [
        enqueue(sql, [{ community, type: 'run', key: run.id }]),
        new Runs(sql, community).decide(approval, { approved, approver, note: note.slice(0, LONGEST_NOTE) }),
      ],
      result: { run_id: run.id, status: approved ? 'granted' : 'denied' },
    }
  );
}

/** Those that wait in the channels that the caller can read. A run keeps no copy of the question, so its notice gives that. */
async function listOpen({ access, actor, after = '' }: MethodCall) {
  const { view } = access;
  const barred = actor === OPERATOR ? undefined : barrier(view, actor, 'read')?.refusal;
  if (barred) return barred;
  const readable = view.channels.filter((channel) => !channel.deleted && !need(view, actor, 'read', channel));
  const open = await runsOf(access).openApprovals(
    readable.map(({ number }) => number),
    after,
    AT_ONCE,
  );
  const notices = await lookUp(access, {
    kinds: new Set([Kind.approvalRequested]),
    authors: new Set([view.community.self]),
    tags: [{ name: 'd', values: new Set(open.map(({ approval }) => approval)) }],
    limit: AT_ONCE,
  });
  const questions = new Map(notices.map((notice) => [tagValue(notice, 'd'), notice.parse().content]));
  const items = open.flatMap(({ approval, id, workflow, name, scope, state, until }) => {
    const [channel, question] = [view.channelAt(scope), questions.get(approval)];
    if (!channel || !question) return [];
    return {
      approval,
      run_id: id,
      workflow_id: workflow,
      workflow: name,
      channel: channel.id,
      message: String(JSON.parse(question).message),
      from: state.approver ?? 'any',
      expires_at: new Date(until).toISOString(),
      may_decide: actor === OPERATOR || !checkApprover(view, actor, channel, state.approver),
    };
  });
  return new Page(items, open.length === AT_ONCE ? open.at(-1)?.approval : undefined);
}

export const APPROVAL_METHODS = {
  /**
   * Lists the open approvals, and says of each whether the caller may decide it.
   * @who Any key, for the channels that it can read
   */
  listapprovals: method(z.tuple([]), listOpen),
  /**
   * Grants or denies an approval that a run is waiting for.
   * @params approval approved note
   * @who The approvers that the step names
   */
  decideapproval: method(
    z.tuple([z.string(), z.boolean(), z.string().max(LONGEST_NOTE).default('')]),
    ({ access, actor, act }, approval, approved, note) =>
      act(() => planDecision(access, approval, { approved, approver: actor, note })),
  ),
};
