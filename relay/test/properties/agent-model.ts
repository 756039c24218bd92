// What a member's own agent may do, worked out afresh for every question. It imports nothing from the product.
import type { Verb } from './access-model.ts';

export const ROOMS = ['square', 'news', 'cellar'] as const;
export type Room = (typeof ROOMS)[number];
export type Access = { read: Room[]; write: Room[] } | null;
/** The agent's owner, the owner of every room, and an admin of the community. */
export type Actor = 'owner' | 'host' | 'admin';
type Role = 'guest' | 'bot' | 'member';

export class AgentModel {
  readonly flags = {
    square: { private: false, restricted: false },
    news: { private: false, restricted: true },
    cellar: { private: true, restricted: true },
  };
  readonly owner = new Map<Room, Role>();
  readonly roles = new Map<Room, Role>();
  /** What someone other than its owner last decided about it in a room. */
  readonly decided = new Map<Room, Role | 'removed'>();
  access: Access = null;
  setByAdmin = false;
  stoppedBy: Actor | undefined;

  ownerCan(verb: Verb, room: Room): boolean {
    return this.#byRole(this.owner.get(room), verb, room);
  }

  can(verb: Verb, room: Room): boolean {
    if (this.stoppedBy || !this.#names(this.access, verb, room) || !this.ownerCan(verb, room)) return false;
    const role = this.roles.get(room);
    return this.#byRole(role === 'guest' || this.owner.has(room) ? role : undefined, verb, room);
  }

  /** Whether the actor may give it this access. If so, it has it. */
  set(actor: Actor, access: Access): boolean {
    if (actor === 'host' || (actor === 'owner' && this.setByAdmin)) return false;
    const verbs = ['read', 'write'] as const;
    const gained = (room: Room) =>
      verbs.some((verb) => this.#names(access, verb, room) && !(this.access && this.#names(this.access, verb, room)));
    const roleFor = (room: Room) => (access?.write.includes(room) ? 'bot' : 'guest');
    const lacks = (room: Room) =>
      !this.roles.has(room) || (this.roles.get(room) === 'guest' && roleFor(room) === 'bot');
    const joined = access ? ROOMS.filter((room) => gained(room) && lacks(room)) : [];
    if (actor === 'owner' && access) {
      const beyond = ROOMS.some((room) => verbs.some((v) => this.#names(access, v, room) && !this.ownerCan(v, room)));
      if (beyond || joined.some((room) => this.decided.get(room) === 'removed')) return false;
    }
    for (const room of ROOMS.filter((each) => this.roles.has(each) && !this.#names(access, 'read', each))) {
      this.roles.delete(room);
      if (actor === 'admin') this.decided.set(room, 'removed');
    }
    for (const room of joined) {
      if (actor === 'admin') this.decided.set(room, roleFor(room));
      if (actor === 'admin' || (this.owner.has(room) && !this.decided.has(room))) this.roles.set(room, roleFor(room));
    }
    this.access = access;
    this.setByAdmin ||= actor === 'admin';
    return true;
  }

  /** The host gives it a role in a room, or removes it. */
  host(room: Room, role: Role | undefined): boolean {
    if (role && !(this.#names(this.access, 'read', room) && this.ownerCan('read', room))) return false;
    if (role) this.roles.set(room, role);
    else this.roles.delete(room);
    this.decided.set(room, role ?? 'removed');
    return true;
  }

  switch(actor: Actor, stop: boolean): boolean {
    if (actor === 'host' || (actor === 'owner' && this.stoppedBy === 'admin')) return false;
    this.stoppedBy = stop ? actor : undefined;
    return true;
  }

  #names(access: Access, verb: Verb, room: Room): boolean {
    return !access || access.write.includes(room) || (verb === 'read' && access.read.includes(room));
  }

  #byRole(role: Role | undefined, verb: Verb, room: Room): boolean {
    if (role) return verb === 'read' || role !== 'guest';
    return !this.flags[room][verb === 'read' ? 'private' : 'restricted'];
  }
}
