// A client of the relay under examination, which trusts nothing that it is told.
import { on, once } from 'node:events';
import * as http from 'node:http';
import * as https from 'node:https';
import { isIP, connect as netConnect } from 'node:net';
import type { Duplex } from 'node:stream';
import { connect, type TLSSocket } from 'node:tls';
import WebSocket from 'ws';
import type { NostrEvent } from '../../../schema/event.ts';
import { readMessage } from '../../../schema/messages.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { bareHost } from '../../runtime/addresses.ts';

const PATIENCE_MS = 10_000;
const MOST_BYTES = 2 ** 20;

export interface ProbedSite {
  /** With the scheme ws or wss. */
  readonly url: URL;
  /** Where to connect, if not where the URL's host leads. */
  readonly address?: string;
}

export type Fetched = Awaited<ReturnType<typeof getPage>>;

export const isSecure = ({ url }: ProbedSite): boolean => url.protocol === 'wss:';

function endpointOf(target: ProbedSite): { host: string; port: number; servername: string } {
  const { url, address } = target;
  const name = bareHost(url);
  return {
    host: address ?? name,
    port: Number(url.port || (isSecure(target) ? 443 : 80)),
    servername: isIP(name) ? '' : name,
  };
}

const patience = (): { signal: AbortSignal } => ({ signal: AbortSignal.timeout(PATIENCE_MS) });

function explain(error: Error): never {
  throw error.name === 'AbortError' ? new Error(`No answer came in ${PATIENCE_MS / 1000} s`) : error;
}

/** Rejects unless the certificate is good for the URL's host. */
export async function shakeHands(target: ProbedSite): Promise<{ protocol: string | null; expires: Date }> {
  const socket: TLSSocket = connect(endpointOf(target));
  try {
    await once(socket, 'secureConnect', patience()).catch(explain);
    return { protocol: socket.getProtocol(), expires: new Date(socket.getPeerCertificate().valid_to) };
  } finally {
    socket.destroy();
  }
}

/** Whatever the Host header, the request goes to the target, and follows no redirect. */
export async function getPage(target: ProbedSite, headers: Record<string, string>) {
  const { url } = target;
  const options = { ...endpointOf(target), path: url.pathname, headers: { host: url.host, ...headers }, agent: false };
  const request = (isSecure(target) ? https : http).get({ ...options, ...patience() }).on('error', () => {});
  const [response] = (await once(request, 'response').catch(explain)) as [http.IncomingMessage];
  let text = '';
  for await (const chunk of response.setEncoding('utf8')) {
    text += chunk;
    if (text.length > MOST_BYTES) break;
  }
  return { status: response.statusCode ?? 0, text };
}

export class HttpProbe {
  readonly #socket: WebSocket;
  readonly #messages: AsyncIterator<[Buffer]>;

  /** It is ended after `PATIENCE_MS` of waiting for any one answer. */
  constructor(target: ProbedSite) {
    const endpoint = endpointOf(target);
    const createConnection = (): Duplex => (isSecure(target) ? connect(endpoint) : netConnect(endpoint));
    this.#socket = new WebSocket(target.url, { maxPayload: MOST_BYTES, createConnection }).on('error', () => {});
    this.#messages = on(this.#socket, 'message', { close: ['close'] }) as AsyncIterator<[Buffer]>;
  }

  /** What follows the verb in the next message that has one of these. Others are passed over. */
  async next(...verbs: string[]): Promise<{ verb: string; rest: unknown[] }> {
    const { signal } = patience();
    const giveUp = (): void => this.close();
    signal.addEventListener('abort', giveUp);
    try {
      for (let got = await this.#messages.next(); !got.done; got = await this.#messages.next()) {
        const message = readMessage(got.value[0], MOST_BYTES);
        if (!(message instanceof Refusal) && verbs.includes(message[0]))
          return { verb: message[0], rest: message.slice(1) };
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      signal.removeEventListener('abort', giveUp);
    }
    throw new Error(
      signal.aborted ? `No ${verbs[0]} came in ${PATIENCE_MS / 1000} s` : `The connection closed before ${verbs[0]}`,
    );
  }

  /** Resolves to the relay's reason, if it refuses. */
  async submit(verb: 'AUTH' | 'EVENT', event: NostrEvent): Promise<string | undefined> {
    this.#socket.send(JSON.stringify([verb, event]));
    const [, ok, reason] = (await this.next('OK')).rest;
    return ok === true ? undefined : reasonOf(reason);
  }

  /** The same for a subscription, which then stays open. */
  async subscribe(filter: object): Promise<string | undefined> {
    this.#socket.send(JSON.stringify(['REQ', 'doctor', filter]));
    const { verb, rest } = await this.next('EOSE', 'CLOSED');
    return verb === 'EOSE' ? undefined : reasonOf(rest[1]);
  }

  close(): void {
    this.#socket.terminate();
  }
}

function reasonOf(reason: unknown): string {
  return (typeof reason === 'string' && reason.slice(0, 200)) || 'no reason';
}
