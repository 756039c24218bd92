import type { Channel } from '../../../schema/channel.ts';
import type { Community } from '../../../schema/community.ts';
import { COMMUNITY, type Grant, gives, type Role } from '../../../schema/grants.ts';
import { effectiveLimits, type Limits } from '../../../schema/limits.ts';
import { type AccessDelta, GRANTS_AT_ONCE } from '../../../schema/workspace.ts';
import { RangeSet } from '../../runtime/address-ranges.ts';
import { BANS, GrantIndex, TIMEOUTS } from './grant-index.ts';
import { prune } from './pruning.ts';
import { type EffectiveGrant, type GrantContext, held, holdingOf, startedRows, validRows } from './rows.ts';
import type { Voucher } from './voucher.ts';

export type ParticipantClass = 'visitor' | 'guest' | 'member' | 'agent';

/** Where a key stands in the community as a whole. */
export interface CommunityStatus {
  readonly class: ParticipantClass;
  /** The community row that it holds. A guest may have only channel rows. */
  readonly role: Grant | undefined;
  /** The row that explains the class: what it holds, or what ended it. */
  readonly holding: EffectiveGrant | undefined;
  readonly ban: Grant | undefined;
  readonly timeout: Grant | undefined;
  /** An agent or a confined app past its end, or an agent without its owner. Its channel rows give nothing, in any mode. */
  readonly fallen?: boolean;
}

const CLASSES: Record<string, ParticipantClass> = { guest: 'guest', agent: 'agent', app: 'agent' };

const VISITOR: CommunityStatus = {
  class: 'visitor',
  role: undefined,
  holding: undefined,
  ban: undefined,
  timeout: undefined,
};

/**
 * A pod's picture of one community's settings, channels and grants, true for one epoch and moved on by deltas. It
 * forgets the rows that decide nothing, so it cannot tell a key that was removed from one that was never here. A view
 * from `withRows` forgets none.
 */
export class AccessView {
  readonly #deployment: Limits;
  readonly #index = new GrantIndex();
  #forgets: boolean;
  readonly #around: GrantContext;
  /** Rows that have yet to start or to end. */
  readonly #timed = new Set<Grant>();
  readonly #standings = new Map<string, CommunityStatus>();
  #channelsById = new Map<string, Channel>();
  #channels: Channel[] = [];
  readonly #gated = new Set<number>();
  readonly marks = { 'banned-event': new Map<string, string>(), 'blocked-address': new Map<string, string>() };
  readonly blockedAddresses = new RangeSet();
  /** Only a pod's view has any. */
  vouchers: readonly Voucher[] = [];
  community: Community;
  /** The deployment's, or the community's own where those are lower. */
  ceilings: Limits;
  limits: Limits;
  epoch = 0;
  /** The number that the last delta reached, and the time at which its grants are read. */
  seq = 0;
  time = 0;
  /** When the next grant starts or ends, and this view with it. */
  ends = Number.POSITIVE_INFINITY;
  /** How many rows the next load would read in vain, until those that the view holds are saved for it. */
  forgotten = 0;
  /** Rises by one for each key whose access a delta may have changed. */
  changes = 0;

  constructor(first: AccessDelta, ceilings: Limits, forgets = true) {
    this.#forgets = forgets;
    this.#deployment = ceilings;
    this.ceilings = ceilings;
    this.community = first.community;
    this.limits = ceilings;
    this.#around = { self: first.community.self, hasLapsed: (grant) => this.#hasLapsed(grant) };
    this.apply(first);
    this.forgotten += (first.candidates ?? 0) - first.grants.length;
  }

  /** The same view as the constructor's, with a `pause` between its parts, since a large one takes a second. */
  static async load(
    first: AccessDelta,
    ceilings: Limits,
    pause: () => Promise<void>,
    rowsAtOnce = GRANTS_AT_ONCE,
  ): Promise<AccessView> {
    const view = new AccessView({ ...first, grants: [] }, ceilings, false);
    const inParts = async (take: (part: Grant[]) => void): Promise<void> => {
      for (let at = 0; at < first.grants.length; at += rowsAtOnce) {
        if (at > 0) await pause();
        take(first.grants.slice(at, at + rowsAtOnce));
      }
    };
    // Whether a row decides anything is known only once all are there.
    await inParts((part) => view.apply(view.#deltaOf(part, first.began)));
    await inParts((part) => view.#prune(part));
    view.#forgets = true;
    view.forgotten -= first.grants.length;
    return view;
  }

  /** Returns the keys whose access may have changed, or `everyone`. */
  apply(delta: AccessDelta): ReadonlySet<string> | 'everyone' {
    const { mode, state, hosts } = this.community;
    const { community } = delta;
    let everyone = mode !== community.mode || state !== community.state || `${hosts}` !== `${community.hosts}`;
    const affected = new Set(delta.grants.map((grant) => grant.subject));
    const touched = [...delta.grants];
    for (const grant of delta.grants) {
      this.#index.add(grant);
      this.#timed.add(grant);
    }
    for (const { subject, seq } of delta.redacted ?? [])
      for (const row of this.rowsOf(subject)) if (row.seq === seq) Object.assign(row, { justification: '' });
    const due = delta.began >= this.ends;
    if (due) this.ends = Number.POSITIVE_INFINITY;
    for (const grant of due ? this.#timed : delta.grants) {
      const ahead = [grant.since, grant.until ?? 0].filter((time) => time > this.time);
      const still = ahead.filter((time) => time > delta.began);
      if (still.length < ahead.length) affected.add(grant.subject);
      if (still.length < ahead.length && grant.seq <= this.seq) touched.push(grant);
      if (still.length === 0) this.#timed.delete(grant);
      this.ends = Math.min(this.ends, ...still);
    }
    for (const channel of delta.channels) {
      const before = this.channelAt(channel.number);
      everyone ||=
        before !== undefined && (['private', 'hidden', 'deleted'] as const).some((f) => before[f] !== channel[f]);
      for (const key of channel.deleted ? this.subjectsOf(channel.number) : []) {
        affected.add(key);
        touched.push(...(this.#index.rows(key, channel.number) ?? []).slice(0, 1));
      }
      this.#channels[channel.number - 1] = channel;
      this.#channelsById.set(channel.id, channel);
      if (channel.private || channel.deleted) this.#gated.add(channel.number);
      else this.#gated.delete(channel.number);
    }
    for (const { type, key, detail } of delta.marks) {
      if (type === 'blocked-address' && this.marks[type].has(key) !== !!detail)
        this.blockedAddresses.count(key, detail ? 1 : -1);
      if (detail) this.marks[type].set(key, detail.reason);
      else this.marks[type].delete(key);
      everyone ||= type === 'blocked-address';
    }
    this.community = community;
    const own = community.settings.ceilings;
    this.ceilings = own ? effectiveLimits({ ...this.#deployment, ...own }, this.#deployment) : this.#deployment;
    this.limits = effectiveLimits(community.settings.limits ?? {}, this.ceilings);
    this.epoch = delta.epoch;
    this.seq = delta.seq;
    this.time = delta.began;
    for (const key of [...affected]) for (const agent of this.#index.dependentsOf(key)) affected.add(agent);
    if (this.#forgets) this.#prune(touched);
    for (const key of affected) this.#standings.delete(key);
    this.changes += everyone ? this.size + affected.size : affected.size;
    return everyone ? 'everyone' : affected;
  }

  /** Deleted ones too, in the order of their numbers. */
  get channels(): readonly Channel[] {
    return this.#channels;
  }

  /** Whether any channel is private, or was deleted and may have been. */
  get hasGatedChannels(): boolean {
    return this.#gated.size > 0;
  }

  channel(id: string): Channel | undefined {
    return this.#channelsById.get(id);
  }

  channelAt(scope: number): Channel | undefined {
    return scope > 0 ? this.#channels[scope - 1] : undefined;
  }

  get owner(): string | undefined {
    for (const key of this.holdersOf(COMMUNITY, 'owner')) if (this.standing(key).role?.role === 'owner') return key;
    return undefined;
  }

  /** The keys with a row in the scope, or with no scope, anywhere. */
  subjectsOf(scope?: number): ReadonlySet<string> {
    return scope === undefined ? new Set(this.#index.keys()) : this.#index.subjectsOf(scope);
  }

  /** Whether the key has a row here. */
  knows(key: string): boolean {
    return this.#index.has(key);
  }

  /** How many rows it holds. */
  get size(): number {
    return this.#index.size;
  }

  /** Every row that it holds, in no order of keys. */
  *rows(): Generator<Grant> {
    for (const key of this.#index.keys()) for (const rows of this.#index.tracksOf(key)?.values() ?? []) yield* rows;
  }

  /** The keys with a row of this role in the scope, whether or not it is in force. */
  holdersOf(scope: number, role: Role): ReadonlySet<string> {
    return this.#index.holdersOf(scope, role);
  }

  /** A key's rows in a scope that have yet to start, and that nothing has overridden. */
  upcoming(key: string, scope: number): Grant[] {
    const rows = this.#index.rows(key, scope) ?? [];
    return validRows(rows, this.removalOf(key, COMMUNITY), this.#around.self).filter(({ since }) => since > this.time);
  }

  /** A view of these rows alone, oldest first, beside this one's settings and channels. */
  withRows(grants: readonly Grant[], time = this.time): AccessView {
    const view = new AccessView(this.#deltaOf(grants, time), this.#deployment, false);
    view.#channels = this.#channels;
    view.#channelsById = this.#channelsById;
    return view;
  }

  /** How these keys stand in the community and in one scope: now, and then whenever a row starts or ends. */
  *forecast(keys: readonly string[], scope: number, planned: readonly Grant[] = []): Generator<AccessView> {
    const tracks = [...new Set([COMMUNITY, BANS, TIMEOUTS, scope])];
    const rows: Grant[] = [];
    const people = new Set(keys);
    for (const { sponsor } of planned) if (sponsor) people.add(sponsor);
    for (const key of people) {
      for (const track of tracks) {
        for (const row of this.#index.rows(key, track) ?? []) {
          rows.push(row);
          if (row.sponsor) people.add(row.sponsor);
        }
      }
    }
    // Each grant asks this several times, and mostly about keys whose rows have no dates. A huddle's rows also
    // rest on those of its parent, whose dates are not seen here.
    const inHuddle = this.channelAt(scope)?.huddleOf !== undefined;
    if (planned.length === 0 && !inHuddle && !rows.some((row) => this.#timed.has(row))) return yield this;
    const view = this.withRows([...rows, ...planned]);
    yield view;
    while (view.ends < Number.POSITIVE_INFINITY) {
      view.apply(this.#deltaOf([], view.ends));
      yield view;
    }
  }

  /** A key's rows, oldest first. */
  rowsOf(key: string): Grant[] {
    return [...(this.#index.tracksOf(key)?.values() ?? [])].flat().sort((a, b) => a.seq - b.seq);
  }

  /** The channels in which a key has a row. */
  scopesOf(key: string): number[] {
    return [...(this.#index.tracksOf(key)?.keys() ?? [])].filter((scope) => scope > 0);
  }

  /** A key's latest removal from a scope, or from the community. */
  removalOf(key: string, scope: number): Grant | undefined {
    const last = (of: number): Grant | undefined =>
      this.#index.rows(key, of)?.findLast((row) => row.role === 'removed');
    const [own, wide] = [last(scope), last(COMMUNITY)];
    return (own?.seq ?? 0) > (wide?.seq ?? 0) ? own : wide;
  }

  /** What a key's own rows give it in a channel, whatever its standing. */
  holdingIn(key: string, scope: number): EffectiveGrant | undefined {
    const rows = this.#index.rows(key, scope);
    return rows && holdingOf(rows, this.time, this.removalOf(key, COMMUNITY), this.#around);
  }

  /** The role that a key's rows give it in a scope, even if it is banned. */
  recordedRole(key: string, scope: number): Grant | undefined {
    return scope === COMMUNITY ? this.standing(key).role : held(this.holdingIn(key, scope));
  }

  standing(key: string | undefined): CommunityStatus {
    if (key === undefined || !this.knows(key)) return VISITOR;
    let standing = this.#standings.get(key);
    if (!standing) {
      standing = this.#ownStanding(key);
      if (standing.role?.sponsor) standing = this.#underSponsor(standing, standing.role, standing.role.sponsor);
      this.#standings.set(key, standing);
    }
    return standing;
  }

  #deltaOf(grants: readonly Grant[], began: number): AccessDelta {
    const { community, epoch, seq } = this;
    return { community, epoch, seq, timeline: 0, began, grants, channels: [], marks: [] };
  }

  #communityHolding(key: string): EffectiveGrant | undefined {
    return holdingOf(this.#index.rows(key, COMMUNITY), this.time, undefined, this.#around);
  }

  /** What was taken in a channel by a role in the community ends with that role, and no later one brings it back. */
  #hasLapsed({ scope, sponsor, seq }: Grant): boolean {
    if (scope === COMMUNITY || !sponsor) return false;
    const role = held(this.#communityHolding(sponsor));
    return !role || role.seq > seq || !gives(role, 'moderate');
  }

  #ownStanding(key: string): CommunityStatus {
    const rows = this.#index.tracksOf(key);
    const holding = this.#communityHolding(key);
    const role = held(holding);
    const [ban, timeout] = [BANS, TIMEOUTS].map((track) => held(holdingOf(rows?.get(track), this.time)));
    if (role) return { class: CLASSES[role.role] ?? 'member', role, holding, ban, timeout };
    const admitting = this.scopesOf(key)
      .filter((scope) => !this.channelAt(scope)?.deleted)
      .map((scope) => this.holdingIn(key, scope))
      .filter((each) => each?.grant.admits);
    const guest = admitting.find(held);
    if (guest) return { class: 'guest', role, holding: guest, ban, timeout };
    const [last] = startedRows(validRows(rows?.get(COMMUNITY) ?? [], undefined, this.#around.self), this.time);
    const fallen = last?.role === 'agent' || !!last?.access;
    return { class: 'visitor', role, holding: holding ?? admitting.at(-1), ban, timeout, fallen };
  }

  /** An agent shares its owner's bans, and falls with its owner for good. */
  #underSponsor(own: CommunityStatus, role: Grant, sponsor: string): CommunityStatus {
    const theirs = this.#ownStanding(sponsor);
    const restricted = { ...own, ban: own.ban ?? theirs.ban, timeout: own.timeout ?? theirs.timeout };
    const removal = this.removalOf(sponsor, COMMUNITY);
    const fallen = { ...restricted, class: 'visitor', role: undefined, fallen: true } as const;
    if (removal && removal.seq > role.seq) return { ...fallen, holding: { grant: removal, state: 'removed' } };
    return theirs.class === 'member' ? restricted : { ...fallen, holding: theirs.holding };
  }

  #prune(touched: readonly Grant[]): void {
    const isDeleted = (scope: number): boolean => this.channelAt(scope)?.deleted === true;
    const pruning = { index: this.#index, time: this.time, self: this.#around.self, isDeleted };
    for (const row of prune(pruning, touched)) {
      this.#timed.delete(row);
      this.forgotten++;
    }
  }
}
