import { COMMUNITY, type Grant, type Role } from '../../../schema/grants.ts';

/** Bans and timeouts run beside a key's role, so they are kept in tracks of their own. A role's track is its scope. */
export const BANS = -1;
export const TIMEOUTS = -2;
const TRACKS: Record<string, number> = {
  banned: BANS,
  unbanned: BANS,
  'timed-out': TIMEOUTS,
  'timeout-ended': TIMEOUTS,
};

export const trackOf = ({ role, scope }: Grant): number => TRACKS[role] ?? scope;

const NOBODY: ReadonlySet<string> = new Set();

/** Each row comes with its own copy of every text, though most are those of the row before it. */
function shareTexts(row: Record<'subject' | 'granter' | 'role' | 'justification', string>, before: Grant): void {
  if (row.granter === row.subject) row.granter = row.subject;
  for (const field of ['granter', 'role', 'justification'] as const)
    if (row[field] === before[field]) row[field] = before[field];
}

/** Sets of keys by some name. An empty one takes no room. */
class KeySets<Name> {
  readonly #sets = new Map<Name, Set<string>>();

  of(name: Name): ReadonlySet<string> {
    return this.#sets.get(name) ?? NOBODY;
  }

  add(name: Name, key: string): void {
    this.#sets.set(name, (this.#sets.get(name) ?? new Set<string>()).add(key));
  }

  delete(name: Name, key: string): void {
    const keys = this.#sets.get(name);
    if (keys?.delete(key) && keys.size === 0) this.#sets.delete(name);
  }
}

/** Grants by key and track, oldest first, and the ways to find their keys. It knows nothing of what they mean. */
export class GrantIndex {
  /** Most keys of a large community have one row, and a `Map` around it would double its memory. */
  readonly #rows = new Map<string, Grant | Map<number, Grant[]>>();
  readonly #subjects = new KeySets<number>();
  readonly #holders = new KeySets<string>();
  readonly #dependents = new KeySets<string>();
  #last: Grant | undefined;
  size = 0;

  keys(): Iterable<string> {
    return this.#rows.keys();
  }

  has(key: string): boolean {
    return this.#rows.has(key);
  }

  /** As they are now. Ask again after a change. */
  tracksOf(key: string): ReadonlyMap<number, readonly Grant[]> | undefined {
    return this.#tracksOf(key);
  }

  rows(key: string, track: number): readonly Grant[] | undefined {
    const held = this.#rows.get(key);
    return held instanceof Map ? held.get(track) : held && trackOf(held) === track ? [held] : undefined;
  }

  subjectsOf(scope: number): ReadonlySet<string> {
    return this.#subjects.of(scope);
  }

  holdersOf(scope: number, role: Role): ReadonlySet<string> {
    return this.#holders.of(`${scope} ${role}`);
  }

  /** The keys with a row that rests on this one. */
  dependentsOf(key: string): ReadonlySet<string> {
    return this.#dependents.of(key);
  }

  add(grant: Grant): void {
    const { subject, scope, role, sponsor } = grant;
    const tracks = this.#tracksOf(subject);
    const rows = tracks?.get(trackOf(grant));
    if (rows) rows.push(grant);
    else tracks?.set(trackOf(grant), [grant]);
    this.#rows.set(subject, tracks ?? grant);
    shareTexts(grant, this.#last ?? grant);
    this.#last = grant;
    this.#subjects.add(scope, subject);
    this.#holders.add(`${scope} ${role}`, subject);
    if (sponsor) this.#dependents.add(sponsor, subject);
    this.size++;
  }

  /** Leaves only `kept` of a track's rows, and returns the others. */
  keep(key: string, track: number, kept: readonly Grant[]): Grant[] {
    const tracks = this.#tracksOf(key);
    const rows = tracks?.get(track);
    if (!tracks || !rows || rows.length === kept.length) return [];
    if (kept.length > 0) tracks.set(track, [...kept]);
    else tracks.delete(track);
    if (tracks.size === 0) this.#rows.delete(key);
    const scope = Math.max(track, COMMUNITY);
    const beside = scope === COMMUNITY ? [COMMUNITY, BANS, TIMEOUTS] : [scope];
    if (!beside.some((each) => tracks.has(each))) this.#subjects.delete(scope, key);
    const dropped = rows.filter((row) => !kept.includes(row));
    for (const { role, sponsor } of dropped) {
      if (!kept.some((row) => row.role === role)) this.#holders.delete(`${scope} ${role}`, key);
      if (sponsor && ![...tracks.values()].flat().some((row) => row.sponsor === sponsor))
        this.#dependents.delete(sponsor, key);
    }
    this.size -= dropped.length;
    return dropped;
  }

  #tracksOf(key: string): Map<number, Grant[]> | undefined {
    const held = this.#rows.get(key);
    return held instanceof Map ? held : held && new Map([[trackOf(held), [held]]]);
  }
}
