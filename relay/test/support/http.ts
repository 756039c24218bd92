import { hash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import type { Key } from './keys.ts';

export interface CallOptions {
  host: string;
  method?: string;
  /** Text and bytes are sent as they are, and anything else as JSON. */
  body?: unknown;
  /** Signs a NIP-98 token for the call. */
  as?: Key;
  headers?: Record<string, string>;
}

export function nip98(key: Key, url: string, method: string, body?: string | Buffer): string {
  const tags = [
    ['u', url],
    ['method', method],
    ['nonce', randomUUID()],
  ];
  if (body !== undefined) tags.push(['payload', hash('sha256', body)]);
  return `Nostr ${Buffer.from(JSON.stringify(key.sign({ kind: 27235, tags, content: '' }))).toString('base64')}`;
}

/** An HTTP call to loopback that names the community in the Host header, which `fetch` does not allow. */
export async function call(port: number, path: string, { host, as, headers, ...options }: CallOptions) {
  const given = options.body;
  const body = typeof given === 'string' || Buffer.isBuffer(given) ? given : JSON.stringify(given);
  const method = options.method ?? (body === undefined ? 'GET' : 'POST');
  const token = as && { authorization: nip98(as, `http://${host}${path}`, method, body) };
  const sent = request({
    host: '127.0.0.1',
    port,
    path,
    method,
    agent: false,
    headers: { host, ...token, ...headers },
  });
  const [response] = (await once(sent.end(body), 'response')) as [IncomingMessage];
  sent.on('error', () => {});
  const answer = await text(response);
  const json = response.headers['content-type']?.includes('json') && answer ? JSON.parse(answer) : undefined;
  return { status: response.statusCode, headers: response.headers, text: answer, json };
}
