import { type NostrEvent, nowSeconds } from '../../../schema/event.ts';
import { isDeletion, isEphemeral } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { AcceptedEvent, Outcome } from '../../../subsystems/store/index.ts';
import { attached } from '../../runtime/attached.ts';
import { asAccepted } from '../access/accepted-event.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import type { AccessView } from '../access/view.ts';
import { channelOf } from './placement.ts';
import { type ArchiveReads, type Lookup, References, refersToOthers } from './references.ts';
import {
  type AdmissionSlots,
  ALL_SOURCES,
  type Arrival,
  actorOf,
  type Candidate,
  type CommandKind,
  type KindTraits,
  type Placement,
  type Rule,
  type Source,
  Stage,
  TRANSFERS,
} from './rule.ts';
import { RULES } from './rules.ts';

/** A refusal, or the message of an `OK true`. */
export type Answer = Refusal | string;

const ANSWERS: Record<Exclude<Outcome, number>, Answer> = {
  duplicate: 'duplicate: already have this event',
  unkept: 'info: carried out; the request itself is not kept',
  deleted: new Refusal('blocked', 'this event was deleted'),
  replaced: new Refusal('duplicate', 'a newer version of this event was published'),
};

export function answerOf(outcome: Outcome): Answer {
  return typeof outcome === 'number' ? '' : ANSWERS[outcome];
}

/** Stands for the refusal of a rule that `skips` the event's source. */
export const SKIPPED = new Refusal('blocked', 'the event is not wanted here');

type RulesBySource = Record<Source, readonly (Pick<Rule, 'check'> & { stage: Stage; skips: boolean })[]>;

function bySource(rules: readonly Rule[], kind?: number): RulesBySource {
  const listFor = (source: Source): RulesBySource[Source] =>
    rules
      .filter(({ sources, kinds }) => sources.includes(source) && (kinds?.some((each) => each === kind) ?? true))
      .map(({ check, stage = Stage.write, skips = [] }) => ({ check, stage, skips: skips.includes(source) }))
      .sort((a, b) => a.stage - b.stage);
  return Object.fromEntries(ALL_SOURCES.map((source) => [source, listFor(source)])) as RulesBySource;
}

/** The one list of rules. It is sorted by kind and source beforehand, so an event meets only those that cover it. */
export class Admission {
  readonly #forPosts = new Map<number, RulesBySource>();
  readonly #forOtherPosts: RulesBySource;
  readonly #forCommands = new Map<number, RulesBySource>();
  readonly commands = new Map<number, CommandKind>();
  readonly traits = new Map<number, KindTraits>();
  readonly #lookups: readonly Lookup<unknown>[];

  constructor(features: readonly AdmissionSlots[]) {
    const rules = [...RULES, ...features.flatMap((feature) => feature.rules ?? [])];
    const forPosts = rules.filter(({ only }) => only !== 'commands');
    this.#forOtherPosts = bySource(forPosts);
    for (const kind of forPosts.flatMap(({ kinds = [] }) => kinds)) this.#forPosts.set(kind, bySource(forPosts, kind));
    for (const command of features.flatMap(({ commands = [] }) => commands)) {
      const { kinds, also = [], except = [] } = command;
      const own = rules.filter((rule) => (rule.only === 'posts' ? also.includes(rule) : !except.includes(rule)));
      for (const kind of kinds) {
        this.commands.set(kind, command);
        this.#forCommands.set(kind, bySource(own, kind));
      }
    }
    for (const [kind, traits] of features.flatMap(({ kinds = {} }) => Object.entries(kinds)))
      this.traits.set(Number(kind), traits);
    this.#lookups = rules.flatMap(({ lookup }) => lookup ?? []);
  }

  /**
   * Decides an event in the view's epoch, by the rules up to the `last` stage. One that refers to others is decided
   * twice: without `references`, to refuse early what can be, and with them just before its commit.
   */
  admit(
    view: AccessView,
    arrival: Arrival,
    references?: References,
    last: Stage = Stage.write,
  ): AcceptedEvent | Refusal {
    const { event, json, source, keys, address } = arrival;
    const command = this.commandOf(event);
    const forCommand = command && !TRANSFERS.includes(source) ? this.#forCommands.get(event.kind) : undefined;
    const rules = (forCommand ?? this.#forPosts.get(event.kind) ?? this.#forOtherPosts)[source];
    const placement = arrival.placement ?? (forCommand ? 'community' : this.#place(event, view, references));
    const channel = typeof placement === 'string' || placement instanceof Refusal ? undefined : placement;
    const candidate: Candidate = {
      event,
      json,
      source,
      keys,
      address,
      view,
      now: nowSeconds(),
      actor: actorOf(arrival),
      traits: this.traits.get(event.kind),
      command,
      placement,
      channel,
      references,
    };
    for (const { stage, check, skips } of rules) {
      if (stage > last) break;
      const refusal = check(candidate);
      if (refusal) return deletionDespite(candidate, stage) ?? (skips ? SKIPPED : refusal);
    }
    return asAccepted(event, json, view, channel);
  }

  commandOf(event: NostrEvent): CommandKind | undefined {
    const command = this.commands.get(event.kind);
    return command?.when?.(event) === false ? undefined : command;
  }

  /** Whether deciding an event takes a read from Postgres. */
  needsReferences(event: NostrEvent, view: AccessView): boolean {
    if (isEphemeral(event.kind)) return false;
    for (const lookup of this.#lookups) if (lookup.isNeeded(event, view)) return true;
    return refersToOthers(event, view);
  }

  readReferences(access: CommunityAccess, events: readonly NostrEvent[], archive?: ArchiveReads): Promise<References> {
    return References.read(access, events, this.#lookups, archive);
  }

  #place(event: NostrEvent, view: AccessView, references: References | undefined): Placement {
    // An ephemeral event's targets are not read, so those of its batch must not move it into a channel either.
    const placed = channelOf(event, view, isEphemeral(event.kind) ? undefined : references) ?? 'community';
    const inChannel = placed !== 'community' && !(placed instanceof Refusal);
    return inChannel || references || !this.needsReferences(event, view) ? placed : 'unknown';
  }
}

/** An author may have left events here that they could not add to now. Their deletion takes effect, and is not kept. */
function deletionDespite(candidate: Candidate, stage: Stage): AcceptedEvent | undefined {
  const { event, json, view, channel, source, references } = candidate;
  if (stage === Stage.event || !isDeletion(event.kind)) return undefined;
  const accepted = { ...asAccepted(event, json, view, channel), unkept: true };
  if (!accepted.deletion) return undefined;
  if (TRANSFERS.includes(source)) return accepted;
  const { state, mode } = view.community;
  if (state !== 'active') return undefined;
  if (accepted.deletion.everything) return accepted;
  if (stage === Stage.sender) return undefined;
  // Only the second decision knows whether the author was ever here.
  return mode !== 'members' || (references?.wasGranted(event.pubkey) ?? true) ? accepted : undefined;
}

export const admissionOf = attached((features: readonly AdmissionSlots[]) => new Admission(features));
