// A workflow asks with a kind 46010, and an agent with a message that has an `approval` tag. Both are read and answered here.
import { isRecord, type NostrEvent, type Tag, tagValue, tagValues } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import { type Composed, reactionDraft } from './compose.ts';

const OUTCOMES = ['granted', 'denied', 'expired', 'cancelled'] as const;

export interface Decision {
  /** The approval's. */
  readonly id: string;
  readonly outcome: (typeof OUTCOMES)[number];
  /** The key that answered. */
  readonly by?: string;
}

export interface Approval extends Partial<Decision> {
  readonly id: string;
  readonly title: string;
  /** The keys that may answer. With none, any member who may write in the channel can. */
  readonly approvers: readonly string[];
  /** In Unix seconds, or NaN if the request names no time. */
  readonly expires: number;
}

function detailOf({ content }: NostrEvent): Record<string, unknown> {
  const detail: unknown = JSON.parse(content);
  return isRecord(detail) ? detail : {};
}

/** What a workflow's 46011 or 46012 says, or the edit with which an agent closes its request. */
export function outcomeOf(event: NostrEvent): Decision | undefined {
  if (event.kind === Kind.approvalGranted || event.kind === Kind.approvalDenied) {
    const outcome = event.kind === Kind.approvalGranted ? 'granted' : 'denied';
    return { id: tagValue(event, 'd') ?? '', outcome, by: String(detailOf(event).approver) };
  }
  const outcome = OUTCOMES.find((each) => each === tagValue(event, 'outcome'));
  return event.kind === Kind.edit && outcome
    ? { id: tagValue(event, 'e') ?? '', outcome, by: tagValue(event, 'by') }
    : undefined;
}

/** The approval that an event asks for, if any. `edit` is its latest. */
export function approvalOf(event: NostrEvent, edit?: NostrEvent): Approval | undefined {
  if (event.kind === Kind.approvalRequested) {
    const { message, expires_at, from } = detailOf(event);
    // Its `p` tags name the workflow's owner too.
    const [id, approvers] = [tagValue(event, 'd') ?? '', from === 'any' ? [] : [String(from)]];
    return { id, title: String(message), approvers, expires: Number(expires_at) };
  }
  const [title, approvers] = [tagValue(event, 'approval'), tagValues(event, 'approver')];
  if (event.kind !== Kind.message || !title || approvers.length === 0) return undefined;
  const expires = Number(tagValue(event, 'expires')) || Number.NaN;
  return { ...(edit && outcomeOf(edit)), id: event.id, title, approvers, expires };
}

/** The event that grants or denies what `request` asks for. Whoever asked checks who sent it. */
export function answerOf(request: NostrEvent, granted: boolean): Composed {
  const channel = tagValue(request, 'h') ?? '';
  if (request.kind !== Kind.approvalRequested) return reactionDraft(channel, request, granted ? '+' : '-');
  const tags = [['d', tagValue(request, 'd') ?? '']];
  return { kind: granted ? Kind.grantApproval : Kind.denyApproval, tags, content: '' };
}

/** The tags that make an agent's message a request. */
export function requestTags({ title, approvers, expires }: Omit<Approval, 'id'>): Tag[] {
  return [['approval', title], ...approvers.map((key) => ['approver', key]), ['expires', `${expires}`]];
}

/** The tags of the edit that closes it. */
export function outcomeTags({ outcome, by }: Omit<Decision, 'id'>): Tag[] {
  return [['outcome', outcome], ...(by ? [['by', by]] : [])];
}
