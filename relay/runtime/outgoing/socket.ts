import { once } from 'node:events';
import type { BlockList } from 'node:net';
import type { ClientOptions, WebSocket } from 'ws';
import { OutgoingError } from '../../../schema/outgoing.ts';
import { bareHost, isForbiddenAddress } from '../addresses.ts';
import { explain, forbidden, guardedLookup } from './client.ts';

/**
 * Opens a WebSocket to a URL that a user gave, under the same guard as a request. It follows no redirect, and rejects
 * only with `OutgoingError`. A later failure, such as a message over `maxBytes`, closes the socket.
 */
export async function openSocket(
  address: string,
  listed: BlockList,
  { timeoutMs, maxBytes }: { timeoutMs: number; maxBytes: number },
): Promise<WebSocket> {
  const url = URL.parse(address);
  if (!url || !/^wss?:$/.test(url.protocol) || url.username || url.password || url.hash)
    throw new OutgoingError('invalid', 'the URL must be ws or wss, without a user name or password');
  if (isForbiddenAddress(bareHost(url), listed)) throw forbidden();
  const { WebSocket } = await import('ws');
  const options = { lookup: guardedLookup(listed), autoSelectFamily: true, maxPayload: maxBytes };
  const socket = new WebSocket(url, options as ClientOptions).on('error', () => undefined);
  const signal = AbortSignal.timeout(timeoutMs);
  try {
    await once(socket, 'open', { signal });
    return socket;
  } catch (error) {
    socket.terminate();
    throw signal.aborted ? new OutgoingError('timeout', `no answer within ${timeoutMs} ms`) : explain(error);
  }
}
