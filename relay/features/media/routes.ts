import type { Context } from 'hono';
import type { Refusal } from '../../../schema/reasons.ts';
import type { App, Environment } from '../../core/http/slots.ts';
import { download, shortLink } from './download.ts';
import { mirror } from './mirror.ts';
import { list, remove, report } from './own-blobs.ts';
import { BlossomRefusal, type BlossomRequest, serveBlossom } from './request.ts';
import { upload, wouldAccept } from './upload.ts';

type Handler = (caller: BlossomRequest, name: string) => Promise<Response | Refusal>;

const BLOB_NAME = /^([0-9a-f]{64})((?:\.[\w+-]{1,20}){0,2})$/;
/** At the root, only what starts like a hash is taken for one, so that other paths stay free. */
const BLOB_PATHS = ['/:name{[0-9a-fA-F]{32}[^\\x2f]*}', '/media/:name'];
const UPLOAD_PATHS = { '/upload': 'upload', '/media/upload': 'upload', '/media': 'media' } as const;
const BAD_NAME = new BlossomRefusal(400, 'a blob is named by 64 lowercase hex digits, with or without an extension');

function route(handler: Handler): (context: Context<Environment>) => Promise<Response> {
  return ({ req, var: binding }) =>
    serveBlossom(binding, req.raw, (caller) => handler(caller, req.param('name') ?? ''));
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
export function addMediaRoutes(app: App): void {
  const notGet = new BlossomRefusal(405, 'upload with PUT, or ask first with HEAD');
  for (const [path, verb] of Object.entries(UPLOAD_PATHS)) {
    app.put(
      path,
      route((caller) => upload(caller, verb)),
    );
    app.get(
      path,
      route(async (caller) => (caller.request.method === 'HEAD' ? wouldAccept(caller, verb) : notGet)),
    );
  }
  app.put('/mirror', route(mirror));
  app.put('/report', route(report));
  app.get('/list/:name', route(list));
  app.get('/media/link/:name', route(named(shortLink)));
  app.on('GET', BLOB_PATHS, route(named(download)));
  app.on('DELETE', BLOB_PATHS, route(named(remove)));
}
