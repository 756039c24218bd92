import type { Channel } from '../../../schema/channel.ts';
import type { NostrEvent } from '../../../schema/event.ts';
import { addressOf, Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { takesTargetsChannel, targetsOf } from '../../../schema/targets.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import {
  Committer,
  type ImportCounts,
  type ImportOutcome,
  type ImportResult,
  reportCreated,
  type Signed,
  type Transfer,
} from '../../core/transfer/committer.ts';
import type { Records, TransferContext } from '../../core/transfer/context.ts';
import { channelNamed, SourceEvidence } from '../../core/transfer/source.ts';
import { Spool, type Waiting } from '../../core/transfer/spool.ts';
import { Widening } from '../../core/transfer/visibility-guard.ts';
import { BadLines } from './bad-lines.ts';
import { Deletions } from './deletions.ts';
import { Unreadable } from './parse.ts';
import { DELETED_KIND } from './records.ts';

export interface ImportOptions {
  /** The places that may have more readers here than at the source. */
  readonly gated?: readonly string[];
  readonly trustDeletions?: boolean;
}

export interface Entry {
  readonly number: number;
  found: Signed | Refusal;
}

/**
 * Any later line may say who could read a channel, or that a moderator deleted a message. So a channel's events, and
 * those that could follow a target into one, wait for the end of the input. They then go in by these stages.
 */
const STAGES = ['moderation', 'channels', 'features', 'referring', 'last', 'records'] as const;

type Stage = (typeof STAGES)[number];

function stageOf(signed: Signed): Stage | undefined {
  const { event } = signed;
  if (signed.record) return event.kind === DELETED_KIND ? 'records' : 'features';
  if (channelNamed(signed) !== undefined) return event.kind === Kind.deleteEvent ? 'moderation' : 'channels';
  if (event.kind === Kind.deletion) return 'last';
  return takesTargetsChannel(event) ? 'referring' : undefined;
}

/** Commits one dump's verified lines, and counts what becomes of each. */
export function importerFor(
  context: TransferContext,
  access: CommunityAccess,
  counts: ImportCounts,
  { gated = [], trustDeletions = false }: ImportOptions,
) {
  const spools = Object.fromEntries(STAGES.map((stage) => [stage, new Spool()])) as Record<Stage, Spool>;
  /** By id and address, the channel of each event that did not go in. What refers to it must not come in as public. */
  const absent = new Map<string, string>();
  /** How many events each cause kept from a wider audience. */
  const withheld = new Map<string, number>();
  /** How many of each feature's records were stored. */
  const made = new Map<Records, number>();
  let reading = true;
  /** The input broke off, and may have had more to say about its channels. */
  let cut = false;
  const source = new SourceEvidence(context.community.self);
  const committer = new Committer(access, context, { type: 'import', source, gated, select });
  const deletions = new Deletions(access, source, trustDeletions);
  const badLines = new BadLines(context.report);

  function select(event: NostrEvent, channel: Channel | undefined): ReturnType<Transfer['select']> {
    if (reading) return event.kind === Kind.deletion ? 'unkept' : 'wanted';
    return channel && deletions.forbids(event, channel) ? 'deleted' : 'wanted';
  }

  async function commit(entries: readonly Waiting[], stage: Stage): Promise<void> {
    if (entries.length === 0) return;
    const events = entries.map(({ found }) => found.event);
    if (stage !== 'moderation') await deletions.prepare(events);
    const outcomes = await committer.commit(entries.map(({ found }) => found));
    await deletions.flush();
    if (stage === 'moderation') await deletions.applyRequests(events);
    for (const [i, outcome] of outcomes.entries()) if (outcome !== 'early') settle(entries[i], outcome);
    await spools.last.add(entries.filter((_, i) => outcomes[i] === 'early'));
  }

  async function addRecords(entries: readonly Waiting[]): Promise<void> {
    await committer.makeChannels(entries.map(({ found }) => found));
    for (const { number, found } of entries) {
      const channel = access.view.channel(channelNamed(found) ?? '');
      const records = context.records.find(({ kind }) => kind === found.event.kind) as Records;
      const outcome = channel?.deleted
        ? 'deleted'
        : (committer.guard.check(found, channel) ?? (await records.import(access, found.event)));
      if (outcome === 'stored') made.set(records, (made.get(records) ?? 0) + 1);
      countOutcome(number, outcome);
    }
  }

  /** Whether enough was read to tell who may read an event. If not, it is left out. */
  function isDescribed(entry: Waiting): boolean {
    const id = channelNamed(entry.found);
    if (!cut || id === undefined || source.describes(id) || committer.guard.names(id)) return true;
    const cause = `the input breaks off without saying who could read the channel ${JSON.stringify(id)}`;
    settle(entry, new Widening(cause, `channel:${id}`));
    return false;
  }

  /** Puts an event in the channel of a target that did not go in. */
  function follow({ number, found }: Waiting): Waiting {
    const targets = channelNamed(found) === undefined && !found.record ? targetsOf(found.event) : [];
    const [channel = found.channel] = targets.flatMap((target) => absent.get(target) ?? []);
    return { number, found: { ...found, channel } };
  }

  function settle({ number, found }: Waiting, outcome: Exclude<ImportOutcome, 'early'>): void {
    const id = channelNamed(found);
    if (id !== undefined && outcome !== 'stored' && outcome !== 'duplicate') {
      for (const target of [found.event.id, addressOf(found.event)]) if (target) absent.set(target, id);
    }
    countOutcome(number, outcome);
  }

  function countOutcome(number: number, outcome: Exclude<ImportOutcome, 'early'>): void {
    if (outcome instanceof Widening) withheld.set(outcome.cause, (withheld.get(outcome.cause) ?? 0) + 1);
    else if (outcome instanceof Refusal) badLines.add(number, outcome);
    else badLines.endRun();
    counts[outcome instanceof Refusal ? 'bad' : outcome]++;
  }

  return {
    /** Takes what a line that is still to come says about the source. */
    note(signed: Signed): void {
      source.note(signed);
    },

    /** Takes the next batch of the input. `turn` is the call before it. */
    async add(entries: readonly Entry[], turn: Promise<void>): Promise<void> {
      const waiting = new Map<Stage | undefined, Waiting[]>(STAGES.map((stage) => [stage, []]));
      const now: Entry[] = [];
      for (const { number, found } of entries) {
        cut = found instanceof Unreadable || (found instanceof Refusal && found.prefix === 'error');
        if (!(found instanceof Refusal)) source.note(found);
        const stage = found instanceof Refusal ? undefined : stageOf(found);
        waiting.get(stage)?.push({ number, found: found as Signed });
        // A deletion takes effect at once, and only its own event waits.
        if (stage === undefined || stage === 'last' || stage === 'records') now.push({ number, found });
      }
      const outcomes = await committer.commit(
        now.map(({ found }) => found),
        turn,
      );
      for (const [i, { number, found }] of now.entries()) {
        const signed = found instanceof Refusal ? undefined : found;
        if (signed?.record && signed.event.kind === DELETED_KIND) {
          await deletions.applyRecord(signed.event, false);
          countOutcome(number, 'skipped');
        } else if (signed && outcomes[i] === 'early') waiting.get('last')?.push({ number, found: signed });
        else if (signed?.event.kind !== Kind.deletion) countOutcome(number, outcomes[i] as ImportResult | Refusal);
      }
      for (const stage of STAGES) await spools[stage].add(waiting.get(stage) ?? []);
    },

    /** Commits what has waited for the end of the input. */
    async finish(): Promise<void> {
      reading = false;
      for (const stage of STAGES) {
        committer.complete = stage === 'last';
        for await (const batch of spools[stage].batches()) {
          const entries = batch.map((entry) => follow(entry)).filter((entry) => isDescribed(entry));
          if (stage === 'features') await addRecords(entries);
          else if (stage !== 'records') await commit(entries, stage);
          else for (const { found } of entries) await deletions.applyRecord(found.event, true);
        }
      }
      await access.store.eraser.finish();
    },

    /** Tells the operator what is left to do. */
    async close(): Promise<void> {
      for (const stage of STAGES) await spools[stage].close();
      badLines.endRun();
      const { report, community } = context;
      reportCreated(context, committer.created);
      for (const [cause, count] of withheld) report(`Left out ${count} events: ${cause}`);
      for (const [records, count] of made) report(records.report(count, community.hosts[0]));
      const { erased, spared } = deletions.counts;
      if (erased > 0) report(`Erased ${erased} events that the dump says were deleted.`);
      if (spared === 0) return;
      counts.spared = spared;
      report(
        `Kept ${spared} events that were here before, though the dump says that they were deleted. To erase them, add: --trust-deletions`,
      );
    },
  };
}
