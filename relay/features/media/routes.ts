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
    /**
     * Stores the body as a blob, with a token for `upload`. The status is 201 if the blob is new to this key. At
     * `/media`, which also takes a token for `media`, an image [loses its metadata](media.md#metadata).
     * @route PUT /upload /media/upload /media
     * @who A key with a grant
     * @auth blossom
     * @body bytes
     * @answer relay/features/media/keep.ts#keep
     * @status 200 201
     */
    on('PUT', [path], (caller) => upload(caller, verb));
    /**
     * Says whether an upload of `X-Content-Length` bytes would be accepted, and stores nothing.
     * @route HEAD /upload /media/upload /media
     * @who A key with a grant
     * @auth blossom
     */
    on('GET', [path], async (caller) => (caller.request.method === 'HEAD' ? wouldAccept(caller, verb) : notGet));
  }
  /**
   * Stores what is at a public URL, within three redirects, with a token for `upload`.
   * @route PUT /mirror
   * @who A key with a grant
   * @auth blossom
   * @body relay/features/media/mirror.ts#Source
   * @answer relay/features/media/keep.ts#keep
   * @status 200 201
   */
  on('PUT', ['/mirror'], mirror);
  /**
   * Takes a kind 1984 with `x` tags for the moderators. Its signature stands in for a token.
   * @route PUT /report
   * @who Whoever may report
   * @body schema/event.ts#NostrEvent
   * @answer report
   */
  on('PUT', ['/report'], report);
  /**
   * Lists the uploads of the key in the path, with a token for `list`.
   * @route GET /list/{name}
   * @who That key
   * @auth blossom
   * @query relay/features/media/own-blobs.ts#pageSchema
   * @answer list
   */
  on('GET', ['/list/:name'], list);
  /**
   * Trades a token for `get` for links to a blob that need no token for ten minutes.
   * @route GET /media/link/{name}
   * @who Whoever may fetch the blob
   * @auth blossom
   * @answer shortLink
   */
  on('GET', ['/media/link/:name'], named(shortLink));
  /**
   * Gives a blob, with ranges and an ETag. Its name is its SHA-256 with any extension, and `HASH.thumb.webp` is an
   * image's thumbnail. A token is for `get`.
   * @route GET /{name} /media/{name}
   * @who [Whoever may fetch it](media.md)
   * @auth blossom optional
   * @query k The secret in the URL that an upload was given.
   * @query pass The pass of a short link.
   * @answer bytes
   * @status 200 206
   */
  on('GET', BLOB_PATHS, named(download));
  /**
   * Removes the key's own copy of a blob, with a token for `delete`.
   * @route DELETE /{name} /media/{name}
   * @who The key that uploaded it, even after it has left
   * @auth blossom
   * @status 204
   */
  on('DELETE', BLOB_PATHS, named(remove));
}
