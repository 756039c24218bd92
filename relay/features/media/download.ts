import parseRange from 'range-parser';
import type { ByteRange } from '../../../schema/blobs.ts';
import { thumbnailOf, type Upload } from '../../../schema/media.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { presentation, THUMBNAIL_TYPE } from '../../../subsystems/media/index.ts';
import { bodyOf, uncachedJson } from '../../core/http/body.ts';
import { CORS_HEADERS } from '../../core/transport/responses.ts';
import { uploadsOf } from './keep.ts';
import { makePass, readPass, urlsOf } from './links.ts';
import { BlossomRefusal, type BlossomRequest, NO_SUCH_BLOB } from './request.ts';

const REDIRECT_SECONDS = 300;
/** Bounds how long a shared cache may go on serving what was taken down. */
const PUBLIC_CACHE = 'public, max-age=3600, immutable';
/** A browser keeps the bytes, and asks each time whether it may still show them. */
const GATED_CACHE = 'private, no-cache';

const HIDDEN = new Refusal('restricted', 'no copy is for this reader');
const LOST = new Refusal('error', 'the object store does not have this blob');

/** Whatever a browser makes of the bytes, they get no script, no origin and no other type. */
const INERT = {
  'content-security-policy': "default-src 'none'; img-src 'self'; media-src 'self'; style-src 'unsafe-inline'; sandbox",
  'x-content-type-options': 'nosniff',
  'cross-origin-resource-policy': 'cross-origin',
};

async function identify(caller: BlossomRequest, sha256: string): Promise<Refusal | undefined> {
  const pass = caller.query.get('pass');
  if (pass === null)
    return (await caller.identify('get')) ?? (caller.hashes.length > 0 ? caller.checkCovers(sha256) : undefined);
  const key = readPass(caller, sha256, pass);
  if (key instanceof Refusal) return key;
  caller.actAs(key);
  return caller.spend('requests');
}

/** A copy that the caller may fetch. A key is told that a blob it may not fetch does not exist. */
async function findCopy(caller: BlossomRequest, sha256: string): Promise<Upload | Refusal> {
  const secret = caller.query.get('k')?.replace(/[^\w-]/g, '');
  const copies = await caller.lookUp(() => uploadsOf(caller.tenant).copies(sha256, caller.key, secret));
  let copy: Upload | undefined;
  const refusal = await caller.decide(() => {
    const { reader } = caller;
    const readable = copies.filter((each) => reader.seesUpload(each, each.secret === secret));
    copy = readable.find((each) => each.secret === secret || each.owner === caller.key) ?? readable[0];
    return copy ? undefined : (reader.check([]) ?? (copies.length > 0 ? HIDDEN : NO_SUCH_BLOB));
  });
  if (refusal === HIDDEN) return caller.key ? NO_SUCH_BLOB : caller.needsToken;
  if (refusal?.prefix === 'auth-required' && caller.token) return caller.needsToken;
  return refusal ?? (copy as Upload);
}

/** Nothing means the whole blob, which is also a fair answer to several ranges or a malformed header. */
function rangeOf(caller: BlossomRequest, size: number, etag: string): ByteRange | undefined | 'unsatisfiable' {
  const header = caller.header('range');
  if (!header?.startsWith('bytes=') || (caller.header('if-range') ?? etag) !== etag) return undefined;
  // A suffix longer than the blob means all of it, which the parser would call unsatisfiable.
  if (Number(/^bytes=-(\d+)$/.exec(header)?.[1]) > size) return undefined;
  const ranges = parseRange(size, header, { combine: true });
  if (ranges === -1) return 'unsatisfiable';
  return ranges !== -2 && ranges.length === 1 ? ranges[0] : undefined;
}

/** BUD-01's GET and HEAD, for a blob or its thumbnail. */
export async function download(
  caller: BlossomRequest,
  sha256: string,
  thumbnail: boolean,
): Promise<Response | Refusal> {
  const copy = (await identify(caller, sha256)) ?? (await findCopy(caller, sha256));
  if (copy instanceof Refusal) return copy;
  const [object, size, type] = thumbnail
    ? [thumbnailOf(copy.object), copy.thumbSize, THUMBNAIL_TYPE]
    : [copy.object, copy.size, copy.type];
  if (size === null) return new BlossomRefusal(404, 'this blob has no thumbnail');

  const etag = `"${sha256}${thumbnail ? '.thumb' : ''}"`;
  const shown = presentation(type);
  const cache = caller.tenant.anonymous.seesUpload(copy, false) ? PUBLIC_CACHE : GATED_CACHE;
  const answer = (status: number, more: Record<string, string>, body: ReadableStream | null = null): Response =>
    new Response(body, { status, headers: { ...CORS_HEADERS, ...INERT, 'cache-control': cache, etag, ...more } });
  if (caller.header('if-none-match')?.includes(etag)) return answer(304, {});

  const about = {
    'content-type': shown.contentType,
    'content-disposition': shown.contentDisposition,
    'accept-ranges': 'bytes',
  };
  if (caller.request.method === 'HEAD') return answer(200, { ...about, 'content-length': String(size) });
  const range = rangeOf(caller, size, etag);
  if (range === 'unsatisfiable') {
    const reason = `invalid: the blob is ${size} bytes long`;
    return answer(416, { 'content-range': `bytes */${size}`, 'cache-control': 'no-store', 'x-reason': reason });
  }
  const location = await caller.bucket.signedUrl(object, { ...shown, seconds: REDIRECT_SECONDS });
  if (location) return answer(307, { location, 'cache-control': 'no-store' });

  const length = range ? range.end - range.start + 1 : size;
  const stream = caller.spend('media', length) ?? (await caller.bucket.get(object, range)) ?? LOST;
  if (stream instanceof Refusal) return stream;
  const part = range && { 'content-range': `bytes ${range.start}-${range.end}/${size}` };
  return answer(range ? 206 : 200, { ...about, ...part, 'content-length': String(length) }, bodyOf(stream));
}

/** Trades a reader's token for a short-lived link, which an `<img>` or a `<video>` can use. */
export async function shortLink(caller: BlossomRequest, sha256: string): Promise<Response | Refusal> {
  // A pass must not buy its own successor.
  caller.query.delete('pass');
  const refusal = await identify(caller, sha256);
  const { key } = caller;
  if (refusal || !key) return refusal ?? caller.needsToken;
  const copy = await findCopy(caller, sha256);
  if (copy instanceof Refusal) return copy;
  const { pass, expires } = makePass(caller, sha256, key);
  const query: Record<string, string> = caller.query.get('k') === copy.secret ? { k: copy.secret, pass } : { pass };
  return uncachedJson({ ...urlsOf(caller, copy, query), expires });
}
