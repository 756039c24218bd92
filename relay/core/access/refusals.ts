import { invalid, Refusal } from '../../../schema/reasons.ts';

export { UNAVAILABLE } from '../../runtime/metrics/error-reporter.ts';

export const NOT_AUTHENTICATED = new Refusal('auth-required', 'not authenticated');
export const NOT_A_MEMBER = new Refusal('restricted', 'not a relay member');
export const NOT_IN_CHANNEL = new Refusal('restricted', 'not a channel member');
export const NOT_ACTIVE = new Refusal('blocked', 'this community is not active');
export const HISTORY_LOST = new Refusal('error', 'the database has lost recent commits; connect again');
export const STOPPING = new Refusal('error', 'the relay is stopping; connect again');
export const BANNED = new Refusal('blocked', 'you are banned from this community');
export const ARCHIVED = invalid('channel is archived');

/** Whether a change that this pod has not yet heard of could turn the refusal around. */
export function mayBeStale(refusal: Refusal): boolean {
  return refusal.prefix === 'restricted' || [NOT_AUTHENTICATED, BANNED, ARCHIVED].includes(refusal);
}
