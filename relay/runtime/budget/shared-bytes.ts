import type { Holder } from './holder.ts';

/** The objects around a copy, and each holder's reference to it. */
const COPY_BYTES = 256;
const REFERENCE_BYTES = 64;

class Copy extends Uint8Array {
  holders = 0;
}

const copies = new WeakMap<Uint8Array, Copy>();

/**
 * Keeps bytes that many holders may wait for, such as an event's, and charges the pod for them once. What it returns
 * is a copy, since the original may be a small part of a large chunk of the cache, all of which it would keep alive.
 */
export function retain(holder: Holder, bytes: Uint8Array): Uint8Array {
  let copy = bytes instanceof Copy ? bytes : copies.get(bytes);
  if (!copy) {
    copy = new Copy(bytes);
    copies.set(bytes, copy);
  }
  if (copy.holders++ === 0) holder.budget.memory.add(copy.length + COPY_BYTES);
  holder.share(copy.length);
  holder.hold(REFERENCE_BYTES);
  return copy;
}

/** Lets go of what `retain` returned. */
export function release(holder: Holder, bytes: Uint8Array): void {
  const copy = bytes as Copy;
  if (--copy.holders === 0) holder.budget.memory.add(-copy.length - COPY_BYTES);
  holder.share(-copy.length);
  holder.hold(-REFERENCE_BYTES);
}
