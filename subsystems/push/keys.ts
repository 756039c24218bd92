import { createECDH, hkdfSync } from 'node:crypto';

export type PushKeys = Readonly<ReturnType<typeof derivePushKeys>>;

function derive(from: Uint8Array, curve: string): [secret: Buffer, point: Buffer] {
  const secret = Buffer.from(hkdfSync('sha256', from, '', `meridian push ${curve}`, 32));
  const pair = createECDH(curve);
  pair.setPrivateKey(secret);
  return [secret, pair.getPublicKey()];
}

/** From the community's own secret key, so that every pod has the same ones and nothing more is stored. */
export function derivePushKeys(communityKey: Uint8Array) {
  const [secret, point] = derive(communityKey, 'secp256k1');
  const [privateKey, publicKey] = derive(communityKey, 'prime256v1').map((key) => key.toString('base64url'));
  const pubkey = point.toString('hex', 1, 33);
  return {
    /** Leases are encrypted to this key, and name it by `id` in their `exec` tag. */
    secret,
    pubkey,
    id: pubkey.slice(0, 16),
    vapid: { publicKey, privateKey },
  };
}
