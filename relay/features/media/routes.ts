import { BLOBS_OFF } from '../../../schema/blobs.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { App, RouteServices } from '../../core/http/slots.ts';
import { errorResponse, refusalResponse } from '../../core/transport/responses.ts';
import { download, shortLink } from './download.ts';
import { mirror } from './mirror.ts';
import { list, remove, report } from './own-blobs.ts';
import { BlossomRefusal, BlossomRequest } from './request.ts';
import { upload, wouldAccept } from './upload.ts';

type Handler = (caller: BlossomRequest, name: string) => Promise<Response | Refusal>;

const BLOB_NAME = /^([0-9a-f]{64})((?:\.[\w+-]{1,20}){0,2})$/;
/** At the root, only what starts like a hash is taken for one, so that other paths stay free. */
const BLOB_PATHS = ['/:name{[0-9a-fA-F]{32}[^\\x2f]*}', '/media/:name'];
const UPLOAD_PATHS = { '/upload': 'upload', '/media/upload': 'upload', '/media': 'media' } as const;
const BAD_NAME = new BlossomRefusal(400, 'a blob is named by 64 lowercase hex digits, with or without an extension');

/** Gives a refusal its status and BUD-01's `X-Reason`. */
function refuse(refusal: Refusal): Response {
  const status = refusal === BLOBS_OFF ? 501 : refusal instanceof BlossomRefusal ? refusal.status : undefined;
  const response = status ? errorResponse(status, refusal.message) : refusalResponse(refusal);
  response.headers.set('x-reason', refusal.message.replace(/[^ -~]/g, '?'));
  response.headers.set('cache-control', 'no-store');
  return response;
}

function named(
  handler: (caller: BlossomRequest, sha256: string, thumbnail: boolean) => Promise<Response | Refusal>,
): Handler {
  return async (caller, name) => {
    const [, sha256, extension] = BLOB_NAME.exec(name) ?? [];
    return sha256 ? handler(caller, sha256, extension.startsWith('.thumb.')) : BAD_NAME;
  };
}

/** Blossom. The router answers a HEAD with the handler for GET. */
export function addMediaRoutes(app: App, { pod }: RouteServices): void {
  const on = (method: string, paths: string[], handler: Handler) =>
    app.on(method, paths, async (c) => {
      const { blobs, outgoing, settings, errors } = pod;
      if (!blobs) return refuse(BLOBS_OFF);
      const caller = new BlossomRequest(c, { blobs, outgoing, secret: settings.secret as Buffer });
      // Checking a token costs a signature, so the address pays before the key is known.
      const answer = caller.spend('requests') ?? (await errors.guard(handler(caller, c.req.param('name') ?? '')));
      return answer instanceof Refusal ? refuse(answer) : answer;
    });
  const notGet = new BlossomRefusal(405, 'upload with PUT, or ask first with HEAD');
  for (const [path, verb] of Object.entries(UPLOAD_PATHS)) {
    on('PUT', [path], (caller) => upload(caller, verb));
    on('GET', [path], async (caller) => (caller.request.method === 'HEAD' ? wouldAccept(caller, verb) : notGet));
  }
  on('PUT', ['/mirror'], mirror);
  on('PUT', ['/report'], report);
  on('GET', ['/list/:name'], list);
  on('GET', ['/media/link/:name'], named(shortLink));
  on('GET', BLOB_PATHS, named(download));
  on('DELETE', BLOB_PATHS, named(remove));
}
