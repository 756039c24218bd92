import { connect } from 'node:net';
import type { HttpResponse, Library } from './uws-library.ts';

/** Runs a write in the cork of an exchange that is never answered. */
export interface CorkHolder {
  corked(write: () => void): void;
  close(): void;
}

/**
 * An upgrade in its own cork makes the library read the exchange's freed memory when the cork ends, and now and then
 * close the new socket for what it finds there. Outside any cork it prints a warning each time. So upgrades borrow the
 * cork of a request that this process sends to itself.
 */
export async function openCorkHolder(uws: Library): Promise<CorkHolder> {
  const app = uws.App();
  let held: HttpResponse | undefined;
  await new Promise((resolve, reject) => {
    app.listen('127.0.0.1', 0, 0, (token) => {
      if (!token) return reject(new Error('uWebSockets.js cannot listen on loopback'));
      app.get('/*', (res) => {
        if (held) return void res.close();
        held = res.onAborted(() => (held = undefined));
        resolve(uws.us_listen_socket_close(token));
      });
      const socket = connect(uws.us_socket_local_port(token), '127.0.0.1').unref().on('error', reject);
      socket.write('GET / HTTP/1.1\r\nHost: localhost\r\n\r\n');
    });
  });
  return {
    corked: (write) => (held ? held.cork(write) : write()),
    close: () => app.close(),
  };
}
