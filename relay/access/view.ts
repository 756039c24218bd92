import type { Channel } from '../../schema/channel.ts';
import type { Community } from '../../schema/community.ts';
import { COMMUNITY, type Grant, gives, type Role } from '../../schema/grants.ts';
import { effectiveLimits, type Limits } from '../../schema/limits.ts';
import type { AccessDelta } from '../../schema/workspace.ts';
import { type Holding, held, holdingOf, type Surroundings, startedRows, validRows } from './rows.ts';

export type ParticipantClass = 'visitor' | 'guest' | 'member' | 'agent';

/** Where a key stands in the community as a whole. */
export interface Standing {
  readonly class: ParticipantClass;
  /** The community row that it holds. A guest may have only channel rows. */
  readonly role: Grant | undefined;
  /** The row that explains the class: what it holds, or what ended it. */
  readonly holding: Holding | undefined;
  readonly ban: Grant | undefined;
  readonly timeout: Grant | undefined;
  /** An agent past its end, or without its owner. Its channel rows give nothing, in any mode. */
  readonly fallen?: boolean;
}

/** Bans and timeouts run beside a key's role, so they are kept under scopes of their own. */
const BANS = -1;
const TIMEOUTS = -2;
const TRACKS: Record<string, number> = {
  banned: BANS,
  unbanned: BANS,
  'timed-out': TIMEOUTS,
  'timeout-ended': TIMEOUTS,
};

const CLASSES: Record<string, ParticipantClass> = { guest: 'guest', agent: 'agent', app: 'agent' };

const VISITOR: Standing = { class: 'visitor', role: undefined, holding: undefined, ban: undefined, timeout: undefined };

const NOBODY: ReadonlySet<string> = new Set();

function addTo<Key, Value>(sets: Map<Key, Set<Value>>, key: Key, value: Value): void {
  sets.set(key, (sets.get(key) ?? new Set<Value>()).add(value));
}

/** A pod's picture of one community's settings, channels and grants, true for one epoch and moved on by deltas. */
export class AccessView {
  readonly #deployment: Limits;
  /** By subject and then by scope, oldest first. */
  readonly #rows = new Map<string, Map<number, Grant[]>>();
  readonly #subjects = new Map<number, Set<string>>();
  /** By scope and role. */
  readonly #holders = new Map<string, Set<string>>();
  /** The keys with a row that rests on another key, by that key. */
  readonly #dependents = new Map<string, Set<string>>();
  readonly #around: Surroundings;
  /** Rows that have yet to start or to end. */
  readonly #timed = new Set<Grant>();
  readonly #standings = new Map<string, Standing>();
  #channelsById = new Map<string, Channel>();
  #channels: Channel[] = [];
  readonly marks = { 'banned-event': new Map<string, string>(), 'blocked-address': new Map<string, string>() };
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

  constructor(first: AccessDelta, ceilings: Limits) {
    this.#deployment = ceilings;
    this.ceilings = ceilings;
    this.community = first.community;
    this.limits = ceilings;
    this.#around = { self: first.community.self, hasLapsed: (grant) => this.#hasLapsed(grant) };
    this.apply(first);
  }

  /** Returns the keys whose access may have changed, or `everyone`. */
  apply(delta: AccessDelta): ReadonlySet<string> | 'everyone' {
    const { mode, state, hosts } = this.community;
    const { community } = delta;
    let everyone = mode !== community.mode || state !== community.state || `${hosts}` !== `${community.hosts}`;
    const affected = new Set(delta.grants.map((grant) => grant.subject));
    for (const grant of delta.grants) this.#add(grant);
    for (const { subject, seq } of delta.redacted ?? [])
      for (const row of this.rowsOf(subject)) if (row.seq === seq) Object.assign(row, { justification: '' });
    const due = delta.began >= this.ends;
    if (due) this.ends = Number.POSITIVE_INFINITY;
    for (const grant of due ? this.#timed : delta.grants) {
      const ahead = [grant.since, grant.until ?? 0].filter((time) => time > this.time);
      const still = ahead.filter((time) => time > delta.began);
      if (still.length < ahead.length) affected.add(grant.subject);
      if (still.length === 0) this.#timed.delete(grant);
      this.ends = Math.min(this.ends, ...still);
    }
    for (const channel of delta.channels) {
      const before = this.channelAt(channel.number);
      everyone ||=
        before !== undefined && (['private', 'hidden', 'deleted'] as const).some((f) => before[f] !== channel[f]);
      if (channel.deleted) for (const key of this.subjectsOf(channel.number)) affected.add(key);
      this.#channels[channel.number - 1] = channel;
      this.#channelsById.set(channel.id, channel);
    }
    for (const { type, key, detail } of delta.marks) {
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
    for (const key of [...affected]) for (const agent of this.#dependents.get(key) ?? []) affected.add(agent);
    for (const key of affected) this.#standings.delete(key);
    return everyone ? 'everyone' : affected;
  }

  /** Deleted ones too, in the order of their numbers. */
  get channels(): readonly Channel[] {
    return this.#channels;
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

  /** Every key that ever had a row in the scope, or with no scope, anywhere. */
  subjectsOf(scope?: number): ReadonlySet<string> {
    return scope === undefined ? new Set(this.#rows.keys()) : (this.#subjects.get(scope) ?? NOBODY);
  }

  /** The keys with a row of this role in the scope, whether or not it is in force. */
  holdersOf(scope: number, role: Role): ReadonlySet<string> {
    return this.#holders.get(`${scope} ${role}`) ?? NOBODY;
  }

  /** A key's rows in a scope that have yet to start, and that nothing has overridden. */
  upcoming(key: string, scope: number): Grant[] {
    const rows = this.#rows.get(key)?.get(scope) ?? [];
    return validRows(rows, this.removalOf(key, COMMUNITY), this.#around.self).filter(({ since }) => since > this.time);
  }

  /** A view of these rows alone, oldest first, beside this one's settings and channels. */
  withRows(grants: readonly Grant[], time = this.time): AccessView {
    const view = new AccessView(this.#deltaOf(grants, time), this.#deployment);
    view.#channels = this.#channels;
    view.#channelsById = this.#channelsById;
    return view;
  }

  /** How these keys stand in the community and in one scope: now, and then whenever a row starts or ends. */
  *forecast(keys: readonly string[], scope: number, planned: readonly Grant[] = []): Generator<AccessView> {
    const tracks = [...new Set([COMMUNITY, BANS, TIMEOUTS, scope])];
    const rowsOf = (key: string): Grant[] => tracks.flatMap((track) => this.#rows.get(key)?.get(track) ?? []);
    const sponsors = [...keys.flatMap(rowsOf), ...planned].flatMap(({ sponsor }) => sponsor ?? []);
    const view = this.withRows([...[...new Set([...keys, ...sponsors])].flatMap(rowsOf), ...planned]);
    yield view;
    while (view.ends < Number.POSITIVE_INFINITY) {
      view.apply(this.#deltaOf([], view.ends));
      yield view;
    }
  }

  /** Every row of a key, oldest first. */
  rowsOf(key: string): Grant[] {
    return [...(this.#rows.get(key)?.values() ?? [])].flat().sort((a, b) => a.seq - b.seq);
  }

  /** The channels in which a key ever had a row. */
  scopesOf(key: string): number[] {
    return [...(this.#rows.get(key)?.keys() ?? [])].filter((scope) => scope > 0);
  }

  /** A key's latest removal from a scope, or from the community. */
  removalOf(key: string, scope: number): Grant | undefined {
    const last = (of: number): Grant | undefined =>
      this.#rows
        .get(key)
        ?.get(of)
        ?.findLast((row) => row.role === 'removed');
    const [own, wide] = [last(scope), last(COMMUNITY)];
    return (own?.seq ?? 0) > (wide?.seq ?? 0) ? own : wide;
  }

  /** What a key's own rows give it in a channel, whatever its standing. */
  holdingIn(key: string, scope: number): Holding | undefined {
    const rows = this.#rows.get(key)?.get(scope);
    return rows && holdingOf(rows, this.time, this.removalOf(key, COMMUNITY), this.#around);
  }

  standing(key: string | undefined): Standing {
    if (key === undefined || !this.#rows.has(key)) return VISITOR;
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

  #communityHolding(key: string): Holding | undefined {
    return holdingOf(this.#rows.get(key)?.get(COMMUNITY), this.time, undefined, this.#around);
  }

  /** What was taken in a channel by a role in the community ends with that role, and no later one brings it back. */
  #hasLapsed({ scope, sponsor, seq }: Grant): boolean {
    if (scope === COMMUNITY || !sponsor) return false;
    const role = held(this.#communityHolding(sponsor));
    return !role || role.seq > seq || !gives(role, 'moderate');
  }

  #ownStanding(key: string): Standing {
    const rows = this.#rows.get(key);
    const holding = this.#communityHolding(key);
    const role = held(holding);
    const [ban, timeout] = [BANS, TIMEOUTS].map((track) => held(holdingOf(rows?.get(track), this.time)));
    if (role) {
      return {
        class: CLASSES[role.role] ?? 'member',
        role,
        holding,
        ban,
        timeout,
      };
    }
    const admitting = this.scopesOf(key)
      .filter((scope) => !this.channelAt(scope)?.deleted)
      .map((scope) => this.holdingIn(key, scope))
      .filter((each) => each?.grant.admits);
    const guest = admitting.find(held);
    if (guest) return { class: 'guest', role, holding: guest, ban, timeout };
    const [last] = startedRows(validRows(rows?.get(COMMUNITY) ?? [], undefined, this.#around.self), this.time);
    const fallen = last?.role === 'agent';
    return { class: 'visitor', role, holding: holding ?? admitting.at(-1), ban, timeout, fallen };
  }

  /** An agent shares its owner's bans, and falls with its owner for good. */
  #underSponsor(own: Standing, role: Grant, sponsor: string): Standing {
    const theirs = this.#ownStanding(sponsor);
    const restricted = { ...own, ban: own.ban ?? theirs.ban, timeout: own.timeout ?? theirs.timeout };
    const removal = this.removalOf(sponsor, COMMUNITY);
    const fallen = { ...restricted, class: 'visitor', role: undefined, fallen: true } as const;
    if (removal && removal.seq > role.seq) return { ...fallen, holding: { grant: removal, state: 'removed' } };
    return theirs.class === 'member' ? restricted : { ...fallen, holding: theirs.holding };
  }

  #add(grant: Grant): void {
    const scopes = this.#rows.get(grant.subject) ?? new Map<number, Grant[]>();
    const track = TRACKS[grant.role] ?? grant.scope;
    const rows = scopes.get(track);
    if (rows) rows.push(grant);
    else this.#rows.set(grant.subject, scopes.set(track, [grant]));
    addTo(this.#subjects, grant.scope, grant.subject);
    addTo(this.#holders, `${grant.scope} ${grant.role}`, grant.subject);
    if (grant.sponsor) addTo(this.#dependents, grant.sponsor, grant.subject);
    this.#timed.add(grant);
  }
}
