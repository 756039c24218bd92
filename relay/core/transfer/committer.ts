import { COMMUNITY_STAFF } from '../../../schema/audience.ts';
import { type Channel, SEALED } from '../../../schema/channel.ts';
import { type NostrEvent, nowSeconds } from '../../../schema/event.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { hasExpired, isEphemeral, isRelayOnly, Kind, targetOf } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { takesTargetsChannel, targetsOf } from '../../../schema/targets.ts';
import { type AcceptedEvent, isDataError, isStaleEpoch, type Outcome } from '../../../subsystems/store/index.ts';
import { checkChannelRepositories } from '../../features/git/channel-repositories.ts';
import { nextChannel } from '../../features/groups/lifecycle.ts';
import { asAccepted } from '../access/accepted-event.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import { aimedInside, channelIdOf, channelOf, NO_SUCH_CHANNEL } from '../admission/placement.ts';
import { needsReferences, References } from '../admission/references.ts';
import { checkEvent } from '../admission/rules.ts';
import { isUnstored } from '../commands/catalogue.ts';
import type { TransferContext } from './context.ts';
import { isWider, type Readers } from './readers.ts';
import { channelNamed, type Source } from './source.ts';
import { VisibilityGuard } from './visibility-guard.ts';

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

/** Whether an event may go in, once its channel is known. An `unkept` deletion takes effect and is not stored. */
export type Admission = (
  draft: AcceptedEvent,
  channel: Channel | undefined,
  references: References | undefined,
) => 'admitted' | 'unkept' | 'skipped' | 'deleted';

const MOST_ATTEMPTS = 20;

function isDraft(decision: AcceptedEvent | ImportOutcome): decision is AcceptedEvent {
  return typeof decision === 'object' && !(decision instanceof Refusal);
}

/** Whether its source kept it from the community's members, and only its targets can say where it belongs. */
function owesPrivacyToTarget({ event, channel, readers = 'anyone' }: Signed): boolean {
  return channel === undefined && isWider('community', readers) && takesTargetsChannel(event);
}

function fateOf(outcome: Outcome): ImportOutcome {
  if (outcome === 'unkept') return 'skipped';
  return typeof outcome === 'number' ? 'stored' : outcome;
}

/** Tells the operator of the channels that a committer made. */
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
  readonly #source: Source;
  readonly #admits: Admission;
  readonly gate: VisibilityGuard;
  /** Channels that events named and that were not here. Each was made with no members, and closed in every way. */
  readonly created: string[] = [];
  /** Once no more targets can come, no event is early. */
  complete = false;

  /** `gated` is what `--gated` named. */
  constructor(access: CommunityAccess, source: Source, gated: readonly string[], admits: Admission) {
    this.#source = source;
    this.gate = new VisibilityGuard(access.view, source, gated);
    this.#access = access;
    this.#admits = admits;
  }

  /** The fate of each entry. Until `turn`, which is the commit before it, it does only what cannot depend on that. */
  async commit(entries: readonly (Signed | Refusal)[], turn?: Promise<unknown>, attempt = 1): Promise<ImportOutcome[]> {
    const { view, store } = this.#access;
    if (view.community.state === 'deleted') {
      const remedy = `meridian community resume ${view.community.hosts[0]}`;
      throw new Failure(EXIT.failed, `The community is deleted. Bring it back with: ${remedy}`);
    }
    const screened = entries.map((entry) => (entry instanceof Refusal ? entry : (this.#screen(entry) ?? entry)));
    const signed = screened.filter((entry) => typeof entry === 'object' && 'json' in entry);
    await this.makeChannels(signed, turn);
    const referring = signed
      .filter((each) => needsReferences(each.event, view) || owesPrivacyToTarget(each))
      .map(({ event }) => event);
    if (referring.length > 0) await turn;
    const references = referring.length > 0 ? await References.read(this.#access, referring) : undefined;
    const decisions = screened.map((entry) =>
      typeof entry === 'object' && 'json' in entry ? this.#place(entry, references) : entry,
    );
    const drafts = decisions.filter(isDraft);
    let outcomes: Outcome[] = [];
    try {
      if (drafts.length > 0) ({ outcomes } = await store.commit(view.epoch, drafts, { imported: true, turn }));
      else await turn;
    } catch (error) {
      // A failure of the commit before is not this one's to recover from.
      await turn;
      return this.#recover(entries, attempt, error);
    }
    await store.eraser.follow(drafts);
    let next = 0;
    return decisions.map((decision) => (isDraft(decision) ? fateOf(outcomes[next++]) : decision));
  }

  /** Why an event is not stored, wherever it would go. */
  #screen({ event, json }: Signed): ImportOutcome | undefined {
    const { view } = this.#access;
    const now = nowSeconds();
    if (hasExpired(event, now)) return 'expired';
    if (isRelayOnly(event.kind) || isUnstored(event)) return 'skipped';
    const { maxMessageBytes } = view.limits;
    if (Buffer.byteLength(json) > maxMessageBytes)
      return new Refusal('invalid', `an event may be ${maxMessageBytes} bytes long`);
    return checkEvent(event, view, now) ?? (isEphemeral(event.kind) ? 'ephemeral' : undefined);
  }

  #place(signed: Signed, references: References | undefined): AcceptedEvent | ImportOutcome {
    const { event, json, channel: noted } = signed;
    const { view } = this.#access;
    // The announcement that is here is a duplicate, and no change.
    const changes = !references?.repositories?.has(event.id);
    if (changes && checkChannelRepositories(event, view, references?.repositories)) return 'skipped';
    const confidential = event.kind === Kind.report && signed.readers === 'moderators';
    if (confidential) return { ...asAccepted(event, json, view, undefined), audience: COMMUNITY_STAFF };
    const channel = noted === undefined ? channelOf(event, view, references) : (view.channel(noted) ?? NO_SUCH_CHANNEL);
    if (channel instanceof Refusal) {
      // A deletion that no one channel can keep still takes effect, as it does from a client.
      if (event.kind !== Kind.deletion || channelIdOf(event) !== undefined) return channel;
      return { ...asAccepted(event, json, view, undefined), unkept: true };
    }
    const stray = (event.kind === Kind.edit || event.kind === Kind.vote) && !references?.target(event);
    const awaited = stray ? targetOf(event) !== undefined : !channel && this.#awaitsTarget(event, references);
    if (awaited && !this.complete) return 'early';
    if (channel?.deleted) return 'deleted';
    const draft = asAccepted(event, json, view, channel);
    const verdict = this.#admits(draft, channel, references);
    if (verdict === 'unkept') return { ...draft, unkept: true };
    if (verdict !== 'admitted') return verdict;
    // It was as private as a target that is not here.
    if (!channel && owesPrivacyToTarget(signed) && targetsOf(event).some((target) => !references?.has(target)))
      return draft.deletion ? { ...draft, unkept: true } : 'skipped';
    const widening = this.gate.check(signed, channel);
    if (widening) return draft.deletion ? { ...draft, unkept: true } : widening;
    if (stray && event.kind === Kind.edit) return 'skipped';
    // Where not everyone could read it, a report was for the moderators.
    if (event.kind === Kind.report && !channel && this.#source.readers(signed, undefined) !== 'anyone')
      return { ...draft, audience: COMMUNITY_STAFF };
    // Clients trust that an edit is by its message's author, and the relay that it comes from may not have checked.
    const forged = event.kind === Kind.edit && channel && references && aimedInside(event, channel, view, references);
    if (forged) return forged;
    references?.add(draft);
    return draft;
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
    const direct = this.#source.readers({}, id) === 'direct';
    return { ...SEALED, ...(direct && { type: 'dm', workspace: true }), source: this.#source.authority(id) ?? '' };
  }

  async #recover(entries: readonly (Signed | Refusal)[], attempt: number, error: unknown): Promise<ImportOutcome[]> {
    if (isStaleEpoch(error)) {
      if (attempt === MOST_ATTEMPTS) throw new Failure(EXIT.tryLater, 'The community keeps changing. Try again.');
      await this.#access.confirm();
      return this.commit(entries, undefined, attempt + 1);
    }
    if (!isDataError(error)) throw error;
    if (entries.length === 1) return [new Refusal('error', `Postgres refused the event (${(error as Error).message})`)];
    const half = entries.length >> 1;
    return [...(await this.commit(entries.slice(0, half))), ...(await this.commit(entries.slice(half)))];
  }
}
