import { EXIT, Failure } from '../../../schema/failure.ts';
import type { Handlers, ListenOptions, RequestHead } from './transport.ts';

export const MAX_HEADER_BYTES = 16 * 1024;

const HOST = /^(\[[\da-f:.]+\]|[\w.-]+)(:\d{1,5})?$/i;

export function cannotListen({ bind, port }: Pick<ListenOptions, 'bind' | 'port'>, cause?: unknown): Failure {
  const message =
    `Cannot listen on ${bind} port ${port}: the port is taken or reserved, or the address is not this machine's. ` +
    'Set MERIDIAN_PORT or MERIDIAN_BIND to another.';
  return new Failure(EXIT.config, message, { cause });
}

export function unmapped(address: string): string {
  return address.replace(/^::ffff:(?=\d+\.)/, '');
}

export function badRequest(): Response {
  return new Response('The method, target or a header of this request is malformed.\n', { status: 400 });
}

/** Runs a handler on a well-formed request. Never rejects. */
export async function answer<T>(head: RequestHead, handlers: Handlers, run: () => Promise<T>): Promise<T | Response> {
  if (!head.target.startsWith('/') || !HOST.test(head.header('host') ?? '')) return badRequest();
  try {
    return await run();
  } catch (error) {
    handlers.failed?.(error);
    return new Response('Internal error.\n', { status: 500 });
  }
}

export function declaredLength(response: Response): number | undefined {
  const length = response.headers.get('content-length');
  return length === null ? undefined : Number(length);
}

/**
 * Hands a response's body to `send`, a chunk at a time, and releases its source whatever happens. False means that
 * the body is incomplete, and the connection must be cut so that the client cannot take it for whole.
 */
export async function pump(
  response: Response,
  left: AbortSignal,
  handlers: Handlers,
  send: (chunk: Uint8Array) => Promise<void>,
): Promise<boolean> {
  const length = declaredLength(response);
  let sent = 0;
  const write = (chunk: Uint8Array): Promise<void> | undefined => {
    sent += chunk.length;
    if (length !== undefined && sent > length) throw new Error('A response is longer than its Content-Length');
    return chunk.length > 0 ? send(chunk) : undefined;
  };
  try {
    await response.body?.pipeTo(new WritableStream({ write }), { signal: left });
    if (length !== undefined && sent !== length) throw new Error('A response is shorter than its Content-Length');
    return true;
  } catch (error) {
    if (!left.aborted) handlers.failed?.(error);
    return false;
  }
}

/** Whether the answer to `method` is headers alone. If so, this releases any body that the handler gave. */
export function dropsBody(method: string, response: Response, handlers: Handlers): boolean {
  if (method !== 'HEAD' && response.status !== 204 && response.status !== 304) return false;
  response.body?.cancel().catch((error) => handlers.failed?.(error));
  return true;
}
