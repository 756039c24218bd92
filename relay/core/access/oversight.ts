import type { Channel } from '../../../schema/channel.ts';
import { type NostrEvent, tagValues } from '../../../schema/event.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { readAddress } from '../../../schema/kinds.ts';
import { can, isDirect, roleIn } from './can.ts';
import type { AccessView } from './view.ts';

/** Whether this is other people's direct channel, or their huddle's. Staff learn nothing of it, not even that it is there. */
export function isOthersDirect(view: AccessView, actor: string, channel: Channel | undefined): boolean {
  if (!channel || actor === OPERATOR) return false;
  const direct = isDirect(view, channel);
  return direct && !roleIn(view, actor, channel.number);
}

/** Whether a key may list everyone's grants in a scope. The community's staff may, also in a deleted channel. */
export function oversees(view: AccessView, actor: string, scope: number): boolean {
  const channel = view.channelAt(scope);
  if (isOthersDirect(view, actor, channel)) return false;
  return actor === OPERATOR || [undefined, channel].some((where) => !can(view, actor, 'moderate', where).refusal);
}

/** The keys that a report's own tags accuse. */
export function namedIn(report: Pick<NostrEvent, 'tags'>): string[] {
  return [...tagValues(report, 'p'), ...tagValues(report, 'a').flatMap((value) => readAddress(value)?.pubkey ?? [])];
}

/** Whether a key has moderated a scope, in its present role, since this time or earlier. */
export function moderatesSince(view: AccessView, key: string, scope: number, time: number): boolean {
  return [undefined, view.channelAt(scope)].some((where) => {
    const { refusal, grant } = can(view, key, 'moderate', where);
    return !refusal && grant !== undefined && grant.since <= time;
  });
}

/** An agent and its owner answer for each other. */
export function isAmong(view: AccessView, key: string, accused: readonly string[]): boolean {
  const principal = (of: string): string => view.standing(of).role?.sponsor ?? of;
  return accused.some((other) => principal(other) === principal(key));
}
