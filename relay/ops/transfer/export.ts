import { scopeOf } from '../../../schema/audience.ts';
import { nowSeconds, serializeEvent } from '../../../schema/event.ts';
import type { Filter } from '../../../schema/filter.ts';
import { isAddressable, isReplaceable, Kind } from '../../../schema/kinds.ts';
import { bodyJson } from '../../../schema/messages.ts';
import { takesTargetsChannel } from '../../../schema/targets.ts';
import type { IndexEntry, StoredEvent } from '../../../subsystems/store/index.ts';
import { CommunityAccess } from '../../core/access/community-access.ts';
import { isChannelDeletion } from '../../core/access/former-readers.ts';
import type { AccessView } from '../../core/access/view.ts';
import { refusalOfVerdict } from '../../core/ingest/verify-queue.ts';
import { isMatch, mayMatch } from '../../core/query/every-match.ts';
import type { Signed } from '../../core/transfer/committer.ts';
import { checkAhead, readAccess, type TransferContext } from '../../core/transfer/context.ts';
import { MEMBERSHIP_KINDS, readersOfAudience } from '../../core/transfer/source.ts';
import { recordsOf } from './records.ts';

export type ExportCounts = Record<'exported' | 'bad', number>;

const LOG_PAGE = 2000;

/** Whether an event of this kind can take an earlier one out of the log. */
function supersedes({ kind }: IndexEntry): boolean {
  return isReplaceable(kind) || isAddressable(kind) || kind === Kind.deletion || kind === Kind.vanish;
}

/**
 * The log up to its head at the start. An event that is replaced before its turn has its successor beyond that head,
 * so the log is then followed to its end for such kinds alone. No snapshot is held, so a slow reader costs nothing.
 */
async function* readLog(context: TransferContext, filter: Filter | undefined): AsyncGenerator<StoredEvent[]> {
  const store = context.store.of(context.community);
  const isCandidate = filter ? mayMatch(filter) : () => true;
  await store.eraser.finish();
  const { seq: head } = await readAccess(context, 0);
  for (let after = 0, whole = false; !whole; ) {
    const entries = await store.readLog(after, Number.MAX_SAFE_INTEGER, LOG_PAGE);
    const now = nowSeconds();
    const wanted = entries.filter(
      (entry) =>
        entry.expiry > now &&
        entry.kind !== Kind.auditHead &&
        (entry.seq <= head || supersedes(entry)) &&
        isCandidate(entry),
    );
    let found = 0;
    for await (const page of store.open(wanted)) {
      found += page.length;
      yield page;
    }
    // An event that went between its index entry and its body has a successor further on.
    whole = entries.length < LOG_PAGE && found === wanted.length;
    after = entries.at(-1)?.seq ?? after;
  }
  // A purge would look like the end of the log.
  await readAccess(context, head);
}

/** An event's line, with fields that an import needs to keep it as private as it is here. */
function lineOf(json: string, notes: Pick<Signed, 'channel' | 'readers' | 'record'>): string {
  const fields = JSON.stringify(notes);
  return fields === '{}' ? json : `${json.slice(0, -1)},${fields.slice(1)}`;
}

function notesOn(event: StoredEvent, view: AccessView): Pick<Signed, 'channel' | 'readers'> {
  const { audience } = event.entry;
  const channel = view.channelAt(scopeOf(audience));
  const readers = readersOfAudience(view, audience);
  return {
    // An event about another can outlive its target.
    channel: channel && takesTargetsChannel(event) ? channel.id : undefined,
    // An import takes a list of members that says nothing for a sign that nobody else could read.
    readers: readers !== 'anyone' || MEMBERSHIP_KINDS.has(event.kind) ? readers : undefined,
  };
}

/**
 * The community's events as JSON Lines, in pieces of whole lines. An event that fails its check is left out.
 * With a filter, it gives only the stored events that match, and no records.
 */
export async function* exportEvents(
  context: TransferContext,
  counts: ExportCounts,
  signingKey: () => Uint8Array,
  filter?: Filter,
): AsyncGenerator<string> {
  const access = new CommunityAccess(context.store, await readAccess(context, 0), context.ceilings);
  const { view } = access;
  const pages = checkAhead(context, readLog(context, filter), async (page) => {
    await access.confirm();
    // A deleted channel's events are erased in the background, and who may see its deletion is known only here.
    const events = page
      .filter((event) => !filter || isMatch(filter, event, view))
      .filter(
        ({ entry: { kind, audience } }) =>
          !view.channelAt(scopeOf(audience))?.deleted && !isChannelDeletion(kind, audience),
      );
    const texts = events.map(({ body }) => bodyJson(body).toString());
    const verdicts = await context.verifier.verify(texts);
    return { events, texts: texts.map((text, i) => lineOf(text, notesOn(events[i], view))), verdicts };
  });
  for await (const { events, texts, verdicts } of pages) {
    const good = texts.filter((_, i) => {
      const refusal = refusalOfVerdict(verdicts[i]);
      if (refusal) context.report(`stored event ${events[i].id} is left out: ${refusal.cause}`);
      return !refusal;
    });
    counts.exported += good.length;
    counts.bad += texts.length - good.length;
    if (good.length > 0) yield `${good.join('\n')}\n`;
  }
  for await (const { template, readers } of filter ? [] : recordsOf(access, context.records)) {
    const event = await context.verifier.sign(template, signingKey());
    counts.exported++;
    yield `${lineOf(serializeEvent(event), { readers, record: true })}\n`;
  }
  // A purge would look like the end of the records.
  await readAccess(context, view.seq);
}
