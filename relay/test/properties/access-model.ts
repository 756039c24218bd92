// Who may do what, worked out afresh for every question. It imports nothing from the product.

export type Mode = 'members' | 'curated' | 'open';
export type Verb = 'read' | 'write';

/** A channel's id, or this for the community at large. */
export const AT_LARGE = '';

export interface Row {
  key: string;
  place: string;
  role: string;
  since?: number;
  until?: number;
  owner?: string;
  kinds?: number[];
  /** It was given to an outsider, who is a guest while it lasts. */
  letsIn?: boolean;
  /** Its key gave it to itself. */
  taken?: boolean;
  /** It lasts only while this key keeps the role that it has in the community. */
  restsOn?: string;
}

interface Kept extends Row {
  since: number;
  order: number;
  /** Its owner was removed. */
  orphaned?: boolean;
}

export interface Room {
  private?: boolean;
  restricted?: boolean;
  hidden?: boolean;
  deleted?: boolean;
}

export interface Invite {
  role: 'member' | 'guest' | 'agent';
  places: string[];
  until?: number;
  uses: number;
  order: number;
}

export interface Post {
  id: string;
  author: string;
  kind: number;
  place: string;
}

const LADDER = ['guest', 'bot', 'member', 'moderator', 'admin', 'owner'];
export const height = (role?: string) => LADDER.indexOf(role === 'agent' || role === 'app' ? 'bot' : (role ?? ''));

export class Model {
  now = Date.now();
  mode: Mode;
  posts: Post[] = [];
  readonly rooms = new Map<string, Room>();
  /** When each key's ban or timeout ends. */
  readonly bans = new Map<string, number>();
  readonly timeouts = new Map<string, number>();
  #rows: Kept[] = [];
  #removals: { key: string; place: string; order: number }[] = [];
  #order = 0;

  constructor(mode: Mode) {
    this.mode = mode;
  }

  /** A copy that goes its own way. */
  fork(): Model {
    const copy = Object.assign(new Model(this.mode), structuredClone({ ...this }));
    [copy.#rows, copy.#removals, copy.#order] = structuredClone([this.#rows, this.#removals, this.#order]);
    return copy;
  }

  grant(row: Row, byInvite = false): void {
    const outsider = !byInvite && row.place !== AT_LARGE && this.mode === 'members' && !this.role(row.key);
    const { letsIn = outsider, since = this.now, taken = byInvite } = row;
    if (!byInvite && (letsIn || (row.place === AT_LARGE && row.role === 'guest'))) this.#returnAsGuest(row.key, [row]);
    const overridden = (each: Kept) =>
      each.key === row.key && each.place === row.place && each.since > since && (!taken || each.taken);
    this.#rows = [
      ...this.#rows.filter((each) => !overridden(each)),
      { ...row, since, taken, letsIn, order: ++this.#order },
    ];
  }

  /** The rows that have yet to start. */
  upcoming(key: string, place: string): Row[] {
    return this.#rows.filter((row) => row.key === key && row.place === place && row.since > this.now);
  }

  removedAfter({ order }: Invite, key: string, place: string): boolean {
    return this.#removals.some(
      (each) => each.key === key && [place, AT_LARGE].includes(each.place) && each.order > order,
    );
  }

  remove(key: string, place: string): void {
    this.#rows = this.#rows.filter((row) => row.key !== key || (place !== AT_LARGE && row.place !== place));
    for (const row of this.#rows) if (place === AT_LARGE && row.owner === key) row.orphaned = true;
    this.#removals.push({ key, place, order: ++this.#order });
  }

  invite(terms: Omit<Invite, 'order'>): Invite {
    return { ...terms, order: ++this.#order };
  }

  /** Whether the outcome of a claim follows from the rules alone: nothing newer than the invite competes with it. */
  mayTry(key: string, invite: Invite): boolean {
    return !this.#rows.some((row) => row.key === key && (row.order > invite.order || row.owner));
  }

  /** `bound` gives each row as the invite's creator can give it. Returns false, and changes nothing, if one cannot be. */
  claim(key: string, invite: Invite, bound = (row: Row): Row | undefined => row): boolean {
    const removed = (place: string) => this.removedAfter(invite, key, place);
    if (this.#under(this.bans, key) || !this.#lasts(invite) || invite.uses === 0 || removed(AT_LARGE)) return false;
    const prolongs = (place: string, role: string) => {
      const row = this.current(key, place);
      return row?.role === role && (row.until ?? Infinity) < (invite.until ?? Infinity);
    };
    const rows = invite.places
      .filter((place) => !this.rooms.get(place)?.deleted && !removed(place))
      .filter((place) => !this.roleIn(key, place) || prolongs(place, 'member'))
      .map((place) => ({ place, role: 'member' }));
    if (height(invite.role) > height(this.role(key)) || prolongs(AT_LARGE, invite.role))
      rows.push({ place: AT_LARGE, role: invite.role });
    const given = rows.flatMap((row) => bound({ key, until: invite.until, ...row }) ?? []);
    if (given.length === 0 || given.length < rows.length) return false;
    if (rows.some(({ role }) => role === 'guest')) this.#returnAsGuest(key, rows);
    for (const row of given) this.grant(row, true);
    invite.uses--;
    return true;
  }

  /** In the community. */
  role(key: string | undefined): string | undefined {
    return this.#fallen(key) ? undefined : this.current(key, AT_LARGE)?.role;
  }

  isMember(key: string | undefined): boolean {
    return height(this.current(key, AT_LARGE)?.role) >= height('member');
  }

  ownsAgent(key: string): boolean {
    return this.#rows.some((row) => row.owner === key && this.role(row.key) === 'agent');
  }

  roleIn(key: string | undefined, place: string): string | undefined {
    const out = !this.enters(key) || this.#fallen(key) || this.rooms.get(place)?.deleted;
    return out ? undefined : this.current(key, place)?.role;
  }

  enters(key: string | undefined): boolean {
    return !this.#under(this.bans, key) && (this.mode !== 'members' || !!this.role(key) || this.isGuest(key));
  }

  can(key: string | undefined, verb: Verb | 'find', place: string): boolean {
    if (!this.enters(key) || (verb === 'write' && this.#under(this.timeouts, key))) return false;
    if (place === AT_LARGE) {
      const byMode = this.mode === 'open' || (this.mode === 'curated' && verb !== 'write');
      return byMode || height(this.role(key)) > height('guest');
    }
    const room = this.rooms.get(place) as Room;
    if (room.deleted) return false;
    const role = this.roleIn(key, place);
    if (role) return verb !== 'write' || role !== 'guest';
    const shut = { read: room.private, write: room.restricted, find: room.hidden }[verb];
    return !shut && this.can(key, verb, AT_LARGE);
  }

  accepts({ author, kind, place }: Post): boolean {
    const kinds = this.role(author) === 'agent' ? this.current(author, AT_LARGE)?.kinds : undefined;
    if (kinds && kind !== 5 && !kinds.includes(kind)) return false;
    const upkeep = place === AT_LARGE && (kind === 0 || kind === 5) && this.isGuest(author);
    return upkeep ? this.enters(author) && !this.#under(this.timeouts, author) : this.can(author, 'write', place);
  }

  sees(key: string | undefined, { author, kind, place }: Post): boolean {
    if (this.can(key, 'read', place)) return true;
    if (place !== AT_LARGE || !this.enters(key)) return false;
    const together = [...this.rooms.keys()].some((id) => this.roleIn(key, id) && this.roleIn(author, id));
    return key === author || (kind === 0 && together);
  }

  /** An outsider who is let in as a guest has only the channels that it is given now. */
  #returnAsGuest(key: string, given: { place: string }[]): void {
    if (this.mode !== 'members' || this.role(key) || this.isGuest(key)) return;
    for (const id of this.rooms.keys())
      if (this.current(key, id) && !given.some(({ place }) => place === id)) this.remove(key, id);
  }

  #lasts({ until }: { until?: number }): boolean {
    return until === undefined || this.now < until;
  }

  /** A key's rows as they came into force. Each one displaces those that are not lower. */
  #pile(key: string | undefined, place: string): Kept[] {
    return this.#rows
      .filter((row) => row.key === key && row.place === place && row.since <= this.now)
      .sort((a, b) => a.since - b.since)
      .reduce<Kept[]>((pile, row) => [...pile.filter(({ role }) => height(role) < height(row.role)), row], []);
  }

  current(key: string | undefined, place: string): Kept | undefined {
    return this.#pile(key, place).findLast((row) => this.#lasts(row) && this.#stands(row));
  }

  #stands({ restsOn, order }: Kept): boolean {
    if (!restsOn) return true;
    const role = this.current(restsOn, AT_LARGE);
    return role !== undefined && role.order < order && height(role.role) >= height('moderator');
  }

  #letIn(key: string | undefined): boolean {
    return [...this.rooms].some(([id, { deleted }]) => !deleted && this.current(key, id)?.letsIn);
  }

  isGuest(key: string | undefined): boolean {
    const row = this.current(key, AT_LARGE);
    return row ? row.role === 'guest' : this.#letIn(key);
  }

  /** An agent without its owner, or past its end. */
  #fallen(key: string | undefined): boolean {
    const row = this.current(key, AT_LARGE);
    if (!row) return this.#pile(key, AT_LARGE).at(-1)?.role === 'agent' && !this.#letIn(key);
    return row.role === 'agent' && (row.orphaned === true || !this.isMember(row.owner));
  }

  isSilenced(key: string): boolean {
    return this.#under(this.bans, key) || this.#under(this.timeouts, key);
  }

  #under(ends: Map<string, number>, key: string | undefined): boolean {
    return [key, this.current(key, AT_LARGE)?.owner].some((each) => this.now < (ends.get(each ?? '') ?? 0));
  }
}
