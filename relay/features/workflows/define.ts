import type { Channel } from '../../../schema/channel.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Querier } from '../../../schema/sql.ts';
import { enqueue } from '../../../subsystems/jobs/index.ts';
import {
  type Definition,
  nextTick,
  Runs,
  readDefinition,
  type Workflow,
  WorkflowStore,
} from '../../../subsystems/workflow/index.ts';
import type { CommunityAccess, Plan } from '../../core/access/community-access.ts';
import { checkAudience, checkAuthor, checkOwner } from './access.ts';
import { newHook } from './hook-secret.ts';

const MOST_WORKFLOWS = 2000;

export const WORKFLOW_ID = /^[\w-]{1,64}$/;
const BAD_ID = invalid("a workflow's id is a UUID, or up to 64 letters, digits, - and _");

export interface Applied {
  readonly workflow_id: string;
  readonly version: number;
  /** Given once, since only its digest is kept. */
  readonly webhook_secret?: string;
}

interface Proposal {
  readonly actor: string;
  readonly id: string;
  readonly owner: string;
  readonly channel: Channel;
  readonly source: string;
  /** The id of the kind 30620 that carries it. */
  readonly event?: string;
  /** False for the text of a workflow that was stored before templates were checked, which goes on as it was. */
  readonly checked?: boolean;
}

export const workflowStoreOf = (access: CommunityAccess): WorkflowStore<Querier> =>
  new WorkflowStore(access.tables, access.id);

export const runsOf = ({ tables, id }: CommunityAccess) => new Runs(tables, id);

export async function readOrRefuse(source: string, channel: Channel, checked = true): Promise<Definition | Refusal> {
  const reading = await readDefinition(source, channel.id, checked);
  if (!reading.problems) return reading.definition;
  return invalid(reading.problems.map(({ line, cause }) => `line ${line}: ${cause}`).join('; '));
}

async function checkQuotaAndChannel(
  access: CommunityAccess,
  proposal: Proposal,
  before: Workflow | undefined,
): Promise<Refusal | undefined> {
  if (!before) {
    const full = (await workflowStoreOf(access).count()) >= MOST_WORKFLOWS;
    return full ? new Refusal('blocked', `a community may have ${MOST_WORKFLOWS} workflows`) : undefined;
  }
  const moved = before.scope !== proposal.channel.number;
  return checkAuthor(proposal.owner, before) ?? (moved ? invalid("a workflow's channel is fixed") : undefined);
}

/** An edit that leaves the schedule as it was does not move the next tick. */
function tickOf({ enabled, trigger }: Definition, before: Workflow | undefined): number | null {
  if (!enabled) return null;
  const kept = JSON.stringify(trigger) === JSON.stringify(before?.trigger) ? before?.tick : null;
  return kept ?? nextTick(trigger, Date.now()) ?? null;
}

/** A new workflow, or a new version of one. Runs that have begun keep the version that they began with. `key` is the deployment's secret. */
export async function planVersion(
  access: CommunityAccess,
  proposal: Proposal,
  key: Buffer,
): Promise<Plan<Applied> | Refusal> {
  const { actor, id, owner, channel, source, event = null } = proposal;
  if (!WORKFLOW_ID.test(id)) return BAD_ID;
  const identity = { view: access.view, owner, channel };
  const before = await workflowStoreOf(access).find(id);
  const definition =
    checkAuthor(actor, proposal) ??
    checkOwner(identity) ??
    (await checkQuotaAndChannel(access, proposal, before)) ??
    (await readOrRefuse(source, channel, proposal.checked));
  if (definition instanceof Refusal) return definition;
  const refusal = definition.steps.map(({ action }) => checkAudience(identity, { action })).find(Boolean);
  if (refusal) return refusal;

  const version = (before?.version ?? 0) + 1;
  const made = definition.trigger.on === 'webhook' && !before?.hook ? newHook(key, access.view.community) : undefined;
  const tick = tickOf(definition, before);
  const revision = { id, owner, scope: channel.number, channel: channel.id, version, event, tick, source, definition };
  return {
    quiet: true,
    // An event that no longer says what runs would mislead its readers.
    erase: !event && before?.event ? [before.event] : [],
    along: (sql) => [
      ...(tick === null ? [] : [enqueue(sql, [{ community: access.id, type: 'schedule', key: id }])]),
      new WorkflowStore(sql, access.id).put(actor, { ...revision, hook: made?.hook ?? null }),
    ],
    result: { workflow_id: id, version, webhook_secret: made?.secret },
  };
}

/** A workflow that does nothing until it is applied, which is when its owner's access is checked. It replaces none. */
export async function planPaused(access: CommunityAccess, proposal: Proposal): Promise<Plan<undefined> | Refusal> {
  const { actor, id, owner, channel, source } = proposal;
  if (!WORKFLOW_ID.test(id)) return BAD_ID;
  const before = await workflowStoreOf(access).find(id);
  if (before) {
    const same = before.scope === channel.number && (await workflowStoreOf(access).version(before)).source === source;
    return same
      ? { idle: true, result: undefined }
      : new Refusal('duplicate', `the workflow ${id} here differs, and stays`);
  }
  const refusal = await checkQuotaAndChannel(access, proposal, before);
  if (refusal) return refusal;
  const reading = await readDefinition(source, channel.id);
  // An export may hold a workflow from before templates were checked.
  const definition = reading.problems ? await readOrRefuse(source, channel, false) : reading.definition;
  if (definition instanceof Refusal) return definition;
  const place = { id, owner, scope: channel.number, channel: channel.id };
  const revision = { ...place, version: 1, event: null, hook: null, tick: null, source };
  return {
    quiet: true,
    along: (sql) => [
      new WorkflowStore(sql, access.id).put(actor, { ...revision, definition: { ...definition, enabled: false } }),
    ],
    result: undefined,
  };
}
