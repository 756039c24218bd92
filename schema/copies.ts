import { isHex, isRecord, type NostrEvent, readEvent, type Tag, tagValue } from './event.ts';
import { readJson } from './json.ts';
import { addressOf, isRunHistory, isWorkflowOutput, Kind, targetOf } from './kinds.ts';
import { Refusal } from './reasons.ts';

/** What an event restates, as far as the event itself tells. When that goes, so does the event. */
export interface Original {
  readonly id?: string;
  readonly author?: string;
  readonly address?: string;
  /** A deletion of its address, or its author's vanishing, reaches it from this second on. */
  readonly since?: number;
}

type Copy = Pick<NostrEvent, 'kind' | 'tags' | 'content' | 'created_at'>;

/** What the relay did for a key up to this long after the date of its vanishing goes too: the key's clock may be behind. */
export const VANISH_GRACE_SECONDS = 300;

/** The name under which a copy is indexed by its originals. No client can ask for it, since it is no single letter. */
export const COPY_OF = 'copy-of';

const POST_APPROVAL = 4550;
const ZAP_RECEIPT = 9735;
const EMBEDDING_KINDS = new Set<number>([Kind.repost, Kind.genericRepost, POST_APPROVAL, ZAP_RECEIPT]);
const WORKFLOW_KINDS = new Set<number>([Kind.message, Kind.reaction, Kind.editGroup]);
const NONE: readonly never[] = [];

/** Says that a workflow's event holds text of the event with this id (`e`), or text that this key gave its run (`p`). */
export const quotesTag = (type: 'e' | 'p', value: string): Tag => ['quotes', type, value];

/** The whole event that a repost, an approval or a zap receipt carries. */
function embeddedIn(event: Pick<Copy, 'kind' | 'tags' | 'content'>): NostrEvent | undefined {
  if (!EMBEDDING_KINDS.has(event.kind)) return undefined;
  const text = event.kind === ZAP_RECEIPT ? tagValue(event, 'description') : event.content;
  const embedded = text ? readEvent(readJson(Buffer.from(text))) : undefined;
  return embedded instanceof Refusal ? undefined : embedded;
}

/** Anyone can write these tags, and so makes only their own event go sooner. */
function quotedByWorkflow(event: Copy): Original[] {
  const since = Math.max(0, event.created_at - VANISH_GRACE_SECONDS);
  const request = event.kind === Kind.approvalRequested && readJson(Buffer.from(event.content));
  const trigger = isRecord(request) ? String(request.trigger_event) : '';
  return [quotesTag('p', tagValue(event, 'p') ?? ''), quotesTag('e', trigger), ...event.tags]
    .filter(([name, , value]) => name === 'quotes' && isHex(value, 64))
    .map(([, type, value]) => (type === 'e' ? { id: value } : { author: value, since }));
}

export function mayBeCopy(kind: number, byWorkflow: boolean): boolean {
  return (
    kind === Kind.edit || EMBEDDING_KINDS.has(kind) || (byWorkflow && (WORKFLOW_KINDS.has(kind) || isRunHistory(kind)))
  );
}

export function originalsOf(event: Copy): readonly Original[] {
  if (!mayBeCopy(event.kind, true)) return NONE;
  if (event.kind === Kind.edit) {
    const id = targetOf(event);
    return isHex(id, 64) ? [{ id }] : NONE;
  }
  const embedded = embeddedIn(event);
  if (!embedded) return isWorkflowOutput(event) ? quotedByWorkflow(event) : NONE;
  return [{ id: embedded.id, author: embedded.pubkey, address: addressOf(embedded), since: embedded.created_at }];
}

/** The values that a copy is indexed by under `COPY_OF`. */
export function namesOf({ id, author, address }: Original): string[] {
  return [id, author, address].filter((name) => name !== undefined);
}
