import type { Readable } from 'node:stream';
import type { Community } from './community.ts';
import { Refusal } from './reasons.ts';

/** From byte `start` to byte `end`, both included, as in HTTP. */
export interface ByteRange {
  readonly start: number;
  readonly end: number;
}

export type BlobBody = Uint8Array | AsyncIterable<Uint8Array>;

export interface BlobEntry {
  readonly name: string;
  readonly size: number;
  readonly modified: Date;
}

/** How long a signed URL works, and the headers that the store answers it with. */
export interface UrlOptions {
  readonly seconds: number;
  readonly contentType: string;
  readonly contentDisposition: string;
}

/**
 * One community's objects. A name is segments of `[A-Za-z0-9._-]` with `/` between them, none starting with a dot, and
 * the first names the feature, as in `media/...`. No name may also be the folder of another. Objects are immutable:
 * put a name again only with the same bytes. A failure of the store itself is a `BlobStoreError`.
 */
export interface Bucket {
  /**
   * Durable once it resolves. The object appears whole or not at all: not if the body throws, even after its last
   * byte, nor if it is not `size` bytes long. The body's own error is passed on as it is.
   */
  put(name: string, body: BlobBody, size: number): Promise<void>;
  /** Nothing if there is no such object. A range must start inside it. Read the stream to its end, or destroy it. */
  get(name: string, range?: ByteRange): Promise<Readable | undefined>;
  /** Also succeeds if there is no such object. */
  delete(name: string): Promise<void>;
  /** The objects whose names start with `prefix`, in no set order. */
  list(prefix: string): AsyncIterable<BlobEntry>;
  /** A URL from which anyone can fetch the object for a while. Nothing if clients cannot reach the store. */
  signedUrl(name: string, options: UrlOptions): Promise<string | undefined>;
}

export type BlobOwner = Pick<Community, 'id' | 'self'>;

export interface Blobs {
  of(community: BlobOwner): Bucket;
  /** Deletes all of a community's objects. */
  purge(community: BlobOwner): Promise<void>;
  /** Clears what a process that died in a `put` left. */
  tidy(): Promise<void>;
  close(): void;
}

export class BlobStoreError extends Error {
  readonly code = 'BLOB_STORE';

  constructor(cause: unknown) {
    const { code, name, message } = cause as NodeJS.ErrnoException;
    super(`The object store failed: ${code ?? name}: ${message}`, { cause });
  }
}

export const BLOBS_OFF = new Refusal(
  'unsupported',
  'this cluster has no object store; its operator can set MERIDIAN_S3_BUCKET',
);
export const BLOBS_DOWN = new Refusal('error', 'the object store is unavailable; try again');
