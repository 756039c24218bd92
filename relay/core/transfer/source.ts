import { scopeOf, Visibility, visibilityOf } from '../../../schema/audience.ts';
import type { Channel } from '../../../schema/channel.ts';
import { hasTag, type NostrEvent, tagValue, tagValues } from '../../../schema/event.ts';
import { COMMUNITY, definitionOf, rolesListed } from '../../../schema/grants.ts';
import { Kind } from '../../../schema/kinds.ts';
import type { AccessView } from '../access/view.ts';
import { channelIdOf } from '../admission/placement.ts';
import type { Signed } from './committer.ts';

/** Who may read an event, from the widest set to the narrowest. `moderators` is for a report outside any channel. */
export const READERS = ['anyone', 'community', 'channel', 'direct', 'moderators'] as const;

export type Readers = (typeof READERS)[number];

export const isWider = (one: Readers, other: Readers): boolean => READERS.indexOf(one) < READERS.indexOf(other);

const narrower = (one: Readers, other: Readers = one): Readers => (isWider(one, other) ? other : one);

/** The readers of a channel, or with none, of the community. */
export function readersIn(view: AccessView, channel: Channel | undefined): Readers {
  if (channel?.type === 'dm') return 'direct';
  if (channel?.private) return 'channel';
  return view.community.mode === 'members' ? 'community' : 'anyone';
}

/** A private kind says who its readers are by itself, wherever it is stored. */
export function readersOfAudience(view: AccessView, audience: number): Readers | undefined {
  if (audience < 0) return undefined;
  const channel = view.channelAt(scopeOf(audience));
  return !channel && visibilityOf(audience) === Visibility.staff ? 'moderators' : readersIn(view, channel);
}

interface ChannelEvidence {
  /** By its metadata or an export's word, and by its owner's commands, which count only without those. */
  stated?: Readers;
  commanded?: Readers;
  /** The keys that signed its state, and those that claim to have created it. */
  readonly signers: Set<string>;
  readonly creators: Set<string>;
  /** The newest of each kind of its state. */
  readonly state: Map<number, NostrEvent>;
  /** By granter, the keys that a kind 9000 made its staff. */
  readonly appointed: Map<string, Set<string>>;
}

const STATE_KINDS = new Set<number>([Kind.groupMetadata, Kind.groupAdmins, Kind.groupMembers]);
const STAFF_ROLES = new Set(['owner', 'admin', 'moderator']);

/** NIP-43's, which a relay with members signs. */
export const MEMBERSHIP_KINDS: ReadonlySet<number> = new Set([Kind.memberList, Kind.memberAdded, Kind.memberRemoved]);

/** NIP-43 has them protected. Most relays refuse such an event from others, so one without the tag is anyone's. */
export const isMembership = (event: NostrEvent): boolean => MEMBERSHIP_KINDS.has(event.kind) && hasTag(event, '-');

/** The channel that an event names, or that an export found it in. */
export function channelNamed({ event, channel }: Signed): string | undefined {
  const id = channel ?? channelIdOf(event);
  return typeof id === 'string' ? id : undefined;
}

function readersByTags(event: NostrEvent): Readers {
  if (event.kind === Kind.groupMetadata && tagValue(event, 't') === 'dm') return 'direct';
  return hasTag(event, 'private') || tagValue(event, 'visibility') === 'private' ? 'channel' : 'anyone';
}

const only = (keys: ReadonlySet<string>): string | undefined => (keys.size === 1 ? [...keys][0] : undefined);

function keepNewest<Key>(newest: Map<Key, NostrEvent>, key: Key, event: NostrEvent): void {
  if (event.created_at >= (newest.get(key)?.created_at ?? 0)) newest.set(key, event);
}

/**
 * What a dump or another relay says about who read and moderated its events. Where its statements about readers
 * differ, the narrowest holds. Where two keys claim to speak for a channel, neither does.
 */
export class SourceEvidence {
  readonly #self: string;
  readonly #channels = new Map<string, ChannelEvidence>();
  /** The community's member list, by its signer. */
  readonly #memberLists = new Map<string, NostrEvent>();
  /** It has members, and does not say that anyone else could read it. */
  #closed = false;

  /** `self` is this community's key. */
  constructor(self: string) {
    this.#self = self;
  }

  note(signed: Signed): void {
    const { event, readers } = signed;
    const { kind, pubkey } = event;
    if (isMembership(event)) this.#closed ||= readers === undefined && pubkey !== this.#self;
    if (kind === Kind.memberList) keepNewest(this.#memberLists, pubkey, event);
    const id = STATE_KINDS.has(kind) ? tagValue(event, 'd') : channelNamed(signed);
    if (id === undefined) return;
    const evidence = this.#of(id);
    if (readers) evidence.stated = narrower(readers, evidence.stated);
    if (STATE_KINDS.has(kind)) {
      evidence.signers.add(pubkey);
      keepNewest(evidence.state, kind, event);
    }
    if (kind === Kind.groupMetadata) evidence.stated = narrower(readersByTags(event), evidence.stated);
    if (kind === Kind.createGroup) evidence.creators.add(pubkey);
    if (kind === Kind.createGroup || kind === Kind.editGroup)
      evidence.commanded = narrower(readersByTags(event), evidence.commanded);
    if (kind === Kind.putUser) this.#noteStaff(evidence, event);
  }

  /** Who could read an event of this channel, or of none. */
  readers({ readers }: Pick<Signed, 'readers'>, id: string | undefined): Readers {
    const evidence = id === undefined ? undefined : this.#channels.get(id);
    return narrower(readers ?? (this.#closed ? 'community' : 'anyone'), evidence?.stated ?? evidence?.commanded);
  }

  /** Whether it has said who could read a channel. */
  describes(id: string): boolean {
    return this.#channels.get(id)?.stated !== undefined;
  }

  /** The ids of the channels that it has said were private or direct. */
  privateChannels(): string[] {
    return [...this.#channels.keys()].filter((id) => isWider('community', this.readers({}, id)));
  }

  /** The key that speaks for a channel: its relay's, or where that has signed nothing, its creator's. */
  authority(id: string): string | undefined {
    const { signers, creators } = this.#of(id);
    return only(signers.size > 0 ? signers : creators);
  }

  members(id: string): ReadonlySet<string> {
    const list = this.authority(id) && this.#of(id).state.get(Kind.groupMembers);
    return new Set(list ? tagValues(list, 'p') : []);
  }

  moderates(key: string, id: string): boolean {
    const authority = this.authority(id);
    if (!authority) return false;
    const { state, appointed } = this.#of(id);
    const admins = state.get(Kind.groupAdmins);
    if (key === authority || (admins ? tagValues(admins, 'p').includes(key) : appointed.get(authority)?.has(key)))
      return true;
    const role = rolesListed(this.#memberLists.get(authority)?.tags ?? []).get(key) ?? '';
    return (
      this.readers({}, id) !== 'direct' && definitionOf(COMMUNITY, role)?.capabilities.includes('moderate') === true
    );
  }

  #noteStaff({ appointed }: ChannelEvidence, { pubkey, tags }: NostrEvent): void {
    for (const [name, key, ...roles] of tags) {
      if (name === 'p' && roles.some((role) => STAFF_ROLES.has(role)))
        appointed.set(pubkey, (appointed.get(pubkey) ?? new Set<string>()).add(key));
    }
  }

  #of(id: string): ChannelEvidence {
    let evidence = this.#channels.get(id);
    if (!evidence) {
      evidence = { signers: new Set(), creators: new Set(), state: new Map(), appointed: new Map() };
      this.#channels.set(id, evidence);
    }
    return evidence;
  }
}
