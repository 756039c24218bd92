import { once } from 'node:events';
import { createServer, IncomingMessage, ServerResponse } from 'node:http';
import type { AddressInfo, Socket as TcpSocket } from 'node:net';
import type { Duplex } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import { getRequestListener, type HttpBindings } from '@hono/node-server';
import { RESPONSE_ALREADY_SENT } from '@hono/node-server/utils/response';
import { WebSocketServer } from 'ws';
import { Compressor, offersDeflate, TERMS } from './deflate.ts';
import { answer, cannotListen, dropsBody, MAX_HEADER_BYTES, pump, unmapped } from './http.ts';
import type { Handlers, HttpCall, Listener, ListenOptions, RequestHead, Transport } from './transport.ts';
import { LibrarySocket, WsSocket } from './ws-socket.ts';
import { unmaskByWords } from './ws-unmask.ts';

/** Long enough for the largest upload on a slow line. */
const REQUEST_TIMEOUT_MS = 3_600_000;
/** A connection that finds this queue full tries again only after a second. Node's default is 511. */
const BACKLOG = 4096;
const UPLOAD_WINDOW_CHUNKS = 4;
const LONG_BODY_BYTES = 256 * 1024;

class Incoming extends IncomingMessage {
  declare private offersUpgrade: boolean;

  /** Node diverts every offer of an upgrade. Some clients offer h2c with each request, and expect a plain answer. */
  get upgrade(): boolean {
    return this.offersUpgrade && this.method === 'GET' && this.headers.upgrade?.toLowerCase() === 'websocket';
  }

  set upgrade(offered: boolean) {
    this.offersUpgrade = offered;
  }
}
// Node 20's `Readable.toWeb` takes this number of bytes for a number of chunks, and would queue a gigabyte.
Object.defineProperty(Incoming.prototype, 'readableHighWaterMark', { value: UPLOAD_WINDOW_CHUNKS });
unmaskByWords();

function headOf(incoming: IncomingMessage): RequestHead {
  const headers = incoming.headersDistinct;
  return {
    target: incoming.url ?? '',
    remoteAddress: unmapped(incoming.socket.remoteAddress ?? ''),
    header: (name) => (Object.hasOwn(headers, name) ? headers[name]?.join(', ') : undefined),
  };
}

const callOf = (incoming: IncomingMessage): HttpCall => ({
  ...headOf(incoming),
  cut: () => void incoming.socket.destroy(),
});

/** Hono's own writer ends a body that fails early as if it were whole, and never releases one whose client has left. */
async function respond(
  response: Response,
  out: ServerResponse,
  left: AbortSignal,
  handlers: Handlers,
  call?: HttpCall,
): Promise<void> {
  out.writeHead(response.status, [...response.headers].flat());
  const send = async (chunk: Uint8Array): Promise<void> => {
    call?.watcher?.sending(chunk.length);
    // This must not reject: `pipeTo` skips cancelling its source if a write fails once the client has left.
    if (!out.write(chunk)) await once(out, 'drain', { signal: left }).catch(() => setImmediate());
  };
  if (dropsBody(out.req.method ?? '', response, handlers) || (await pump(response, left, handlers, send))) out.end();
  else out.destroy();
}

async function refuse(response: Response, incoming: IncomingMessage, handlers: Handlers): Promise<void> {
  const raw: TcpSocket = incoming.socket;
  const left = new AbortController();
  if (raw.destroyed) left.abort();
  const out = new ServerResponse(incoming);
  out.shouldKeepAlive = false;
  out.assignSocket(raw);
  raw.on('close', () => left.abort()).on('drain', () => out.emit('drain'));
  await respond(response, out, left.signal, handlers);
  raw.destroySoon();
}

/** Reading a long body only to drop it would cost as much as serving it. Hono ends the connection in half a second. */
function leaveUnread({ complete, headers, socket }: IncomingMessage): void {
  if (!complete && Number(headers['content-length']) > LONG_BODY_BYTES)
    socket.on('resume', () => socket.pause()).pause();
}

function destroy(this: Duplex): void {
  this.destroy();
}

async function listen(options: ListenOptions, handlers: Handlers): Promise<Listener> {
  const serve = getRequestListener(
    async (request, bindings) => {
      const { incoming, outgoing } = bindings as HttpBindings;
      // Made on first use, and only aborted by what happens after that.
      const { signal } = request;
      const call = callOf(incoming);
      const response = await answer(call, handlers, () => handlers.fetch(request, call));
      if (response.status === 429) leaveUnread(incoming);
      await respond(response, outgoing, signal, handlers, call).finally(() => call.watcher?.ended());
      return RESPONSE_ALREADY_SENT;
    },
    { overrideGlobalObjects: false },
  );
  const server = createServer(
    { IncomingMessage: Incoming, maxHeaderSize: MAX_HEADER_BYTES, requestTimeout: REQUEST_TIMEOUT_MS },
    (incoming, outgoing) => {
      // Hono would never hear that a client has left before it began.
      const setUp = (): void => void (incoming.socket.destroyed || serve(incoming, outgoing));
      if (handlers.inTurn) handlers.inTurn(callOf(incoming), setUp);
      else setUp();
    },
  );
  const sockets = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    perMessageDeflate: false,
    maxPayload: options.maxMessageBytes,
    WebSocket: LibrarySocket,
  });

  const compressor = options.compression ? new Compressor() : undefined;
  const deflating = new WeakSet<IncomingMessage>();
  sockets.on('headers', (headers, incoming) => {
    if (deflating.has(incoming)) headers.push(`Sec-WebSocket-Extensions: ${TERMS}`);
  });

  // The HTTP server lets go of a connection once it asks for an upgrade.
  const upgraded = new Set<Duplex>();
  function forget(this: Duplex): void {
    upgraded.delete(this);
  }
  server.on('upgrade', async (incoming, raw, early) => {
    upgraded.add(raw.on('close', forget).on('error', destroy));
    const head = headOf(incoming);
    const verdict = await answer(head, handlers, () => handlers.upgrade(head));
    if (typeof verdict !== 'function') return refuse(verdict, incoming, handlers);
    const deflates = compressor !== undefined && !verdict.uncompressed && offersDeflate(head);
    if (deflates) deflating.add(incoming);
    sockets.handleUpgrade(incoming, raw, early, (library) => {
      raw.off('error', destroy);
      new WsSocket(library, raw, options.maxMessageBytes, deflates ? compressor : undefined).start(verdict, handlers);
    });
  });

  try {
    await once(server.listen(options.port, options.bind, BACKLOG), 'listening');
  } catch (error) {
    throw cannotListen(options, error);
  }
  // Such as running out of file descriptors, which must not end the connections that are open.
  server.on('error', (error) => handlers.failed?.(error));
  return {
    port: (server.address() as AddressInfo).port,
    stopAccepting: () => void server.close(),
    async close(): Promise<void> {
      server.close();
      server.closeAllConnections();
      await Promise.all(Array.from(upgraded, (raw) => new Promise((resolve) => raw.destroy().on('close', resolve))));
      // Peers hear of it a turn after the library does.
      await setImmediate();
      await setImmediate();
    },
  };
}

export const wsTransport: Transport = { name: 'ws', listen };
