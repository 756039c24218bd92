// What an export holds beside the stored events. Each record is an event that the community's key signs, so that every
// line is one. Its line has a `record` field, which no author of an event can put in a dump.
import { type EventTemplate, isHex, type NostrEvent, nowSeconds, tagValue } from '../../../schema/event.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { Kind } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { type Readers, readersIn } from '../../core/transfer/source.ts';
import { planPaused, workflowStoreOf } from '../../features/workflows/index.ts';

/** Its `e` tags name events that were deleted. It is ephemeral, so that other relays do not keep it. */
export const DELETED_KIND = 29_005;

/** The marker of an `e` tag whose event was banned. */
export const BANNED = 'banned';

export const isRecordKind = (kind: number): boolean => kind === DELETED_KIND || kind === Kind.workflow;

const IDS_IN_A_RECORD = 500;

interface Unsigned {
  readonly template: EventTemplate;
  readonly readers?: Readers;
}

function templateOf(kind: number, tags: string[][], content = ''): EventTemplate {
  return { kind, created_at: nowSeconds(), tags: [['-'], ...tags], content };
}

/** The workflows that were applied by a method, and so have no event. */
async function* workflowRecords(access: CommunityAccess): AsyncGenerator<Unsigned> {
  const catalogue = workflowStoreOf(access);
  for (const workflow of await catalogue.search({})) {
    const channel = access.view.channelAt(workflow.scope);
    if (workflow.event || !channel) continue;
    const tags = Object.entries({ d: workflow.id, h: channel.id, p: workflow.owner });
    const { source } = await catalogue.version(workflow);
    yield { template: templateOf(Kind.workflow, tags, source), readers: readersIn(access.view, channel) };
  }
}

/** A request to delete may not have been kept, or may name only this community, so the ids themselves go. */
async function* deletionRecords({ store, view }: CommunityAccess): AsyncGenerator<Unsigned> {
  const tags = [...view.marks['banned-event'].keys()].map((id) => ['e', id, '', BANNED]);
  const next = (): Unsigned => ({ template: templateOf(DELETED_KIND, tags.splice(0, IDS_IN_A_RECORD)) });
  for await (const page of store.deletions.list()) {
    tags.push(...page.map((id) => ['e', id]));
    while (tags.length >= IDS_IN_A_RECORD) yield next();
  }
  while (tags.length > 0) yield next();
}

export async function* recordsOf(access: CommunityAccess): AsyncGenerator<Unsigned> {
  await access.confirm();
  yield* workflowRecords(access);
  yield* deletionRecords(access);
}

/** Makes the workflow that a record holds. It is paused, since nobody here has asked for it to act as its owner. */
export async function importWorkflow(
  access: CommunityAccess,
  event: NostrEvent,
): Promise<'stored' | 'duplicate' | 'deleted' | Refusal> {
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
