import { createHash } from 'node:crypto';
import type { FileHandle } from 'node:fs/promises';
import type { Payer } from '../../schema/budget.ts';
import { chunksOf, openUnnamed } from '../../schema/files.ts';

/** Why a body was not taken whole. */
export type SpoolFault = 'too-large' | 'stalled' | 'cut-off';

const STALL_MS = 30_000;

/** Reading, hashing and writing a byte. Only the hashing can be timed. */
const BYTE_MS = 4e-6;

function nextOf(
  chunks: AsyncIterator<Uint8Array>,
  signal: AbortSignal,
): Promise<IteratorResult<Uint8Array> | SpoolFault> {
  return new Promise((resolve) => {
    const end = (next: IteratorResult<Uint8Array> | SpoolFault): void => {
      clearTimeout(timer);
      signal.removeEventListener('abort', cutOff);
      resolve(next);
    };
    const cutOff = (): void => end('cut-off');
    const timer = setTimeout(end, STALL_MS, 'stalled');
    signal.addEventListener('abort', cutOff);
    if (signal.aborted) cutOff();
    else chunks.next().then(end, cutOff);
  });
}

/**
 * The bytes of an upload on their way to the object store, hashed as they arrive. They wait in a temporary file that
 * has no name, so nothing is left of it however the process ends, and a slow client never holds a request to the store.
 */
export class Spool {
  size = 0;
  /** Known once `fill` has succeeded. */
  sha256 = '';
  readonly payer: Payer;
  readonly #file: FileHandle;

  private constructor(file: FileHandle, payer: Payer) {
    this.payer = payer;
    this.#file = file;
  }

  static async open(payer: Payer): Promise<Spool> {
    return new Spool(await openUnnamed('upload'), payer);
  }

  /** Reads no further than `most` bytes, and leaves the body to its owner. It rejects only if the disk fails. */
  async fill(body: AsyncIterable<Uint8Array> | Iterable<Uint8Array>, most: number): Promise<SpoolFault | undefined> {
    const chunks = (async function* (): AsyncGenerator<Uint8Array> {
      yield* body;
    })();
    const hash = createHash('sha256');
    for (;;) {
      const next = await nextOf(chunks, this.payer.signal);
      if (typeof next === 'string') return next;
      if (next.done) break;
      this.size += next.value.length;
      if (this.size > most) return 'too-large';
      // The bytes of an upload that waits for its turn stay in its socket.
      await this.payer.run(() => hash.update(next.value), next.value.length * BYTE_MS);
      await this.#file.appendFile(next.value);
    }
    this.sha256 = hash.digest('hex');
    return undefined;
  }

  async read(start: number, length: number): Promise<Buffer> {
    const { buffer, bytesRead } = await this.#file.read(Buffer.allocUnsafe(length), 0, length, start);
    return buffer.subarray(0, bytesRead);
  }

  [Symbol.asyncIterator](): AsyncGenerator<Uint8Array> {
    return chunksOf(this.#file);
  }

  close(): Promise<void> {
    return this.#file.close();
  }
}
