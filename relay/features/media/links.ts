import { createHmac, timingSafeEqual } from 'node:crypto';
import { nowSeconds } from '../../../schema/event.ts';
import type { Upload } from '../../../schema/media.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { secretsOf } from '../../../schema/sealed.ts';
import type { BlossomRequest } from './request.ts';

const PASS_SECONDS = 600;
const BAD_PASS = new Refusal('auth-required', 'this link has expired, or is not valid');

/** One for each of the deployment's secrets. */
function seals({ tenant, services }: BlossomRequest, sha256: string, key: string, expires: string): Buffer[] {
  const text = JSON.stringify(['media pass', tenant.name, sha256, key, expires]);
  return secretsOf(services.secret).map((secret) => createHmac('sha256', secret).update(text).digest());
}

/** A pass stands in for one key's token, for one blob and a short time. What that key may read is asked at each use. */
export function makePass(caller: BlossomRequest, sha256: string, key: string): { pass: string; expires: number } {
  const expires = Math.min(nowSeconds() + PASS_SECONDS, caller.tokenEnd);
  return { pass: [key, expires, seals(caller, sha256, key, String(expires))[0].toString('hex')].join('.'), expires };
}

/** The key that a pass stands in for. */
export function readPass(caller: BlossomRequest, sha256: string, pass: string): string | Refusal {
  const [, key, expires, mac] = /^([0-9a-f]{64})\.(\d{1,12})\.([0-9a-f]{64})$/.exec(pass) ?? [];
  const good =
    mac && seals(caller, sha256, key, expires).some((seal) => timingSafeEqual(Buffer.from(mac, 'hex'), seal));
  return good && Number(expires) > nowSeconds() ? key : BAD_PASS;
}

/** The URLs of a blob and of its thumbnail. */
export function urlsOf(
  { origin }: BlossomRequest,
  upload: Upload,
  query: Record<string, string>,
): { url: string; thumb?: string } {
  const search = String(new URLSearchParams(query));
  const at = (extension: string): string => `${origin.base}/${upload.sha256}.${extension}${search && `?${search}`}`;
  return { url: at(upload.extension), thumb: upload.thumbSize === null ? undefined : at('thumb.webp') };
}

/** BUD-02's descriptor, with BUD-08's tags. Only the upload's owner may be given it, since it holds the link. */
export function descriptorOf(caller: BlossomRequest, upload: Upload, original = upload.sha256) {
  const { sha256, size, type, uploaded, secret } = upload;
  const plain = upload.open && !caller.tenant.view.community.settings.lastingLinks;
  const { url, thumb } = urlsOf(caller, upload, plain ? {} : { k: secret });
  const dim = upload.dim ?? undefined;
  const tags = { url, m: type, x: sha256, ox: original, size: String(size), dim, thumb };
  return { url, sha256, size, type, uploaded, dim, thumb, nip94: Object.entries(tags).filter(([, value]) => value) };
}
