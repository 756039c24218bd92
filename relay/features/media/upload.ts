import { isHex } from '../../../schema/event.ts';
import { LARGEST_IMAGE } from '../../../schema/media.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { declaredType, isRaster, Spool, type SpoolFault, strip } from '../../../subsystems/media/index.ts';
import { canUpload } from '../../core/access/can.ts';
import { CORS_HEADERS } from '../../core/transport/responses.ts';
import { checkRoom, keep } from './keep.ts';
import { BlossomRefusal, type BlossomRequest } from './request.ts';

/** `upload` keeps the bytes, and `media` strips an image's metadata. */
type UploadVerb = 'upload' | 'media';

/** Bytes on their way in, from the client or from another server. */
export interface Source {
  readonly body: AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
  readonly type: string | undefined;
  /** What it was said to be, if anything was said. */
  readonly size: number | undefined;
  readonly sha256?: string;
  /** The answer to a body that stops early. */
  readonly broken: Refusal;
  readonly verb?: UploadVerb;
}

const CUT_OFF = new BlossomRefusal(400, 'the upload stopped before its end');
const NO_DISK = new Refusal('error', "the relay's temporary folder could not be used; try again");
const KEEP_IT = 'PUT /upload stores it as it is';
const UNSUPPORTED = new BlossomRefusal(415, `metadata is stripped only from JPEG, PNG, WebP, GIF and AVIF; ${KEEP_IT}`);
const DAMAGED = new BlossomRefusal(
  422,
  `the image is damaged, or is an AVIF that is animated or too large; ${KEEP_IT}`,
);
const LARGE_IMAGE = new BlossomRefusal(
  413,
  `metadata is stripped from images of up to ${LARGEST_IMAGE} bytes that fit the relay's memory; ${KEEP_IT}`,
);

function tooLarge({ tenant }: BlossomRequest): Refusal {
  return new BlossomRefusal(413, `a blob may be ${tenant.view.limits.maxBlobBytes} bytes long`);
}

/** The key behind an upload token, if it may upload here. A HEAD stores nothing, so its token need name no blob. */
export async function uploader(caller: BlossomRequest, verb: UploadVerb = 'upload'): Promise<string | Refusal> {
  const key = await caller.signer(verb);
  if (key instanceof Refusal) return key;
  if (caller.hashes.length === 0 && caller.request.method !== 'HEAD')
    return new Refusal('auth-required', "the token needs an x tag with the blob's SHA-256");
  return (await caller.decide(() => canUpload(caller.tenant.view, key).refusal)) ?? key;
}

/** Whatever can be refused before the first byte. */
async function checkBeforeBody(
  caller: BlossomRequest,
  owner: string,
  { size = 0, sha256, type, verb }: Omit<Source, 'body' | 'broken'>,
): Promise<Refusal | undefined> {
  if (sha256 !== undefined && !isHex(sha256, 64)) return new BlossomRefusal(400, 'X-SHA-256 must be 64 hex digits');
  if (size > caller.tenant.view.limits.maxBlobBytes) return tooLarge(caller);
  if (verb === 'media') {
    const declared = declaredType(type);
    if (declared && !isRaster(declared)) return UNSUPPORTED;
    if (size > LARGEST_IMAGE) return LARGE_IMAGE;
  }
  const uncovered = sha256 === undefined || caller.hashes.length === 0 ? undefined : caller.checkCovers(sha256);
  const [only, other] = caller.hashes.filter((hash) => isHex(hash, 64));
  const room = uncovered ?? (await checkRoom(caller, owner, sha256 ?? (other ? undefined : only), size));
  return room instanceof Refusal ? room : undefined;
}

function checkBytes(
  caller: BlossomRequest,
  { size, sha256 }: Spool,
  source: Source,
  fault: SpoolFault | undefined,
): Refusal | undefined {
  if (fault === 'too-large') return tooLarge(caller);
  if (fault || size !== (source.size ?? size)) return source.broken;
  if (sha256 !== (source.sha256 ?? sha256))
    return new BlossomRefusal(409, `the bytes hash to ${sha256}, not to X-SHA-256`);
  return (
    caller.checkCovers(sha256) &&
    new BlossomRefusal(409, `the bytes hash to ${sha256}, which no x tag of the token names`)
  );
}

async function withSpool(
  { tenant, holder }: BlossomRequest,
  work: (spool: Spool) => Promise<Response | Refusal>,
): Promise<Response | Refusal> {
  const spool = await tenant.guard(Spool.open(holder));
  return spool instanceof Refusal ? NO_DISK : work(spool).finally(() => spool.close());
}

/** BUD-05. What was sent is never stored. */
async function storeStripped(caller: BlossomRequest, owner: string, sent: Spool): Promise<Response | Refusal> {
  const { view } = caller.tenant;
  // A blob that was taken down must not come back under another hash.
  const room = await checkRoom(caller, owner, sent.sha256, 0);
  if (room instanceof Refusal && room.prefix === 'blocked') return room;
  return withSpool(caller, async (stripped) => {
    const fault = await caller.tenant.guard(
      strip(sent, stripped, view.limits.maxImagePixels, (work) => caller.inTurn('images', work)),
    );
    if (fault instanceof Refusal) return fault.prefix === 'error' ? NO_DISK : fault;
    if (fault) return fault === 'unsupported' ? UNSUPPORTED : fault === 'too-large' ? LARGE_IMAGE : DAMAGED;
    if (stripped.size > view.limits.maxBlobBytes) return tooLarge(caller);
    return keep(caller, owner, stripped, { original: sent.sha256 });
  });
}

/** Reads a source to its end, checks it against the token, and keeps it. */
export async function receive(caller: BlossomRequest, owner: string, source: Source): Promise<Response | Refusal> {
  const { view } = caller.tenant;
  const most = view.limits.maxBlobBytes;
  // What does not say how long it is pays for the longest that it may be.
  const refusal = (await checkBeforeBody(caller, owner, source)) ?? caller.spend('media', source.size ?? most);
  if (refusal) return refusal;
  return withSpool(caller, async (spool) => {
    const fault = await caller.tenant.guard(spool.fill(source.body, most));
    if (fault instanceof Refusal) return NO_DISK;
    return (
      checkBytes(caller, spool, source, fault) ??
      (source.verb === 'media' ? storeStripped(caller, owner, spool) : keep(caller, owner, spool, source))
    );
  });
}

/** BUD-02 and BUD-05. */
export async function upload(caller: BlossomRequest, verb: UploadVerb): Promise<Response | Refusal> {
  const owner = await uploader(caller, verb);
  if (owner instanceof Refusal) return owner;
  const length = caller.header('content-length');
  return caller.inTurn('uploads', () =>
    receive(caller, owner, {
      body: caller.request.body?.values({ preventCancel: true }) ?? [],
      type: caller.header('content-type'),
      size: length === undefined ? undefined : Number(length),
      sha256: caller.declaredHash,
      broken: CUT_OFF,
      verb,
    }),
  );
}

/** BUD-06 and BUD-05. */
export async function wouldAccept(caller: BlossomRequest, verb: UploadVerb): Promise<Response | Refusal> {
  const owner = await uploader(caller, verb);
  if (owner instanceof Refusal) return owner;
  const length = caller.header('x-content-length');
  if (length === undefined) return new BlossomRefusal(411, 'X-Content-Length is needed');
  if (!/^\d+$/.test(length)) return new BlossomRefusal(400, 'X-Content-Length must be a whole number');
  const [sha256, type] = [caller.declaredHash, caller.header('x-content-type')];
  const refusal = await checkBeforeBody(caller, owner, { size: Number(length), sha256, type, verb });
  return refusal ?? new Response(null, { headers: CORS_HEADERS });
}
