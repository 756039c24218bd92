import { setImmediate as nextTick } from 'node:timers/promises';
import { CHANNEL_ROLES, type ChannelRole, COMMUNITY, type Grant, gives } from '../../../schema/grants.ts';
import { roleIn } from '../../core/access/can.ts';
import type { AccessView } from '../../core/access/view.ts';
import { attached } from '../../runtime/attached.ts';

/** The most keys in a signed list, so that signing and storing one takes a bounded time. */
export const MOST_LISTED_MEMBERS = 2000;

/** Other clients get their turn after this many keys of a listing. */
const KEYS_AT_ONCE = 10_000;

/** Some of a scope's members, by the rows that make them so. */
export interface MemberList {
  readonly grants: readonly Grant[];
  /** There are others who belong in it. */
  readonly partial: boolean;
}

/** What a scope's signed state lists. With too many members, `members` has only the staff. */
export interface MemberLists {
  readonly members: MemberList;
  readonly staff: MemberList;
}

/** Highest first. The community's staff have the same names. */
const STAFF_ROLES = (Object.keys(CHANNEL_ROLES) as ChannelRole[]).filter((role) =>
  gives({ scope: COMMUNITY, role }, 'moderate'),
);

function* members(view: AccessView, scope: number): Generator<Grant> {
  for (const key of view.subjectsOf(scope)) {
    const grant = roleIn(view, key, scope);
    if (grant) yield grant;
  }
}

function* staff(view: AccessView, scope: number): Generator<Grant> {
  for (const role of STAFF_ROLES) {
    for (const key of view.holdersOf(scope, role)) {
      const grant = roleIn(view, key, scope);
      if (grant?.role === role) yield grant;
    }
  }
}

function firstOf(all: Iterable<Grant>, most = MOST_LISTED_MEMBERS): MemberList {
  const grants: Grant[] = [];
  for (const grant of all) {
    if (grants.length === most) return { grants, partial: true };
    grants.push(grant);
  }
  return { grants, partial: false };
}

/** For each scope, the number of the view's `changes` below which it is sure to have too many members to list. */
const tooLargeUntil = attached((_: AccessView) => new Map<number, number>());

/** A large scope is counted only up to twice the bound, and not again until the surplus could have left. */
export function memberListsOf(view: AccessView, scope: number): MemberLists {
  if (view.changes >= (tooLargeUntil(view).get(scope) ?? 0)) {
    const everyone = firstOf(members(view, scope), 2 * MOST_LISTED_MEMBERS);
    const surplus = everyone.grants.length - MOST_LISTED_MEMBERS;
    if (surplus <= 0)
      return { members: everyone, staff: firstOf(everyone.grants.filter((grant) => gives(grant, 'moderate'))) };
    tooLargeUntil(view).set(scope, view.changes + surplus);
  }
  const highest = firstOf(staff(view, scope));
  return { members: { grants: highest.grants, partial: true }, staff: highest };
}

/** The members with the lowest keys above `after`, in order. It keeps few at a time, so it never sorts them all. */
export async function membersAfter(view: AccessView, scope: number, after: string, count: number): Promise<Grant[]> {
  const lowest = (grants: Grant[]): Grant[] => grants.sort((a, b) => (a.subject < b.subject ? -1 : 1)).slice(0, count);
  let kept: Grant[] = [];
  let bound: string | undefined;
  let seen = 0;
  // A copy, since a key that leaves and returns during a pause would come twice.
  for (const key of [...view.subjectsOf(scope)]) {
    if (++seen % KEYS_AT_ONCE === 0) await nextTick();
    const grant = key > after && (bound === undefined || key < bound) && roleIn(view, key, scope);
    if (!grant || kept.push(grant) < 2 * count) continue;
    kept = lowest(kept);
    bound = kept[count - 1].subject;
  }
  return lowest(kept);
}
