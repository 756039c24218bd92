import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import type { BlockList, LookupFunction } from 'node:net';
import { Readable } from 'node:stream';
import type { Agent } from 'undici';
import { bounded } from '../../../schema/bytes.ts';
import { rethrowing } from '../../../schema/errors.ts';
import { type Outgoing, OutgoingError, type OutgoingRequest, type OutgoingResponse } from '../../../schema/outgoing.ts';
import { isForbiddenAddress, mayDial } from '../addresses.ts';

export type Resolver = (host: string) => Promise<LookupAddress[]>;

export const forbidden = (): OutgoingError =>
  new OutgoingError('forbidden', 'the address is not public, and MERIDIAN_OUTGOING_ALLOW does not list it');

const resolveName: Resolver = (host) => lookup(host, { all: true });

/** The address is judged where the socket is made, so a name cannot resolve to one thing and be dialled as another. */
export function guardedLookup(listed: BlockList, resolve = resolveName): LookupFunction {
  return (host, _options, done) => {
    resolve(host).then(
      (found) => {
        const allowed = found.filter(({ address }) => mayDial(address, listed));
        done(allowed.length > 0 ? null : forbidden(), allowed);
      },
      (error) => done(error, []),
    );
  };
}

async function createAgent(listed: BlockList, resolve: Resolver): Promise<Agent> {
  // Loaded on first use, since most pods never call out.
  const { Agent, buildConnector } = await import('undici');
  const connect = buildConnector({ lookup: guardedLookup(listed, resolve), autoSelectFamily: true });
  return new Agent({
    connect(options, done) {
      if (isForbiddenAddress(options.hostname, listed)) queueMicrotask(() => done(forbidden(), null));
      else connect(options, done);
    },
    keepAliveMaxTimeout: 10_000,
    headersTimeout: 0,
    bodyTimeout: 0,
  });
}

export function explain(error: unknown): OutgoingError {
  if (error instanceof OutgoingError) return error;
  const { code, name } = error as NodeJS.ErrnoException;
  return ['UND_ERR_INVALID_ARG', 'UND_ERR_NOT_SUPPORTED', 'UND_ERR_REQ_CONTENT_LENGTH_MISMATCH'].includes(code ?? '')
    ? new OutgoingError('invalid', 'the method or a header is not valid')
    : new OutgoingError('network', `the request failed (${typeof code === 'string' ? code : name})`);
}

const tooLarge = (most: number): OutgoingError => new OutgoingError('too-large', `the answer is over ${most} bytes`);

function rethrow(error: unknown): never {
  throw explain(error);
}

export class OutgoingClient implements Outgoing {
  readonly #listed: BlockList;
  readonly #resolve: Resolver;
  #agent: Promise<Agent> | undefined;

  constructor(listed: BlockList, resolve = resolveName) {
    this.#listed = listed;
    this.#resolve = resolve;
  }

  async request(request: OutgoingRequest): Promise<OutgoingResponse> {
    const { method = 'GET', body, timeoutMs, maxBytes, signal } = request;
    const url = URL.parse(request.url);
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
      throw new OutgoingError('invalid', 'the URL must be http or https, without a user name or password');
    }
    this.#agent ??= createAgent(this.#listed, this.#resolve);
    const agent = await this.#agent;

    const ending = new AbortController();
    const cancel = (): void => ending.abort(new OutgoingError('network', 'the request was cancelled'));
    const late = (): void => ending.abort(new OutgoingError('timeout', `no full answer within ${timeoutMs} ms`));
    const timer = setTimeout(late, timeoutMs);
    const release = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', cancel);
    };
    // undici heeds a signal only once it has a connection.
    const ended = new Promise<never>((_, reject) => {
      ending.signal.onabort = () => reject(ending.signal.reason);
    });
    signal?.addEventListener('abort', cancel);
    if (signal?.aborted) cancel();

    try {
      const sent = agent.request({
        origin: url.origin,
        path: url.pathname + url.search,
        method,
        headers: request.headers,
        body: typeof body === 'object' && Symbol.asyncIterator in body ? Readable.from(body) : body,
        signal: ending.signal,
      });
      const { statusCode: status, headers, body: answer } = await Promise.race([sent, ended]);
      // A reader still hears of an error. With no reader, it must not end the process.
      answer.on('error', () => undefined).on('close', release);
      const discard = (): void => void answer.destroy();
      if (method !== 'HEAD' && Number(headers['content-length']) > maxBytes) {
        discard();
        throw tooLarge(maxBytes);
      }
      const chunks = bounded(answer, maxBytes, () => tooLarge(maxBytes));
      return { status, headers, body: rethrowing(chunks, rethrow), discard };
    } catch (error) {
      release();
      throw explain(error);
    }
  }

  async close(): Promise<void> {
    await (await this.#agent)?.destroy();
  }
}
