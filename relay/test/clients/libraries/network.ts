import { type LookupFunction, Socket } from 'node:net';
import { WebSocket } from 'undici';
import { vi } from 'vitest';

// This is Node 22's own WebSocket, which Node 20 lacks. Some libraries look for one as they load.
vi.stubGlobal('WebSocket', WebSocket);

const loopback: LookupFunction = (_, { all }, found) =>
  all ? found(null, [{ address: '127.0.0.1', family: 4 }]) : found(null, '127.0.0.1', 4);

/**
 * Lets this process reach the `.test` hosts on the relay's port, over loopback, and its own servers on 127.0.0.1. Any
 * other connection fails before its name is looked up. Returns the list to which each named `host:port` is added.
 */
export function confineConnections(relayPort: number): string[] {
  const dialled: string[] = [];
  const { connect } = Socket.prototype;
  vi.spyOn(Socket.prototype, 'connect').mockImplementation(function (this: Socket, ...args) {
    const [first, second] = args.flat();
    const options = typeof first === 'object' ? first : { port: first, host: second };
    if (!options.host || options.host === '127.0.0.1') return connect.apply(this, args);
    dialled.push(`${options.host}:${options.port}`);
    if (!options.host.endsWith('.test') || Number(options.port) !== relayPort) {
      return this.destroy(new Error(`${options.host} is not the relay under test`));
    }
    options.lookup = loopback;
    return connect.apply(this, args);
  });
  return dialled;
}
