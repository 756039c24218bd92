// Preloaded into the relay. Garbage would hide a slow leak, and only the process itself can collect it.
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { isMainThread } from 'node:worker_threads';

export interface Probed {
  before: NodeJS.MemoryUsage;
  collected: NodeJS.MemoryUsage;
}

if (isMainThread && process.argv.includes('serve')) {
  const server = createServer((_, response) => {
    const before = process.memoryUsage();
    // The second collection waits for the first to have freed its buffers.
    for (const _pass of [1, 2]) (gc as () => void)();
    response.end(JSON.stringify({ before, collected: process.memoryUsage() } satisfies Probed));
  });
  server.unref().listen(0, '127.0.0.1', () => {
    console.log(`The probe is on port ${(server.address() as AddressInfo).port}`);
  });
}
