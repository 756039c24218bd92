import { EXIT, Failure } from '../../../schema/failure.ts';
import type { Transport } from './transport.ts';

/** Loads one socket library, and no other. `auto` takes uWebSockets.js if it is installed and runs here. */
export async function loadTransport(choice: 'auto' | 'uws' | 'ws'): Promise<Transport> {
  if (choice !== 'ws') {
    try {
      return (await import('./uws.ts')).loadUws();
    } catch (cause) {
      if (choice === 'uws') {
        throw new Failure(
          EXIT.config,
          `No build of uWebSockets.js loads on Node ${process.versions.node}, ${process.platform} ${process.arch}. ` +
            'Install one that does, or choose the ws transport.',
          { cause },
        );
      }
    }
  }
  return (await import('./ws.ts')).wsTransport;
}
