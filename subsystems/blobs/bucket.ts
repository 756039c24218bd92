import type { Readable } from 'node:stream';
import {
  type BlobBody,
  type BlobEntry,
  BlobStoreError,
  type Bucket,
  type ByteRange,
  type UrlOptions,
} from '../../schema/blobs.ts';
import { rethrowing } from '../../schema/errors.ts';
import type { Backend } from './backend.ts';

const NAME = /^(?=.{1,900}$)[\w-][\w.-]{0,199}(\/[\w-][\w.-]{0,199})*$/;

export function storeFailed(error: unknown): never {
  throw new BlobStoreError(error);
}

/** Holds back the chunk that completes the body until the body has ended, since S3 commits at the last byte. */
async function* exactly(body: BlobBody, size: number): AsyncGenerator<Uint8Array> {
  let seen = 0;
  let last: Uint8Array | undefined;
  for await (const chunk of body instanceof Uint8Array ? [body] : body) {
    seen += chunk.length;
    if (seen > size) break;
    if (seen < size) yield chunk;
    else last ??= chunk;
  }
  if (seen !== size) throw new RangeError(`The body is not ${size} bytes long.`);
  if (last) yield last;
}

/** The objects under one community's folder. */
export function folderBucket(backend: Backend, folder: string): Bucket {
  async function put(name: string, body: BlobBody, size: number): Promise<void> {
    const key = keyOf(name);
    // Bytes in memory can be sent again if the first attempt fails.
    if (body instanceof Uint8Array && body.length === size) return backend.put(key, body, size).catch(storeFailed);
    if (size === 0) {
      await exactly(body, 0).next();
      return put(name, new Uint8Array(), 0);
    }
    let fault: unknown;
    async function* watched(): AsyncGenerator<Uint8Array> {
      try {
        yield* exactly(body, size);
      } catch (error) {
        fault = error;
        throw error;
      }
    }
    await backend.put(key, watched(), size).catch((error: unknown) => {
      throw fault ?? new BlobStoreError(error);
    });
  }

  function keyOf(name: string): string {
    if (!NAME.test(name)) throw new RangeError(`${JSON.stringify(name)} is not a valid object name.`);
    return folder + name;
  }

  return {
    put,
    async get(name: string, range?: ByteRange): Promise<Readable | undefined> {
      return backend.get(keyOf(name), range).catch(storeFailed);
    },

    async delete(name: string): Promise<void> {
      return backend.delete(keyOf(name)).catch(storeFailed);
    },

    async *list(prefix: string): AsyncGenerator<BlobEntry> {
      keyOf(`${prefix}x`);
      for await (const entry of rethrowing(backend.list(folder + prefix), storeFailed)) {
        yield { ...entry, name: entry.name.slice(folder.length) };
      }
    },

    async signedUrl(name: string, options: UrlOptions): Promise<string | undefined> {
      return backend.signedUrl?.(keyOf(name), options).catch(storeFailed);
    },
  };
}
