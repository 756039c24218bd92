// The arithmetic of BIP-340's signing. Keys and nonces pass through here, so no branch and no address depends on a
// scalar. Only a finished point, which is public, is branched on.
import { BASE_CAPACITY, multiplyBase, POINTS, SCALARS } from './base';
import { isOdd, normalize } from './canonical';
import { FIELD, limb } from './field';
import { AFFINE, Y } from './point';
import { ORDER, readScalar, SCALAR } from './scalar';

/** Three big-endian numbers: a secret scalar, the x of its point, and a challenge. */
const SLOT: usize = 3 * SCALAR;
export const SLOTS = heap.alloc(BASE_CAPACITY * SLOT);

/** Takes away what `multiplyBase` adds: n - (32^52 - 1) / 31, modulo n. */
const MINUS_OFFSET = memory.data<u32>([
  0x8e25bd20, 0xaf4e3d84, 0x2b2797f9, 0x99a69ad6, 0xf7bdef7a, 0xbdef7bde, 0xef7bdef7, 0x7bdef7bd,
]);
const KEY = memory.data(i32(SCALAR));
const K = memory.data(i32(SCALAR));
const SUM = memory.data(i32(SCALAR));
const T = memory.data(i32(SCALAR));
const X = memory.data(i32(FIELD));

const word = (a: usize, at: usize): i64 => i64(load<u32>(a + at));

/** r = a where the mask is all ones. It stays as it is where the mask is zero. */
function assignIf(r: usize, a: usize, mask: i64): void {
  const wide = i64x2.splat(mask);
  v128.store(r, v128.bitselect(v128.load(a), v128.load(r), wide));
  v128.store(r, v128.bitselect(v128.load(a, 16), v128.load(r, 16), wide), 16);
}

/** T = a - b (mod 2^256). Returns -1 if that borrowed, and otherwise 0. */
function subtract(a: usize, b: usize): i64 {
  let borrow: i64 = 0;
  for (let at: usize = 0; at < SCALAR; at += 4) {
    borrow += word(a, at) - word(b, at);
    store<u32>(T + at, u32(borrow));
    borrow >>= 32;
  }
  return borrow;
}

/** r += a & mask (mod n), for a sum under 2n. */
function addIf(r: usize, a: usize, mask: i64): void {
  let carry: i64 = 0;
  for (let at: usize = 0; at < SCALAR; at += 4) {
    carry += word(r, at) + (word(a, at) & mask);
    store<u32>(r + at, u32(carry));
    carry >>= 32;
  }
  assignIf(r, T, ~(carry + subtract(r, ORDER)));
}

function readReduced(r: usize, bytes: usize): void {
  readScalar(r, bytes);
  assignIf(r, T, ~subtract(r, ORDER));
}

/** Reversing the bytes is its own inverse. */
function writeScalar(bytes: usize, a: usize): void {
  readScalar(bytes, a);
}

function writeX(bytes: usize, point: usize): void {
  normalize(X, point);
  store<u64>(bytes, bswap<u64>(limb(X, 0) | (limb(X, 1) << 29) | (limb(X, 2) << 58)), 24);
  store<u64>(bytes, bswap<u64>((limb(X, 2) >> 6) | (limb(X, 3) << 23) | (limb(X, 4) << 52)), 16);
  store<u64>(bytes, bswap<u64>((limb(X, 4) >> 12) | (limb(X, 5) << 17) | (limb(X, 6) << 46)), 8);
  store<u64>(bytes, bswap<u64>((limb(X, 6) >> 18) | (limb(X, 7) << 11) | (limb(X, 8) << 40)));
}

function wipe(): void {
  memory.fill(K, 0, SCALAR);
  memory.fill(SUM, 0, SCALAR);
  memory.fill(T, 0, SCALAR);
}

/** Gives each slot the x of k * G, and replaces its k by whichever of k and -k has an even y. No k may be 0 (mod n). */
export function makePoints(count: i32): void {
  for (let i = 0; i < count; i++) {
    readReduced(SCALARS + i * SCALAR, SLOTS + i * SLOT);
    addIf(SCALARS + i * SCALAR, MINUS_OFFSET, -1);
  }
  multiplyBase(count);
  for (let i = 0; i < count; i++) {
    const slot = SLOTS + i * SLOT;
    const odd = -i64(isOdd(POINTS + i * AFFINE + Y));
    readReduced(K, slot);
    subtract(ORDER, K);
    assignIf(K, T, odd);
    writeScalar(slot, K);
    writeX(slot + SCALAR, POINTS + i * AFFINE);
  }
  wipe();
}

/** Takes the first slot's scalar, after `makePoints`, as the key d. */
export function keepKey(): void {
  readScalar(KEY, SLOTS);
}

/** Replaces each slot's nonce k by k + e * d, where e is its challenge. */
export function makeSignatures(count: i32): void {
  for (let i = 0; i < count; i++) {
    const slot = SLOTS + i * SLOT;
    memory.fill(SUM, 0, SCALAR);
    for (let bit = 0; bit < 256; bit++) {
      addIf(SUM, SUM, -1);
      addIf(SUM, KEY, -i64((i32(load<u8>(slot + 2 * SCALAR + (bit >> 3))) >> (7 - (bit & 7))) & 1));
    }
    readScalar(K, slot);
    addIf(SUM, K, -1);
    writeScalar(slot, SUM);
  }
  wipe();
}
