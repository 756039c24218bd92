import { setImmediate } from 'node:timers/promises';
import { Compressor, offersDeflate, TERMS } from './deflate.ts';
import { answer, badRequest, cannotListen } from './http.ts';
import { CloseCode, type Handlers, type Listener, type ListenOptions, type Transport } from './transport.ts';
import { type CorkHolder, openCorkHolder } from './uws-cork.ts';
import { Exchange } from './uws-http.ts';
import { type Library, type ListenSocket, loadLibrary, type SocketContext } from './uws-library.ts';
import { UwsSocket } from './uws-socket.ts';

/** LIBUS_LISTEN_EXCLUSIVE_PORT. Without it, a taken port is shared. */
const EXCLUSIVE_PORT = 1;

/** Throws unless a build of uWebSockets.js loads. */
export function loadUws(): Transport {
  const uws = loadLibrary();
  return { name: 'uWebSockets.js', listen: (options, handlers) => listen(uws, options, handlers) };
}

async function serve(exchange: Exchange, handlers: Handlers): Promise<void> {
  const { head } = exchange;
  const request = exchange.request();
  const response = request ? await answer(head, handlers, () => handlers.fetch(request, head)) : badRequest();
  await exchange.respond(response, handlers).finally(() => head.watcher?.ended());
}

async function upgrade(
  exchange: Exchange,
  context: SocketContext,
  handlers: Handlers,
  corkHolder: CorkHolder,
  compressor: Compressor | undefined,
): Promise<void> {
  const { head } = exchange;
  const verdict = await answer(head, handlers, () => handlers.upgrade(head));
  if (typeof verdict !== 'function') return exchange.respond(verdict, handlers);
  const deflates = compressor !== undefined && !verdict.uncompressed && offersDeflate(head);
  const socket = new UwsSocket(deflates ? compressor : undefined);
  await exchange.corked((res) => {
    res.upgrade(
      { socket },
      Buffer.from(head.header('sec-websocket-key') ?? ''),
      Buffer.from(head.header('sec-websocket-protocol') ?? ''),
      deflates ? TERMS : '',
      context,
    );
  }, corkHolder);
  // Not from `open`, where the library is still in the middle of the upgrade.
  if (socket.native) socket.start(verdict, handlers);
}

async function listen(uws: Library, options: ListenOptions, handlers: Handlers): Promise<Listener> {
  const { maxMessageBytes } = options;
  const corkHolder = await openCorkHolder(uws);
  const compressor = options.compression ? new Compressor() : undefined;
  const app = uws.App();
  app.ws<{ socket: UwsSocket }>('/*', {
    compression: compressor ? uws.SHARED_COMPRESSOR | uws.SHARED_DECOMPRESSOR : uws.DISABLED,
    // Past its own limit the library cuts with no close frame. The margin lets a client that overshot learn why.
    maxPayloadLength: 2 * maxMessageBytes,
    maxBackpressure: 0,
    idleTimeout: 0,
    sendPingsAutomatically: false,
    upgrade: (res, req, context) => upgrade(new Exchange(res, req), context, handlers, corkHolder, compressor),
    open: (native) => {
      native.getUserData().socket.native = native;
    },
    message: (native, data, binary) => {
      const { socket } = native.getUserData();
      if (data.byteLength > maxMessageBytes) socket.close(CloseCode.tooBig, '');
      else socket.received(Buffer.from(data), binary);
    },
    ping: (native) => native.getUserData().socket.pinged(),
    pong: (native) => native.getUserData().socket.ponged(),
    drain: (native) => native.getUserData().socket.drained(),
    close: (native) => native.getUserData().socket.gone(),
  });
  app.any('/*', (res, req) => serve(new Exchange(res, req), handlers));

  let token = await new Promise<ListenSocket | false>((resolve) => {
    app.listen(options.bind, options.port, options.sharedPort ? 0 : EXCLUSIVE_PORT, resolve);
  });
  if (!token) {
    corkHolder.close();
    throw cannotListen(options);
  }
  const stopAccepting = (): void => {
    if (token) uws.us_listen_socket_close(token);
    token = false;
  };
  return {
    port: uws.us_socket_local_port(token),
    stopAccepting,
    async close(): Promise<void> {
      stopAccepting();
      app.close();
      corkHolder.close();
      // Peers hear of it a turn later.
      await setImmediate();
    },
  };
}
