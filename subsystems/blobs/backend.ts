import type { Readable } from 'node:stream';
import type { BlobEntry, ByteRange, UrlOptions } from '../../schema/blobs.ts';

/** A place for bytes, by whole keys. It keeps the promises of `Bucket`, whose arguments are already checked. */
export interface Backend {
  /** A streamed body yields its last bytes only once it is known to be good. */
  put(key: string, body: Uint8Array | AsyncIterable<Uint8Array>, size: number): Promise<void>;
  get(key: string, range?: ByteRange): Promise<Readable | undefined>;
  delete(key: string): Promise<void>;
  list(prefix: string): AsyncIterable<BlobEntry>;
  /** `folder` ends with a slash. */
  deleteFolder(folder: string): Promise<void>;
  signedUrl?(key: string, options: UrlOptions): Promise<string | undefined>;
  tidy?(): Promise<void>;
  close?(): void;
}
