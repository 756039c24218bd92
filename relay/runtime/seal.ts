import { createCipheriv, createDecipheriv, createHmac, randomBytes } from 'node:crypto';
import type { Community } from '../../schema/community.ts';
import { EXIT, Failure } from '../../schema/failure.ts';
import { secretsOf } from '../../schema/sealed.ts';

const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** AES-256-GCM under the deployment's secret. `purpose` is bound in, so a sealed value cannot be moved elsewhere. */
export function seal(secret: Buffer, plain: Uint8Array, purpose: string): Buffer {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv('aes-256-gcm', secretsOf(secret)[0], nonce).setAAD(Buffer.from(purpose));
  return Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
}

/** Nothing if the purpose is not the one that it was sealed for, or none of the secrets sealed it. */
export function tryUnseal(secret: Buffer, sealed: Uint8Array, purpose: string): Buffer | undefined {
  for (const key of secretsOf(secret)) {
    try {
      const decipher = createDecipheriv('aes-256-gcm', key, sealed.subarray(0, NONCE_BYTES), {
        authTagLength: TAG_BYTES,
      })
        .setAAD(Buffer.from(purpose))
        .setAuthTag(sealed.subarray(-TAG_BYTES));
      return Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
    } catch {
      // The next one may have.
    }
  }
  return undefined;
}

export function unseal(secret: Buffer, sealed: Uint8Array, purpose: string): Buffer {
  const plain = tryUnseal(secret, sealed, purpose);
  if (plain) return plain;
  throw new Failure(EXIT.config, 'MERIDIAN_SECRET is not the secret that sealed the keys in this database.');
}

type Keyed = Pick<Community, 'sealedKey' | 'self'>;

export function signingKeyOf(secret: Buffer, { sealedKey, self }: Keyed): Buffer {
  return unseal(secret, sealedKey, self);
}

/** A key for one purpose that follows from the community's own, and so goes along with a backup or a new secret. */
export function derivedKeyOf(secret: Buffer, community: Keyed, purpose: string): Buffer {
  return createHmac('sha256', signingKeyOf(secret, community)).update(purpose).digest();
}
