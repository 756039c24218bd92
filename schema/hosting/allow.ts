import { z } from 'zod';
import { Refusal } from '../reasons.ts';

/** Someone whom an issuer has vouched for. */
export interface VerifiedIdentity {
  /** A digest of the issuer and its `sub`, which outlasts a change of address. */
  readonly account: string;
  /** Only if the issuer has verified it. */
  readonly email?: string;
}

const RULE = 'an email address, a domain such as @example.com, or * is needed';

export const allowList = z
  .array(
    z
      .string()
      .trim()
      .toLowerCase()
      .max(254)
      .regex(/^(\*|[^\s@,]*@[^\s@,*]+)$/, RULE)
      .transform((rule) => rule.replace(/^\*@/, '@')),
  )
  .min(1, RULE)
  .max(10_000);

export function checkAllowed({ email }: VerifiedIdentity, rules: readonly string[]): Refusal | undefined {
  if (rules.includes('*')) return undefined;
  if (!email) return new Refusal('restricted', 'the issuer gave no verified email address for your account');
  // Only ASCII is folded, since the Kelvin sign's lowercase is a plain k.
  const address = email.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
  const listed = rules.includes(address) || rules.includes(address.slice(address.lastIndexOf('@')));
  return listed ? undefined : new Refusal('restricted', `the address ${email} is not on the allow-list`);
}

/** `.well-known/openid-configuration` is dropped, since that address is the one that providers offer to copy. */
export const issuerUrl = z
  .url({ protocol: /^https?$/, error: 'an https:// URL is needed' })
  .max(1000)
  .transform((url) => url.replace(/\/\.well-known\/openid-configuration$/, ''))
  .refine(
    (url) => /^(https:\/\/[^@?#]+|http:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(\/[^?#]*)?)$/.test(url),
    'an https:// URL without a query is needed',
  )
  .refine((url) => !url.includes('/.well-known/'), "the issuer's own URL is needed");
