import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import { html } from 'hono/html';
import { npubOf } from '../../../schema/keys.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { advertiseForPush, type GitSession, PushBody, report, serviceHeader } from '../../../subsystems/git/index.ts';
import { NOT_AUTHENTICATED } from '../../core/access/refusals.ts';
import { readBody } from '../../core/http/body.ts';
import type { App, RouteContext } from '../../core/http/slots.ts';
import { CORS_HEADERS, refusalResponse } from '../../core/transport/responses.ts';
import type { ErrorReporter } from '../../runtime/metrics/error-reporter.ts';
import { changes, commits, files } from './browse.ts';
import { runPush } from './push.ts';
import { manifestOf, NO_REPOSITORY, type Repository, shownManifest } from './repository.ts';
import { GitRequest } from './request.ts';

type Handler = (caller: GitRequest, repository: Repository) => Promise<Response>;

/** Room to ask for 200,000 objects by name, as the checkout of a partial clone does. */
const MOST_FETCH_BYTES = 10 * 1024 * 1024;
const FETCH_REQUEST_MS = 60_000;
/** An update takes this many times its text, once it is read. */
const UPDATE_FACTOR = 3;
const HEADERS = { ...CORS_HEADERS, 'cache-control': 'no-store', 'x-content-type-options': 'nosniff' };

function answer(type: string, body: string | ReadableStream<Uint8Array>): Response {
  return new Response(body, { headers: { ...HEADERS, 'content-type': `application/x-git-${type}` } });
}

/** In plain text, which git prints. */
function refuse({ grasp, tenant }: GitRequest, cause: Refusal): Response {
  const hidden = cause === NOT_AUTHENTICATED && grasp && tenant.view.community.mode !== 'members';
  const refusal = hidden ? NO_REPOSITORY : cause;
  const { status, headers } = refusalResponse(refusal);
  for (const [name, value] of Object.entries(HEADERS)) headers.set(name, value);
  headers.set('content-type', 'text/plain; charset=utf-8');
  if (status === 401) headers.set('www-authenticate', 'Basic realm="Meridian", Nostr');
  return new Response(`${refusal.message}\n`, { status: refusal === NO_REPOSITORY ? 404 : status, headers });
}

const speaksVersion2 = ({ request }: GitRequest): boolean =>
  request.headers.get('git-protocol')?.split(':').includes('version=2') ?? false;

/** It gives up when the session's turn is taken back, so that a client which sends nothing cannot keep that. */
async function readFetch({ request, holder }: GitRequest, { signal }: GitSession): Promise<Buffer> {
  signal.throwIfAborted();
  const timer = new AbortController();
  const late = sleep(FETCH_REQUEST_MS, undefined, { signal: timer.signal });
  const stopped = once(signal, 'abort', { signal: timer.signal }).then(() => Promise.reject(signal.reason));
  const reading = readBody(request, MOST_FETCH_BYTES, holder);
  let body = await Promise.race([reading, late, stopped]).finally(() => timer.abort());
  if (body && request.headers.get('content-encoding') === 'gzip')
    body = await promisify(gunzip)(body, { maxOutputLength: MOST_FETCH_BYTES }).catch(() => undefined);
  holder.hold(body?.length ?? 0);
  if (body) return body;
  throw invalid(`a fetch request has ${MOST_FETCH_BYTES} bytes at most, and a minute to arrive`);
}

async function runUploadPack(caller: GitRequest, repository: Repository): Promise<ReadableStream> {
  const manifest = await shownManifest(caller.tenant, repository);
  const session = await caller.session();
  try {
    // Only now, so that those who wait for a turn hold no memory.
    const request = caller.request.method === 'POST' ? await readFetch(caller, session) : undefined;
    const bare = await session.open(manifest);
    return await bare.serve(request, speaksVersion2(caller), () => void caller.close(session));
  } catch (error) {
    await caller.close(session);
    throw error;
  }
}

const advertise: Handler = async (caller, repository) => {
  const service = new URL(caller.request.url).searchParams.get('service');
  if (service === 'git-receive-pack') {
    // Git asks for a password only when it is refused, and this is the cheap moment.
    if (caller.key === undefined && !caller.grasp) throw NOT_AUTHENTICATED;
    return answer('receive-pack-advertisement', advertiseForPush(await manifestOf(caller.tenant, repository.pointer)));
  }
  if (service !== 'git-upload-pack') throw new Refusal('unsupported', 'only the smart HTTP protocol is served');
  // Read whole, so that git ends even if nobody reads the answer, as with HEAD.
  const refs = await new Response(await runUploadPack(caller, repository)).text();
  return answer('upload-pack-advertisement', (speaksVersion2(caller) ? '' : serviceHeader(service)) + refs);
};

const uploadPack: Handler = async (caller, repository) =>
  answer('upload-pack-result', await runUploadPack(caller, repository));

/** What is left of a request's body, at the pace that its client may send. Leaving off early does not end it. */
async function* bodyOf({ request, holder }: GitRequest): AsyncGenerator<Uint8Array> {
  let total = 0;
  for await (const chunk of request.body?.values({ preventCancel: true }) ?? []) {
    total += chunk.length;
    await holder.received(chunk.length, total);
    holder.signal.throwIfAborted();
    yield chunk;
  }
}

/** Git reads no answer until it has sent everything, so the body of a refused push is read to its end. */
async function discard(chunks: AsyncIterable<Uint8Array>): Promise<void> {
  try {
    for await (const _ of chunks);
  } catch {}
}

async function receivePack(caller: GitRequest): Promise<Response> {
  if (caller.key === undefined && !caller.grasp) throw NOT_AUTHENTICATED;
  let updating = true;
  // Its updates are kept, for as long as its client cares to take over them. Its pack goes straight to git.
  async function* chunks(): AsyncGenerator<Uint8Array> {
    for await (const chunk of bodyOf(caller)) {
      if (updating) caller.holder.hold(UPDATE_FACTOR * chunk.length);
      yield chunk;
    }
  }
  const source = chunks();
  const body = new PushBody(source);
  try {
    const malformed = await body.readUpdates();
    if (malformed) throw malformed;
    updating = false;
    if (body.updates.length === 0) return answer('receive-pack-result', '');
    caller.spendOnPush();

    return answer('receive-pack-result', report(body.updates, await runPush(caller, body)));
  } finally {
    updating = false;
    await discard(source);
  }
}

const page: Handler = async ({ origin }, { owner, name }) => {
  const npub = npubOf(owner);
  const text = await html`<!doctype html><title>${name}</title><h1>${name}</h1>
<pre>git clone ${origin.base}/git/${npub}/${name}</pre>
<p>Browse it <a href="/#/repositories/${owner}/${name}">here</a>, or
<a href="https://gitworkshop.dev/${npub}/${origin.host}/${name}">on gitworkshop.dev</a>.</p>
`;
  return new Response(String(text), { headers: { ...HEADERS, 'content-type': 'text/html; charset=utf-8' } });
};

/** Smart HTTP, at Meridian's own path and at GRASP-01's. */
export function addGitRoutes(app: App, errors: ErrorReporter): void {
  const route = (handler: Handler) => async (c: RouteContext) => {
    const caller = new GitRequest(c, errors);
    try {
      return await handler(caller, await caller.enter());
    } catch (error) {
      const refusal = caller.explain(error);
      if (handler === receivePack) await discard(bodyOf(caller));
      return refuse(caller, refusal);
    }
  };
  for (const root of ['/git/:owner/:repo', '/:owner{npub1[a-z0-9]+}/:repo']) {
    /**
     * Gives a page that says how to clone a [repository](git.md). Outside `/git`, the owner must be an npub.
     * @route GET /git/{owner}/{repo} /{owner}/{repo}
     * @who Whoever may clone it
     * @auth git optional
     * @answer text/html
     */
    app.get(root, route(page));
    /**
     * Gives a folder's entries, or a file's size and text. The text is null if it is binary or over 1 MiB.
     * @route GET /git/{owner}/{repo}/files /{owner}/{repo}/files
     * @who Whoever may clone it
     * @auth git optional
     * @query at A ref's full name or a commit's id. The default is HEAD.
     * @query path The file or the folder. The default is the root.
     * @answer relay/features/git/browse.ts#Files
     */
    app.get(`${root}/files`, route(files));
    /**
     * Lists 50 commits, newest first, and says whether there are more.
     * @route GET /git/{owner}/{repo}/commits /{owner}/{repo}/commits
     * @who Whoever may clone it
     * @auth git optional
     * @query at A ref's full name or a commit's id. The default is HEAD.
     * @query skip How many commits to leave out.
     * @answer relay/features/git/browse.ts#History
     */
    app.get(`${root}/commits`, route(commits));
    /**
     * Gives a commit's message and its patch against its first parent. The patch is cut at 1 MiB if `more` is true.
     * @route GET /git/{owner}/{repo}/changes /{owner}/{repo}/changes
     * @who Whoever may clone it
     * @auth git optional
     * @query at A ref's full name or a commit's id. The default is HEAD.
     * @answer relay/features/git/browse.ts#Changes
     */
    app.get(`${root}/changes`, route(changes));
    /**
     * Advertises the refs, which begins a fetch or a push in git's smart HTTP protocol.
     * @route GET /git/{owner}/{repo}/info/refs /{owner}/{repo}/info/refs
     * @who Whoever may clone it
     * @auth git optional
     * @query service `git-upload-pack` or `git-receive-pack`.
     * @answer application/x-git-upload-pack-advertisement application/x-git-receive-pack-advertisement
     */
    app.get(`${root}/info/refs`, route(advertise));
    /**
     * Sends the objects of a clone or a fetch.
     * @route POST /git/{owner}/{repo}/git-upload-pack /{owner}/{repo}/git-upload-pack
     * @who Whoever may clone it
     * @auth git optional
     * @body application/x-git-upload-pack-request
     * @answer application/x-git-upload-pack-result
     */
    app.post(`${root}/git-upload-pack`, route(uploadPack));
    /**
     * Takes a push.
     * @route POST /git/{owner}/{repo}/git-receive-pack /{owner}/{repo}/git-receive-pack
     * @who Whoever may push those refs
     * @auth git optional
     * @body application/x-git-receive-pack-request
     * @answer application/x-git-receive-pack-result
     */
    app.post(`${root}/git-receive-pack`, route(receivePack));
  }
}
