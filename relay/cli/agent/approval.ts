import type {
  PermissionOptionKind,
  RequestPermissionOutcome,
  RequestPermissionRequest,
} from '@agentclientprotocol/sdk';
import type { NostrEvent } from '../../../schema/event.ts';
import { Kind, targetOf } from '../../../schema/kinds.ts';
import { type Decision, outcomeTags, requestTags } from '../../client/approvals.ts';
import { mentionOf } from '../../client/compose.ts';
import { follow } from '../../client/follow.ts';
import { retrying } from '../../client/retry.ts';
import { printable } from '../client/shown.ts';
import type { TurnParts } from './turn.ts';

/** The turn's parts, with a signal that aborts when it is cancelled or over. */
type Asker = TurnParts & { readonly signal: AbortSignal };

const LONGEST_TITLE = 300;
const LONGEST_INPUT = 8000;
const WORDS = { granted: 'Allowed', denied: 'Refused', expired: 'Nobody answered in time', cancelled: 'Cancelled' };

/** Those who may answer, and can see the question. */
async function approversFor({
  member: { client, owner, pubkey },
  options,
  trigger: { channel },
}: Asker): Promise<string[]> {
  const keys = [...new Set([owner ?? [], options.approver ?? []].flat())].filter((key) => key !== pubkey);
  if (!channel.private) return keys;
  const members = await retrying(() => client.manage('listmembers', channel.id), client);
  return keys.filter((key) => members.some((each) => each.pubkey === key));
}

/** All of it is the agent's own text, so it stands in a code block that it cannot close. */
function describe(title: string, input: unknown): string {
  const text = printable([title, input === undefined ? '' : JSON.stringify(input, null, 2)].join('\n').trim());
  const shown = text.slice(0, LONGEST_INPUT);
  const fence = '`'.repeat(Math.max(3, ...(shown.match(/`+/g) ?? []).map(({ length }) => length + 1)));
  const rest = text.length > shown.length ? `\n**${text.length - shown.length} more characters are not shown.**` : '';
  return `${fence}\n${shown}\n${fence}${rest}`;
}

/** The first reaction of an approver that says yes or no. */
async function decisionOn(request: NostrEvent, approvers: string[], asker: Asker): Promise<Omit<Decision, 'id'>> {
  const expiry = new AbortController();
  using _timer = setTimeout(() => expiry.abort(), asker.options.approvalTimeout * 1000).unref();
  const signal = AbortSignal.any([asker.signal, expiry.signal]);
  const filter = { kinds: [Kind.reaction], authors: approvers, '#e': [request.id] };
  for await (const { event } of follow(asker.member.client, filter, { after: 0, signal })) {
    if (targetOf(event) !== request.id) continue;
    if (/^(\+$|👍|✅)/u.test(event.content)) return { outcome: 'granted', by: event.pubkey };
    if (/^(-$|👎|❌)/u.test(event.content)) return { outcome: 'denied', by: event.pubkey };
  }
  return { outcome: expiry.signal.aborted ? 'expired' : 'cancelled' };
}

/** Asks in the turn's thread. Anything but an approver's yes is a no. */
export async function askPermission(
  { toolCall, options }: RequestPermissionRequest,
  asker: Asker,
): Promise<RequestPermissionOutcome> {
  const { member, answer } = asker;
  const offered = (...kinds: PermissionOptionKind[]) =>
    kinds.flatMap((kind) => options.filter((each) => each.kind === kind)).at(0);
  const [allow, reject] = [offered('allow_once', 'allow_always'), offered('reject_once', 'reject_always')];
  const refused: RequestPermissionOutcome = reject
    ? { outcome: 'selected', optionId: reject.optionId }
    : { outcome: 'cancelled' };
  const approvers = await approversFor(asker);
  if (!allow || approvers.length === 0) {
    answer.newParagraph();
    answer.add('_A tool was refused, since nobody here may allow it._\n\n');
    return refused;
  }
  const action = toolCall.title || toolCall.name || 'Use a tool';
  const title = printable(action.replace(/\s+/g, ' ')).slice(0, LONGEST_TITLE);
  const lasting = allow.kind === 'allow_always' ? ', now and from now on' : '';
  const question = `May I do this${lasting}?\n${describe(action, toolCall.rawInput ?? toolCall.content)}`;
  const how = `${approvers.map(mentionOf).join(', ')}: react with 👍 to allow it, or 👎 to refuse.`;
  const expires = member.client.now() + asker.options.approvalTimeout;
  const request = await answer.post(`${question}\n${how}`, requestTags({ title, approvers, expires }), approvers);
  const decision = await decisionOn(request, approvers, asker);
  const closing = `${WORDS[decision.outcome]}${decision.by ? ` by ${mentionOf(decision.by)}` : ''}.`;
  await answer.edit(request.id, `${question}\n${closing}`, outcomeTags(decision));
  if (asker.signal.aborted) return { outcome: 'cancelled' };
  return decision.outcome === 'granted' ? { outcome: 'selected', optionId: allow.optionId } : refused;
}
