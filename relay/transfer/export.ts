import { Audience, scopeOf } from '../../schema/audience.ts';
import { nowSeconds } from '../../schema/event.ts';
import { isAddressable, isReplaceable, Kind } from '../../schema/kinds.ts';
import { bodyJson } from '../../schema/messages.ts';
import { takesTargetsChannel } from '../../schema/targets.ts';
import type { Card, StoredEvent } from '../../subsystems/store/index.ts';
import { refusalOfVerdict } from '../ingest/verify-queue.ts';
import { Ledger } from '../tenants/ledger.ts';
import { checkAhead, type Job, readAccess } from './job.ts';

export type ExportCounts = Record<'exported' | 'bad', number>;

const LOG_PAGE = 2000;

/** Whether an event of this kind can take an earlier one out of the log. */
function supersedes({ kind }: Card): boolean {
  return isReplaceable(kind) || isAddressable(kind) || kind === Kind.deletion || kind === Kind.vanish;
}

/**
 * The log up to its head at the start. An event that is replaced before its turn has its successor beyond that head,
 * so the log is then followed to its end for such kinds alone. No snapshot is held, so a slow reader costs nothing.
 */
async function* readLog(job: Job): AsyncGenerator<StoredEvent[]> {
  const store = job.store.of(job.community);
  await store.eraser.finish();
  const { seq: head } = await readAccess(job, 0);
  for (let after = 0, whole = false; !whole; ) {
    const cards = await store.readLog(after, Number.MAX_SAFE_INTEGER, LOG_PAGE);
    const now = nowSeconds();
    const wanted = cards.filter(
      (card) => card.expiry > now && card.kind !== Kind.auditHead && (card.seq <= head || supersedes(card)),
    );
    let found = 0;
    for await (const page of store.open(wanted)) {
      found += page.length;
      yield page;
    }
    // An event that went between its card and its body has a successor further on.
    whole = cards.length < LOG_PAGE && found === wanted.length;
    after = cards.at(-1)?.seq ?? after;
  }
  // A purge would look like the end of the log.
  await readAccess(job, head);
}

/** An event about another can outlive its target. Without these fields, an import would then make it public. */
function withChannel(text: string, event: StoredEvent, { view }: Ledger): string {
  const channel = view.channelAt(scopeOf(event.card.audience));
  if (!channel && event.kind === Kind.report && event.card.audience !== Audience.everyone)
    return `${text.slice(0, -1)},"confidential":true}`;
  return channel && takesTargetsChannel(event) ? `${text.slice(0, -1)},"channel":${JSON.stringify(channel.id)}}` : text;
}

/** The community's events as JSON Lines, in pieces of whole lines. An event that fails its check is left out. */
export async function* exportEvents(job: Job, counts: ExportCounts): AsyncGenerator<string> {
  const ledger = new Ledger(job.store, await readAccess(job, 0), job.ceilings);
  const pages = checkAhead(job, readLog(job), async (events) => {
    const texts = events.map(({ body }) => bodyJson(body).toString());
    const verdicts = await job.verifier.verify(texts);
    if (events.some(({ card }) => scopeOf(card.audience) > ledger.view.channels.length)) await ledger.confirm();
    return { events, texts: texts.map((text, i) => withChannel(text, events[i], ledger)), verdicts };
  });
  for await (const { events, texts, verdicts } of pages) {
    const good = texts.filter((_, i) => {
      const refusal = refusalOfVerdict(verdicts[i]);
      if (refusal) job.report(`stored event ${events[i].id} is left out: ${refusal.cause}`);
      return !refusal;
    });
    counts.exported += good.length;
    counts.bad += texts.length - good.length;
    if (good.length > 0) yield `${good.join('\n')}\n`;
  }
}
