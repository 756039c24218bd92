import { COMMUNITY_STAFF } from '../../../schema/audience.ts';
import { type Channel, SEALED } from '../../../schema/channel.ts';
import type { NostrEvent } from '../../../schema/event.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { isEphemeral, Kind, targetOf } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { takesTargetsChannel, targetsOf } from '../../../schema/targets.ts';
import { type AcceptedEvent, isDataError, type Outcome } from '../../../subsystems/store/index.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import type { AccessView } from '../access/view.ts';
import { type Admission, SKIPPED } from '../admission/admission.ts';
import { channelOf, NO_SUCH_CHANNEL, nextChannel } from '../admission/placement.ts';
import type { References } from '../admission/references.ts';
import { type Arrival, type Placement, Stage } from '../admission/rule.ts';
import { EXPIRED } from '../admission/rules.ts';
import { checkVerified, SilentRefusal, type VerifiedRule } from '../admission/verified-rule.ts';
import type { TransferContext } from './context.ts';
import { channelNamed, isWider, type Readers, type SourceEvidence } from './source.ts';
import { visibilityGuard } from './visibility-guard.ts';

export interface Signed {
  readonly event: NostrEvent;
  readonly json: string;
  /** Where an export found an event that names no channel itself. Its target may be gone. */
  readonly channel?: string;
  /** Who could read it at its source. */
  readonly readers?: Readers;
  /** An export made it, to hold something that is no stored event. */
  readonly record?: true;
}

/** `skipped` is the signed state of another relay, which says nothing about this one, or a command that is never kept. */
export type ImportResult = 'stored' | 'duplicate' | 'replaced' | 'deleted' | 'expired' | 'ephemeral' | 'skipped';

/** `early` is an event whose target is not here yet, and may turn out to be private, or someone else's. */
export type ImportOutcome = ImportResult | 'early' | Refusal;

/** `spared` events are here, and stay although a dump says that they were deleted. */
export type ImportCounts = Record<ImportResult | 'bad', number> & { spared?: number };

export function noImports(): ImportCounts {
  return { stored: 0, duplicate: 0, replaced: 0, deleted: 0, expired: 0, ephemeral: 0, skipped: 0, bad: 0 };
}

/** What one import or sync adds to the admission rules. */
export interface Transfer {
  readonly type: 'import' | 'sync';
  /** Of the relay that a sync reads. */
  readonly url?: string;
  readonly source: SourceEvidence;
  /** What `--gated` named. */
  readonly gated: readonly string[];
  /** Whether it wants an event, once the channel is known. An `unkept` one is skipped, but a deletion takes effect. */
  select(event: NostrEvent, channel: Channel | undefined): 'wanted' | 'unkept' | 'skipped' | 'deleted';
  readonly intake?: Intake;
}

/** What a transfer into one shared channel adds. */
export interface Intake {
  /** Has the last word on a batch, just before its commit. The decisions are in the order of the events. */
  review(events: readonly Signed[], decisions: readonly Decision[]): Promise<Decision[]>;
  /** Whether an event counts as posted now: it is unread, notifies and sets off workflows, as an imported one does not. */
  isNews(event: NostrEvent): boolean;
}

const isSigned = (entry: Signed | ImportOutcome): entry is Signed => typeof entry === 'object' && 'json' in entry;

export type Decision = AcceptedEvent | ImportOutcome;

export function isAccepted(decision: Decision): decision is AcceptedEvent {
  return typeof decision === 'object' && !(decision instanceof Refusal);
}

/** Whether not all of its source's members could read it, and only its targets can say where it belongs. */
function owesPrivacyToTarget({ event, channel, readers = 'anyone' }: Signed): boolean {
  return channel === undefined && isWider('community', readers) && takesTargetsChannel(event);
}

function outcomeOf(outcome: Outcome | Refusal): ImportOutcome {
  if (outcome === 'unkept' || outcome === SKIPPED) return 'skipped';
  if (outcome === EXPIRED) return 'expired';
  return typeof outcome === 'number' ? 'stored' : outcome;
}

/** Tells the operator of the channels that a committer made. */
export function refuseDeleted({ community: { state, hosts } }: AccessView): void {
  if (state !== 'deleted') return;
  throw new Failure(EXIT.failed, `The community is deleted. Bring it back with: meridian community resume ${hosts[0]}`);
}

export function reportCreated({ community, report }: TransferContext, created: readonly string[]): void {
  if (created.length === 0) return;
  const names = created.slice(0, 10).map((id) => JSON.stringify(id));
  const remedy = `meridian grant add KEY --host ${community.hosts[0]} --role owner --channel ID`;
  report(
    `Made ${created.length} channels that nobody can read yet (${names.join(', ')}). Give each an owner with: ${remedy}\nFor a direct channel, give each of its people --role member.`,
  );
}

/**
 * Stores verified events that come from outside. They need no grant, may be of any age, and never change access:
 * a moderation event among them is only history.
 */
export class Committer {
  readonly #access: CommunityAccess;
  readonly #admission: Admission;
  readonly #rules: readonly VerifiedRule[];
  /** What they said of each event, since a commit may be tried again. */
  readonly #verdicts = new WeakMap<NostrEvent, ImportOutcome | undefined>();
  readonly #transfer: Transfer;
  readonly guard: ReturnType<typeof visibilityGuard>;
  /** Channels that events named and that were not here. Each was made with no members, and closed in every way. */
  readonly created: string[] = [];
  /** Once no more targets can come, no event is early. */
  complete = false;

  constructor(access: CommunityAccess, context: TransferContext, transfer: Transfer) {
    this.#access = access;
    this.#admission = context.admission;
    this.#rules = context.verifiedRules(access);
    this.#transfer = transfer;
    this.guard = visibilityGuard(access.view, transfer.source, transfer.gated);
  }

  /** The outcome of each entry. Until `turn`, which is the commit before it, it does only what cannot depend on that. */
  async commit(entries: readonly (Signed | Refusal)[], turn?: Promise<unknown>): Promise<ImportOutcome[]> {
    try {
      return await this.#access.inEpoch(() => this.#attempt(entries, turn));
    } catch (error) {
      // A failure of the commit before is not this one's to recover from.
      await turn;
      if (!isDataError(error)) throw error;
      if (entries.length === 1)
        return [new Refusal('error', `Postgres refused the event (${(error as Error).message})`)];
      const half = entries.length >> 1;
      return [...(await this.commit(entries.slice(0, half))), ...(await this.commit(entries.slice(half)))];
    }
  }

  async #attempt(entries: readonly (Signed | Refusal)[], turn?: Promise<unknown>): Promise<ImportOutcome[]> {
    const { view, store } = this.#access;
    refuseDeleted(view);
    const screened = entries.map((entry) => (entry instanceof Refusal ? entry : this.#screen(entry)));
    const signed = screened.filter(isSigned);
    await this.makeChannels(signed, turn);
    const referring = signed
      .filter((each) => this.#admission.needsReferences(each.event, view) || owesPrivacyToTarget(each))
      .map(({ event }) => event);
    if (referring.length > 0) await turn;
    const references = referring.length > 0 ? await this.#admission.readReferences(this.#access, referring) : undefined;
    const { epoch } = view;
    let decisions = screened.map((entry) => (isSigned(entry) ? this.#decide(entry, references) : entry));
    if (this.#rules.length > 0) decisions = await this.#askRules(decisions, signed);
    if (this.#transfer.intake) decisions = await this.#review(screened, decisions);
    const accepted = decisions.filter(isAccepted);
    let outcomes: Outcome[] = [];
    for (const { imported, events } of this.#runsOf(accepted)) {
      const commit = await store.commit(epoch, events, { imported, turn });
      this.#access.committed(events, commit);
      outcomes = outcomes.concat(commit.outcomes);
    }
    await turn;
    await store.eraser.follow(accepted);
    let next = 0;
    return decisions.map((decision) => (isAccepted(decision) ? outcomeOf(outcomes[next++]) : decision));
  }

  /** A commit is marked as imported, or not, as a whole. */
  #runsOf(accepted: readonly AcceptedEvent[]): { imported: boolean; events: AcceptedEvent[] }[] {
    const runs: { imported: boolean; events: AcceptedEvent[] }[] = [];
    for (const each of accepted) {
      const imported = !this.#transfer.intake?.isNews(each.event);
      if (runs.at(-1)?.imported !== imported) runs.push({ imported, events: [] });
      runs[runs.length - 1].events.push(each);
    }
    return runs;
  }

  async #review(screened: readonly (Signed | ImportOutcome)[], decisions: readonly Decision[]): Promise<Decision[]> {
    const open = decisions.filter((_, i) => isSigned(screened[i]));
    const reviewed = (await this.#transfer.intake?.review(screened.filter(isSigned), open)) ?? open;
    let next = 0;
    return decisions.map((decision, i) => (isSigned(screened[i]) ? reviewed[next++] : decision));
  }

  /** An export's records are not events that anyone published, so the rules do not see them. */
  async #askRules(decisions: readonly Decision[], signed: readonly Signed[]): Promise<Decision[]> {
    const verdicts = this.#verdicts;
    for (const { event, record } of signed) if (record) verdicts.set(event, undefined);
    const batch = decisions
      .filter(isAccepted)
      .filter(({ event }) => !verdicts.has(event))
      .map((accepted) => ({ accepted, arrival: this.#arrivalOf({ event: accepted.event, json: accepted.json }) }));
    const refused = await checkVerified(this.#rules, batch);
    for (const verified of batch) {
      const refusal = refused.get(verified);
      if (refusal?.prefix === 'error')
        throw new Failure(EXIT.failed, `An event could not be decided: ${refusal.cause}.`);
      const skipped = refusal instanceof SilentRefusal || (refusal && this.#transfer.type === 'sync');
      verdicts.set(verified.accepted.event, skipped ? 'skipped' : refusal);
    }
    return decisions.map((decision) => (isAccepted(decision) && verdicts.get(decision.event)) || decision);
  }

  #arrivalOf({ event, json }: Signed, placement?: Placement): Arrival {
    return { event, json, source: this.#transfer.type, keys: [], address: this.#transfer.url, placement };
  }

  #admit(signed: Signed, placement: Placement, references?: References, last?: Stage): AcceptedEvent | Refusal {
    return this.#admission.admit(this.#access.view, this.#arrivalOf(signed, placement), references, last);
  }

  /** Leaves out what would not be stored wherever it went, so that it makes no channel. */
  #screen(signed: Signed): Signed | ImportOutcome {
    const admitted = this.#admit(signed, 'unknown', undefined, Stage.event);
    if (admitted instanceof Refusal) return outcomeOf(admitted);
    return isEphemeral(signed.event.kind) ? 'ephemeral' : signed;
  }

  #decide(signed: Signed, references: References | undefined): Decision {
    const { event, channel: noted } = signed;
    const { view } = this.#access;
    const confidential = event.kind === Kind.report && signed.readers === 'moderators';
    const found = noted === undefined ? channelOf(event, view, references) : (view.channel(noted) ?? NO_SUCH_CHANNEL);
    const channel = confidential ? undefined : found;
    const admitted = this.#admit(signed, channel ?? 'community', references);
    if (channel instanceof Refusal) return admitted instanceof Refusal ? outcomeOf(admitted) : admitted;
    const objection = confidential ? undefined : this.#objectionTo(signed, channel, references);
    if (typeof objection === 'string' && objection !== 'unkept') return objection;
    if (admitted instanceof Refusal) return admitted === SKIPPED ? 'skipped' : outcomeOf(objection ?? admitted);
    if (objection) return admitted.deletion ? { ...admitted, unkept: true } : outcomeOf(objection);
    if (admitted.unkept) return admitted;
    // Where not everyone could read it, a report was for the moderators.
    if (event.kind === Kind.report && !channel && this.#transfer.source.readers(signed, undefined) !== 'anyone')
      return { ...admitted, audience: COMMUNITY_STAFF };
    references?.add(admitted);
    return admitted;
  }

  /** Why this transfer does not store an event here, whatever the admission rules say. */
  #objectionTo(
    signed: Signed,
    channel: Channel | undefined,
    references: References | undefined,
  ): ImportOutcome | 'unkept' | undefined {
    const { event } = signed;
    const lacksTarget = (event.kind === Kind.edit || event.kind === Kind.vote) && !references?.target(event);
    const awaited = lacksTarget ? targetOf(event) !== undefined : !channel && this.#awaitsTarget(event, references);
    if (awaited && !this.complete) return 'early';
    if (channel?.deleted) return 'deleted';
    const choice = this.#transfer.select(event, channel);
    if (choice !== 'wanted') return choice;
    // It was as private as a target that is not here.
    if (!channel && owesPrivacyToTarget(signed) && targetsOf(event).some((target) => !references?.has(target)))
      return 'unkept';
    return this.guard.check(signed, channel) ?? (lacksTarget && event.kind === Kind.edit ? 'skipped' : undefined);
  }

  /** Whether a target that has yet to come could put an event in a channel. A deletion must not wait for what it keeps out. */
  #awaitsTarget(event: NostrEvent, references: References | undefined): boolean {
    if (event.kind === Kind.deletion || (!references && event.kind !== Kind.reaction)) return false;
    return targetsOf(event).some((target) => !references?.has(target));
  }

  /** A source's word gives nobody access, so each channel is made closed to all. A direct one is closed to staff too. */
  async makeChannels(entries: readonly Signed[], turn?: Promise<unknown>): Promise<void> {
    const { view } = this.#access;
    const ids = [...new Set(entries.flatMap((entry) => channelNamed(entry) ?? []))];
    if (ids.every((id) => view.channel(id))) return;
    await turn;
    const made = await this.#access.change(OPERATOR, () => {
      const channels: Channel[] = [];
      for (const id of ids) {
        const channel = nextChannel(view, id, this.#detailsOf(id), channels.length);
        if (!(channel instanceof Refusal)) channels.push(channel);
      }
      return { channels, justification: 'named by imported events', idle: channels.length === 0, result: channels };
    });
    if (!(made instanceof Refusal)) this.created.push(...made.map(({ id }) => id));
  }

  #detailsOf(id: string): Partial<Channel> {
    const direct = this.#transfer.source.readers({}, id) === 'direct';
    return {
      ...SEALED,
      ...(direct && { type: 'dm', workspace: true }),
      source: this.#transfer.source.authority(id) ?? '',
    };
  }
}
