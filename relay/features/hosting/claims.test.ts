import { expect, test } from 'vitest';
import { verifiedEmail } from './claims.ts';

const GOOGLE = 'https://accounts.google.com';
const ENTRA = 'https://login.microsoftonline.com/00000000-0000-0000-0000-000000000000/v2.0';
const OTHER = 'https://id.example.com';
const email = 'ann@example.com';

test.each([
  [GOOGLE, { email, email_verified: true }, undefined],
  [GOOGLE, { email, email_verified: true, hd: 'example.com' }, email],
  [GOOGLE, { email, email_verified: false, hd: 'example.com' }, undefined],
  [GOOGLE, { email: 'ann@gmail.com', email_verified: true }, 'ann@gmail.com'],
  [ENTRA, { email, xms_edov: true }, email],
  [ENTRA, { email, xms_edov: false, email_verified: true }, undefined],
  [ENTRA, { email }, undefined],
  [OTHER, { email, email_verified: 'true' }, email],
  [OTHER, { email, email_verified: 'false' }, undefined],
  [OTHER, { email: 'ann\n@example.com', email_verified: true }, undefined],
])('%s with %j vouches for %s', (issuer, claims, expected) => {
  expect(verifiedEmail(issuer, claims)).toBe(expected);
});
