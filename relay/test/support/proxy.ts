import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

export type TestProxy = Awaited<ReturnType<typeof startProxy>>;

/** A TCP proxy on loopback. `target` names the port for each new connection, so it can be a balancer too. */
export async function startProxy(target: () => number | undefined) {
  const sockets = new Set<Socket>();
  let held = false;
  let cut: { text: string; short: number; done(): void } | undefined;
  const carry = (from: Socket, to: Socket) => {
    let silent = false;
    sockets.add(from);
    from.on('error', () => {}).on('close', () => sockets.delete(from) && !silent && to.end());
    from.on('data', (bytes) => {
      if (silent) return;
      if (!cut || !bytes.includes(cut.text)) return void to.write(bytes);
      to.write(bytes.subarray(0, -cut.short));
      silent = true;
      cut.done();
      cut = undefined;
    });
    if (held) from.pause();
  };
  const server = createServer({ noDelay: true }, (client) => {
    const port = target();
    if (port === undefined) return void client.destroy();
    const upstream = connect({ host: '127.0.0.1', port, noDelay: true });
    upstream.on('data', (bytes) => {
      proxy.bytesBack += bytes.length;
    });
    carry(client, upstream);
    carry(upstream, client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const proxy = {
    port: (server.address() as AddressInfo).port,
    /** What the targets have sent to the clients. */
    bytesBack: 0,
    /** Carries nothing and closes nothing, as a broken network does. */
    hold() {
      held = true;
      for (const socket of sockets) socket.pause();
    },
    /** The next write that holds this text stops so many bytes short, and its connection carries nothing more, not even its end. */
    cutShort: (text: string, short: number) => new Promise<void>((done) => (cut = { text, short, done })),
    release() {
      held = false;
      for (const socket of sockets) socket.resume();
    },
    /** Ends every connection, and what was held is lost. */
    reset() {
      for (const socket of sockets) socket.destroy();
      held = false;
    },
    close() {
      server.close();
      proxy.reset();
    },
  };
  return proxy;
}
