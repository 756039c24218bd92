// What a feature can add to admission: rules, the traits of its kinds, and the kinds that are commands.
import type { Channel } from '../../../schema/channel.ts';
import type { NostrEvent } from '../../../schema/event.ts';
import type { Refusal } from '../../../schema/reasons.ts';
import type { AccessView } from '../access/view.ts';
import type { Lookup, References } from './references.ts';

/** A `workflow` posts on its owner's behalf. A `consumer` posts in the community's own name, as a run's history is. */
export const ALL_SOURCES = ['socket', 'http', 'workflow', 'consumer', 'import', 'sync'] as const;

export type Source = (typeof ALL_SOURCES)[number];

export const CLIENTS: readonly Source[] = ['socket', 'http'];
/** The sources whose events need their author's access. */
export const WRITERS: readonly Source[] = [...CLIENTS, 'workflow'];
/** The sources that copy events from elsewhere. A command among those is only history, and is not carried out. */
export const TRANSFERS: readonly Source[] = ['import', 'sync'];

/** Rules run stage by stage. A refused deletion is often carried out anyway, and the stage that refused it says whether. */
export const Stage = {
  /** Whether the event is acceptable at all. A refusal is final. */
  event: 0,
  /** Whether the sender may speak for it. A refusal is final, except for a request to vanish. */
  sender: 1,
  /** Whether its author may add it here. A command meets these rules when its turn comes, on a fresh view. */
  write: 2,
} as const;

export type Stage = (typeof Stage)[keyof typeof Stage];

/** Where an event goes, or why it can go nowhere. It is `unknown` until the events that it refers to have been read. */
export type Placement = Channel | 'community' | 'unknown' | Refusal;

/** An event as its source hands it in. */
export interface Arrival {
  readonly event: NostrEvent;
  readonly json: string;
  readonly source: Source;
  /** The keys that the sender has proved. A workflow has its owner's. */
  readonly keys: readonly string[];
  /** The client's IP address, or the URL of the relay that a sync reads. */
  readonly address?: string;
  /** Overrides the placement that the event's tags and targets give. */
  readonly placement?: Placement;
}

/** The key that answers for an event: its signer, or a workflow's owner. */
export const actorOf = ({ source, keys, event }: Arrival): string => (source === 'workflow' ? keys[0] : event.pubkey);

/** What a rule sees. The signature may not have been checked yet. */
export interface Candidate extends Arrival {
  readonly view: AccessView;
  /** In Unix seconds. */
  readonly now: number;
  readonly actor: string;
  readonly traits: KindTraits | undefined;
  readonly command: CommandKind | undefined;
  readonly placement: Placement;
  /** The placement, if that is a channel. A command has none. */
  readonly channel: Channel | undefined;
  /** There on the decision just before the commit, for a command and for an event that refers to others. */
  readonly references: References | undefined;
}

/** A reason to refuse an event. It may be asked about the same event again, so it must change nothing. See also `VerifiedRule`. */
export interface Rule {
  readonly sources: readonly Source[];
  /** By default, `Stage.write`. */
  readonly stage?: Stage;
  /** By default, every kind. */
  readonly kinds?: readonly number[];
  /** By default, both. A post is any event that is not carried out as a command. */
  readonly only?: 'posts' | 'commands';
  /** The transfers that count an event which it refuses as skipped, and not as bad. */
  readonly skips?: readonly Source[];
  /** What it needs from Postgres. It finds that in `references`. */
  readonly lookup?: Lookup<unknown>;
  check(candidate: Candidate): Refusal | undefined;
}

export interface KindTraits {
  /** A guest may publish it outside their channels. */
  readonly forGuests?: true;
  /** An agent may send it to its owner, whatever kinds its grant lists. */
  readonly forOwner?: true;
  /** It means something only to this relay, so sync neither sends nor takes it. */
  readonly local?: true;
}

/** Kinds that ask for a change, and so run one at a time instead of in a batch. */
export interface CommandKind {
  readonly kinds: readonly number[];
  /** Tells the command from other events of its kind. */
  readonly when?: (event: Pick<NostrEvent, 'tags'>) => boolean;
  /** It may also be stored as an event. An import skips the others, whose tags may say who talks to whom. */
  readonly kept?: true;
  /** Rules for posts that hold for this command too, and rules for commands that do not. */
  readonly also?: readonly Rule[];
  readonly except?: readonly Rule[];
}

export interface AdmissionSlots {
  readonly name: string;
  readonly kinds?: Readonly<Record<number, KindTraits>>;
  /** Within each stage they run after the core's. */
  readonly rules?: readonly Rule[];
  readonly commands?: readonly CommandKind[];
}
