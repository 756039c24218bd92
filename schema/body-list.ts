import { viewOf } from './index-entry.ts';

/** Bytes with a view of the same stretch. */
export interface Viewed<Bytes extends Uint8Array = Uint8Array> {
  readonly bytes: Bytes;
  readonly view: DataView;
}

export const viewed = <Bytes extends Uint8Array>(bytes: Bytes): Viewed<Bytes> => ({ bytes, view: viewOf(bytes) });

/** Events' bodies that are spelled out straight into the buffer that a socket sends. */
export interface BodyList {
  readonly sizes: readonly number[];
  write(i: number, out: Viewed, at: number): void;
}

export function bodyAt(bodies: BodyList, i: number): Uint8Array {
  const body = Buffer.allocUnsafe(bodies.sizes[i]);
  bodies.write(i, viewed(body), 0);
  return body;
}
