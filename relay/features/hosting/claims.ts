export const GOOGLE = 'https://accounts.google.com';

/** Some issuers write their booleans as strings. */
const isTrue = (claim: unknown): boolean => String(claim) === 'true';

/**
 * The address that an issuer's claims vouch for today, if any. Google sets `email_verified` on an account that was
 * opened with someone else's address, however long ago, so it answers only for Gmail and for a Workspace account,
 * which has `hd`. Microsoft Entra has no `email_verified`, and says `xms_edov` instead.
 */
export function verifiedEmail(issuer: string, claims: Readonly<Record<string, unknown>>): string | undefined {
  const { email, email_verified, hd, xms_edov } = claims;
  if (typeof email !== 'string' || !/^\P{C}{3,254}$/u.test(email)) return undefined;
  if (issuer === GOOGLE && !hd && !email.endsWith('@gmail.com')) return undefined;
  return isTrue(xms_edov ?? email_verified) ? email : undefined;
}
