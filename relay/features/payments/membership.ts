import { COMMUNITY, type Grant, type NewGrant } from '../../../schema/grants.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Invoice, Price } from '../../../subsystems/payments/index.ts';
import { barrier } from '../../core/access/can.ts';
import { row } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';

declare module '../../../schema/community.ts' {
  interface CommunitySettings {
    /** What a membership costs, while one is on sale. */
    price?: Price;
  }
}

const PAID = 'paid ';

/** Only the relay writes the justification of a row that the community itself gave. */
export const isPaid = (view: AccessView, grant: Grant | undefined): boolean =>
  grant?.granter === view.community.self && grant.justification.startsWith(PAID);

function checkGains(view: AccessView, key: string): Refusal | undefined {
  const { class: participant, role } = view.standing(key);
  if (participant === 'agent') return new Refusal('restricted', 'that key belongs to a program');
  return participant === 'member' && role?.until === null
    ? new Refusal('restricted', 'your membership has no end, so there is nothing to pay')
    : undefined;
}

export function checkMayBuy(view: AccessView, key: string): Refusal | undefined {
  const { ban, timeout } = view.standing(key);
  const silenced = (ban || timeout) && barrier(view, key, 'write')?.refusal;
  return silenced || checkGains(view, key);
}

/**
 * The term starts where the key's membership ends, or now. A key that was banned after it got its invoice has the row
 * too, and the ban suspends that like any other.
 */
export function paidRows(view: AccessView, { pubkey: subject, sats, seconds, payment_hash }: Invoice): NewGrant[] {
  if (checkGains(view, subject)) return [];
  const { class: participant, role } = view.standing(subject);
  const current = participant === 'member' ? role : undefined;
  const bought = view.upcoming(subject, COMMUNITY).filter((grant) => isPaid(view, grant));
  const from = Math.max(Date.now(), ...[current, ...bought].map((grant) => grant?.until ?? 0));
  // A row that started now would take a higher role away.
  const since = current && current.role !== 'member' ? (current.until as number) : undefined;
  const justification = `${PAID}${sats} sats, payment hash ${payment_hash}`;
  return [row({ subject, justification }, 'member', { since, until: from + seconds * 1000 })];
}
