// A hook's secret is never stored. It follows from the community's key and a nonce, so a signature can still be checked.
import { createHmac, hash, randomBytes, timingSafeEqual } from 'node:crypto';
import type { Community } from '../../../schema/community.ts';
import { derivedKeyOf } from '../../runtime/seal.ts';

const secretFor = (key: Buffer, community: Community, nonce: string): string =>
  derivedKeyOf(key, community, `hook ${nonce}`).toString('base64url');

/** `hook` is what is stored: the secret's digest, and after a dot its nonce. `key` is the deployment's secret. */
export function newHook(key: Buffer, community: Community): { secret: string; hook: string } {
  const nonce = randomBytes(16).toString('hex');
  const secret = secretFor(key, community, nonce);
  return { secret, hook: `${hash('sha256', secret)}.${nonce}` };
}

export const isSecretOf = (hook: string, secret: string): boolean => hook.split('.')[0] === hash('sha256', secret);

/** GitHub's `X-Hub-Signature-256`. A hook from before there were nonces has only a digest, and can check none. */
export function isSignedFor(key: Buffer, community: Community, hook: string, body: Buffer, header: string): boolean {
  const [, nonce] = hook.split('.');
  const given = /^sha256=([\da-f]{64})$/i.exec(header)?.[1];
  if (!nonce || !given) return false;
  const expected = createHmac('sha256', secretFor(key, community, nonce))
    .update(body)
    .digest();
  return timingSafeEqual(expected, Buffer.from(given, 'hex'));
}
