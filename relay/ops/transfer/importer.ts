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
export class Importer {
  readonly #context: TransferContext;
  readonly #access: CommunityAccess;
  readonly #counts: ImportCounts;
  readonly #source: SourceEvidence;
  readonly #committer: Committer;
  readonly #deletions: Deletions;
  readonly #badLines: BadLines;
  readonly #spools = Object.fromEntries(STAGES.map((stage) => [stage, new Spool()])) as Record<Stage, Spool>;
  /** By id and address, the channel of each event that did not go in. What refers to it must not come in as public. */
  readonly #absent = new Map<string, string>();
  /** How many events each cause kept from a wider audience. */
  readonly #withheld = new Map<string, number>();
  /** How many of each feature's records were stored. */
  readonly #made = new Map<Records, number>();
  #reading = true;
  /** The input broke off, and may have had more to say about its channels. */
  #cut = false;

  constructor(
    context: TransferContext,
    access: CommunityAccess,
    counts: ImportCounts,
    { gated = [], trustDeletions = false }: ImportOptions,
  ) {
    this.#context = context;
    this.#access = access;
    this.#counts = counts;
    this.#source = new SourceEvidence(context.community.self);
    this.#committer = new Committer(access, context, {
      type: 'import',
      source: this.#source,
      gated,
      select: this.#select,
    });
    this.#deletions = new Deletions(access, this.#source, trustDeletions);
    this.#badLines = new BadLines(context.report);
  }

  /** Takes what a line that is still to come says about the source. */
  note(signed: Signed): void {
    this.#source.note(signed);
  }

  /** Takes the next batch of the input. `turn` is the call before it. */
  async add(entries: readonly Entry[], turn: Promise<void>): Promise<void> {
    const waiting = new Map<Stage | undefined, Waiting[]>(STAGES.map((stage) => [stage, []]));
    const now: Entry[] = [];
    for (const { number, found } of entries) {
      this.#cut = found instanceof Unreadable || (found instanceof Refusal && found.prefix === 'error');
      if (!(found instanceof Refusal)) this.#source.note(found);
      const stage = found instanceof Refusal ? undefined : stageOf(found);
      waiting.get(stage)?.push({ number, found: found as Signed });
      // A deletion takes effect at once, and only its own event waits.
      if (stage === undefined || stage === 'last' || stage === 'records') now.push({ number, found });
    }
    const outcomes = await this.#committer.commit(
      now.map(({ found }) => found),
      turn,
    );
    for (const [i, { number, found }] of now.entries()) {
      const signed = found instanceof Refusal ? undefined : found;
      if (signed?.record && signed.event.kind === DELETED_KIND) {
        await this.#deletions.applyRecord(signed.event, false);
        this.#count(number, 'skipped');
      } else if (signed && outcomes[i] === 'early') waiting.get('last')?.push({ number, found: signed });
      else if (signed?.event.kind !== Kind.deletion) this.#count(number, outcomes[i] as ImportResult | Refusal);
    }
    for (const stage of STAGES) await this.#spools[stage].add(waiting.get(stage) ?? []);
  }

  /** Commits what has waited for the end of the input. */
  async finish(): Promise<void> {
    this.#reading = false;
    for (const stage of STAGES) {
      this.#committer.complete = stage === 'last';
      for await (const batch of this.#spools[stage].batches()) {
        const entries = batch.map((entry) => this.#follow(entry)).filter((entry) => this.#isDescribed(entry));
        if (stage === 'features') await this.#addRecords(entries);
        else if (stage !== 'records') await this.#commit(entries, stage);
        else for (const { found } of entries) await this.#deletions.applyRecord(found.event, true);
      }
    }
    await this.#access.store.eraser.finish();
  }

  /** Tells the operator what is left to do. */
  async close(): Promise<void> {
    for (const stage of STAGES) await this.#spools[stage].close();
    this.#badLines.endRun();
    const { report, community } = this.#context;
    reportCreated(this.#context, this.#committer.created);
    for (const [cause, count] of this.#withheld) report(`Left out ${count} events: ${cause}`);
    for (const [records, count] of this.#made) report(records.report(count, community.hosts[0]));
    const { erased, spared } = this.#deletions.counts;
    if (erased > 0) report(`Erased ${erased} events that the dump says were deleted.`);
    if (spared === 0) return;
    this.#counts.spared = spared;
    report(
      `Kept ${spared} events that were here before, though the dump says that they were deleted. To erase them, add: --trust-deletions`,
    );
  }

  readonly #select: Transfer['select'] = (event, channel) => {
    if (this.#reading) return event.kind === Kind.deletion ? 'unkept' : 'wanted';
    return channel && this.#deletions.forbids(event, channel) ? 'deleted' : 'wanted';
  };

  async #commit(entries: readonly Waiting[], stage: Stage): Promise<void> {
    if (entries.length === 0) return;
    const events = entries.map(({ found }) => found.event);
    if (stage !== 'moderation') await this.#deletions.prepare(events);
    const outcomes = await this.#committer.commit(entries.map(({ found }) => found));
    await this.#deletions.flush();
    if (stage === 'moderation') await this.#deletions.applyRequests(events);
    for (const [i, outcome] of outcomes.entries()) if (outcome !== 'early') this.#settle(entries[i], outcome);
    await this.#spools.last.add(entries.filter((_, i) => outcomes[i] === 'early'));
  }

  async #addRecords(entries: readonly Waiting[]): Promise<void> {
    await this.#committer.makeChannels(entries.map(({ found }) => found));
    for (const { number, found } of entries) {
      const channel = this.#access.view.channel(channelNamed(found) ?? '');
      const records = this.#context.records.find(({ kind }) => kind === found.event.kind) as Records;
      const outcome = channel?.deleted
        ? 'deleted'
        : (this.#committer.guard.check(found, channel) ?? (await records.import(this.#access, found.event)));
      if (outcome === 'stored') this.#made.set(records, (this.#made.get(records) ?? 0) + 1);
      this.#count(number, outcome);
    }
  }

  /** Whether enough was read to tell who may read an event. If not, it is left out. */
  #isDescribed(entry: Waiting): boolean {
    const id = channelNamed(entry.found);
    if (!this.#cut || id === undefined || this.#source.describes(id) || this.#committer.guard.names(id)) return true;
    const cause = `the input breaks off without saying who could read the channel ${JSON.stringify(id)}`;
    this.#settle(entry, new Widening(cause, `channel:${id}`));
    return false;
  }

  /** Puts an event in the channel of a target that did not go in. */
  #follow({ number, found }: Waiting): Waiting {
    const targets = channelNamed(found) === undefined && !found.record ? targetsOf(found.event) : [];
    const [channel = found.channel] = targets.flatMap((target) => this.#absent.get(target) ?? []);
    return { number, found: { ...found, channel } };
  }

  #settle({ number, found }: Waiting, outcome: Exclude<ImportOutcome, 'early'>): void {
    const id = channelNamed(found);
    if (id !== undefined && outcome !== 'stored' && outcome !== 'duplicate') {
      for (const target of [found.event.id, addressOf(found.event)]) if (target) this.#absent.set(target, id);
    }
    this.#count(number, outcome);
  }

  #count(number: number, outcome: Exclude<ImportOutcome, 'early'>): void {
    if (outcome instanceof Widening) this.#withheld.set(outcome.cause, (this.#withheld.get(outcome.cause) ?? 0) + 1);
    else if (outcome instanceof Refusal) this.#badLines.add(number, outcome);
    else this.#badLines.endRun();
    this.#counts[outcome instanceof Refusal ? 'bad' : outcome]++;
  }
}
