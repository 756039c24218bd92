import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import type postgres from 'postgres';
import { connectionError } from '../../../schema/sql.ts';

/** What the driver calls for each socket, when it is given one as its `socket` option. */
export type Dial = (options: postgres.ParsedOptions, host: string, port: number) => Promise<Socket>;

const CONNECT_MS = 5000;

/** The sockets of some clients. The driver closes one only after it has waited for the server, and this does not wait. */
export class Sockets {
  readonly #open = new Set<Socket>();

  readonly dial: Dial = async ({ path }, host, port) => {
    const socket = connect(path ? { path } : { host, port, noDelay: true });
    this.#open.add(socket);
    socket.once('close', () => this.#open.delete(socket));
    const late = setTimeout(() => socket.destroy(connectionError('no answer', 'CONNECT_TIMEOUT')), CONNECT_MS);
    await once(socket, 'connect').finally(() => clearTimeout(late));
    return socket;
  };

  closeAll(why: string): void {
    for (const socket of this.#open) socket.on('error', () => undefined).destroy(connectionError(why));
  }
}
