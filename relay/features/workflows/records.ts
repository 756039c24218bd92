// How exports carry the workflows that were applied by a method, and so have no event.
import { isHex, type NostrEvent, nowSeconds, tagValue } from '../../../schema/event.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { Kind } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import type { ExportRecord, Records } from '../../core/transfer/context.ts';
import { readersIn } from '../../core/transfer/source.ts';
import { planPaused, workflowStoreOf } from './define.ts';

async function* exportWorkflows(access: CommunityAccess): AsyncGenerator<ExportRecord> {
  const catalogue = workflowStoreOf(access);
  for (const workflow of await catalogue.search({})) {
    const channel = access.view.channelAt(workflow.scope);
    if (workflow.event || !channel) continue;
    const tags = [['-'], ...Object.entries({ d: workflow.id, h: channel.id, p: workflow.owner })];
    const { source: content } = await catalogue.version(workflow);
    const template = { kind: Kind.workflow, created_at: nowSeconds(), tags, content };
    yield { template, readers: readersIn(access.view, channel) };
  }
}

/** Makes the workflow that a record holds. It is paused, since nobody here has asked for it to act as its owner. */
function importWorkflow(access: CommunityAccess, event: NostrEvent): ReturnType<Records['import']> {
  const [id = '', owner, channelId = ''] = ['d', 'p', 'h'].map((name) => tagValue(event, name));
  return access.change<'stored' | 'duplicate' | 'deleted'>(OPERATOR, async () => {
    const channel = access.view.channel(channelId);
    if (!channel || !isHex(owner, 64)) return invalid("a workflow's record needs an h and a p tag");
    if (await access.store.deletions.hasErased(owner, `${Kind.workflow}:${owner}:${id}`, event.created_at))
      return { idle: true, result: 'deleted' };
    const plan = await planPaused(access, { actor: OPERATOR, id, owner, channel, source: event.content });
    return plan instanceof Refusal ? plan : { ...plan, result: plan.idle ? 'duplicate' : 'stored' };
  });
}

export const workflowRecords: Records = {
  kind: Kind.workflow,
  export: exportWorkflows,
  import: importWorkflow,
  report: (count, host) => `Made ${count} workflows, which are paused. See: meridian workflow list --host ${host}`,
};
