// Who may give and take away what, by trying each of a few dates. It imports nothing from the product.
import { AT_LARGE, height, type Model, type Row } from './access-model.ts';

const [GUEST, MODERATOR, ADMIN, OWNER] = ['guest', 'moderator', 'admin', 'owner'].map(height);

export class Authority {
  model: Model;
  readonly #keys: string[];
  /** Every later time at which something may start or end. */
  readonly dates: number[];

  constructor(model: Model, keys: string[], dates: number[]) {
    this.model = model;
    this.#keys = keys;
    this.dates = dates;
  }

  at<T>(time: number, ask: () => T): T {
    const { model } = this;
    const { now } = model;
    model.now = time;
    const answer = ask();
    model.now = now;
    return answer;
  }

  /** The community's admins count as every channel's owners, and its moderators as its moderators. */
  power(key: string, place: string): number {
    if (!this.model.enters(key) || this.model.isSilenced(key)) return -1;
    const wide = this.#rank(key, AT_LARGE);
    if (place === AT_LARGE) return wide;
    return Math.max(wide >= ADMIN ? OWNER : wide, height(this.model.roleIn(key, place)));
  }

  /** A moderator admits people to a private channel only from inside. */
  mayAdmit(actor: string, place: string): boolean {
    const shut = this.#isPrivate(place) && this.#ownRank(actor, place) < GUEST && this.#rank(actor, AT_LARGE) < ADMIN;
    return this.power(actor, place) >= MODERATOR && !shut;
  }

  /** An admin opens a private channel from outside only with a reason. */
  mayEdit(actor: string, place: string, opens: boolean, reason: string): boolean {
    const intrudes = opens && this.#isPrivate(place) && this.#ownRank(actor, place) < GUEST;
    return this.power(actor, place) >= ADMIN && (!intrudes || reason !== '');
  }

  /** Whether the actor may give this role. If so, it is given. */
  give(actor: string, asked: Row, reason: string): boolean {
    const { model } = this;
    const { key, place, role, since = 0, until = Infinity } = asked;
    const power = this.power(actor, place);
    if (power < this.#needed(asked) || height(role) > power || !this.#outranks(actor, key, place)) return false;
    if ((place !== AT_LARGE && !this.mayAdmit(actor, place)) || until <= since) return false;
    const outsider = place !== AT_LARGE && model.mode === 'members' && !model.role(key);
    const letsIn = outsider && this.#rank(actor, AT_LARGE) >= ADMIN;
    if (outsider && !letsIn && !model.isGuest(key)) return false;
    const row = this.bound(actor, { ...asked, letsIn, taken: actor === key }, reason);
    const mayBeCut = until === Infinity && actor !== key && height(role) < MODERATOR;
    if (!row || (row.until !== asked.until && !mayBeCut)) return false;
    return this.#keepingAnOwner(place, () => this.model.grant(row));
  }

  /** The row as the actor can give it: no longer than the actor has such access, and not for keeps if it is taken. */
  bound(actor: string, row: Row, reason: string): Row | undefined {
    const { key, place, role, since = 0 } = row;
    const term = this.#firstWithout(() => this.#hasAccess(actor, row) || this.#rank(key, place) >= height(role));
    if (term <= since) return undefined;
    const end = Math.min(term, row.until ?? Infinity);
    const bounded = { ...row, until: end === Infinity ? undefined : end };
    if (place === AT_LARGE || this.#isOpen(row)) return bounded;
    const keeps = (rank: number) => this.#firstWithout(() => this.#ownRank(actor, place) >= rank) >= end;
    if (actor === key && this.#isPrivate(place) && !keeps(GUEST) && reason === '') return undefined;
    const theirs = actor === key || (this.model.role(key) && this.model.current(key, AT_LARGE)?.owner === actor);
    return theirs && !keeps(height(role)) ? { ...bounded, restsOn: actor } : bounded;
  }

  remove(actor: string, key: string, place: string): boolean {
    const owns = place === AT_LARGE && this.model.role(key) && this.model.current(key, place)?.owner === actor;
    const entitled = actor === key || owns || this.power(actor, place) >= (place === AT_LARGE ? ADMIN : MODERATOR);
    return (
      entitled && this.#outranks(actor, key, place) && this.#keepingAnOwner(place, () => this.model.remove(key, place))
    );
  }

  /** An end of 0 lifts it. */
  restrict(actor: string, key: string, list: 'bans' | 'timeouts', end: number): boolean {
    const entitled = actor !== key && this.power(actor, AT_LARGE) >= MODERATOR && this.#outranks(actor, key, AT_LARGE);
    return entitled && this.#keepingAnOwner(AT_LARGE, () => this.model[list].set(key, end));
  }

  #needed({ place, role }: Row): number {
    if (place === AT_LARGE) return height(role) >= ADMIN ? OWNER : ADMIN;
    return height(role) >= MODERATOR ? ADMIN : MODERATOR;
  }

  #hasAccess(actor: string, row: Row): boolean {
    const { place, role, letsIn } = row;
    const [wide, own] = [this.#rank(actor, AT_LARGE), this.#rank(actor, place)];
    if (letsIn && wide < GUEST) return false;
    if (height(role) >= MODERATOR) return Math.max(wide, own) >= this.#needed(row);
    if (own >= height(role) || this.#isOpen(row)) return true;
    return place !== AT_LARGE && wide >= (this.#isPrivate(place) && own < GUEST ? ADMIN : MODERATOR);
  }

  #outranks(actor: string, key: string, place: string): boolean {
    const power = this.power(actor, place);
    const ahead = this.model.upcoming(key, place).map(({ role }) => height(role));
    return actor === key || power === OWNER || power > Math.max(this.#rank(key, place), ...ahead);
  }

  /** Carries the act out, unless the place would then be without an owner sooner. */
  #keepingAnOwner(place: string, act: () => void): boolean {
    const before = this.model.fork();
    const present = (key: string) => place === AT_LARGE || before.enters(key) || this.#gains(before, key, place);
    const owns = (key: string) => present(key) && this.#rank(key, place) === OWNER && !this.model.isSilenced(key);
    const ownerless = () => this.#firstWithout(() => this.#keys.some(owns));
    const from = ownerless();
    act();
    if (ownerless() >= from) return true;
    this.model = before;
    return false;
  }

  #gains(before: Model, key: string, place: string): boolean {
    return (
      before.current(key, place)?.role !== 'owner' && before.upcoming(key, place).every(({ role }) => role !== 'owner')
    );
  }

  #firstWithout(holds: () => boolean): number {
    return [this.model.now, ...this.dates].find((time) => !this.at(time, holds)) ?? Infinity;
  }

  #rank(key: string, place: string): number {
    return height(place === AT_LARGE ? this.model.role(key) : this.model.current(key, place)?.role);
  }

  #ownRank(key: string, place: string): number {
    return this.model.current(key, place)?.restsOn ? -1 : this.#rank(key, place);
  }

  #isPrivate(place: string): boolean {
    return this.model.rooms.get(place)?.private === true;
  }

  #isOpen({ place, role }: Row): boolean {
    return place !== AT_LARGE && !this.#isPrivate(place) && height(role) < MODERATOR;
  }
}
