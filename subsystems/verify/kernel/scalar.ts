// Scalars, as little-endian 32-bit words. Sums of products are never reduced modulo n, because `split` takes them whole.

/** Bytes in a scalar of 256 bits. */
export const SCALAR: usize = 32;
/** Bytes in a sum of up to 2^12 products of a 128-bit weight and a scalar, which is under 2^396. */
export const WIDE: usize = 52;
/** Bytes in a half: a magnitude under 2^128, a word of zeros for `bitsAt` to run into, and a sign. */
export const HALF: usize = 24;

export const ORDER = memory.data<u32>([
  0xd0364141, 0xbfd25e8c, 0xaf48a03b, 0xbaaedce6, 0xfffffffe, 0xffffffff, 0xffffffff, 0xffffffff,
]);

// (a1, b1) and (a2, b2) are short vectors with a + b * lambda = 0 (mod n). b2 equals a1. These are modulo 2^160.
const MINUS_A1 = memory.data<u32>([0x6d7b14eb, 0x17936f1b, 0x582b9432, 0xcf792dde, 0xffffffff]);
const MINUS_A2 = memory.data<u32>([0x62bb3028, 0xa83eef72, 0x571d0c09, 0xeb35af08, 0xfffffffe]);
const MINUS_B1 = memory.data<u32>([0x0abfe4c3, 0x6f547fa9, 0x010e8828, 0xe4437ed6, 0x00000000]);
// 2^416 * b2 / n and 2^416 * -b1 / n, rounded.
const G1 = memory.data<u32>([
  0xea815bd7, 0x45dbb030, 0xe893209a, 0x71e8ca7f, 0x3daa8a14, 0x9284eb15, 0xe86c90e4, 0xa7d46bcd, 0x3086d221,
]);
const G2 = memory.data<u32>([
  0x4668336a, 0x8ac47f71, 0x1571b4ae, 0x9df506c6, 0x221208ac, 0x0abfe4c4, 0x6f547fa9, 0x010e8828, 0xe4437ed6,
]);

const C1 = memory.data(i32(WIDE) + 20);
const C2 = memory.data(i32(WIDE) + 20);

/** r += a * b, dropping what does not fit. Lengths are in bytes. A step is at most (2^32 - 1)^2 + 2 * (2^32 - 1) < 2^64. */
function mulAdd(r: usize, rLength: usize, a: usize, aLength: usize, b: usize, bLength: usize): void {
  for (let i: usize = 0; i < aLength; i += 4) {
    const word = u64(load<u32>(a + i));
    let carry: u64 = 0;
    for (let j: usize = 0; i + j < rLength && (j < bLength || carry !== 0); j += 4) {
      carry += u64(load<u32>(r + i + j));
      if (j < bLength) carry += word * u64(load<u32>(b + j));
      store<u32>(r + i + j, u32(carry));
      carry >>= 32;
    }
  }
}

/** Reads 32 big-endian bytes. */
export function readScalar(r: usize, bytes: usize): void {
  for (let i: usize = 0; i < SCALAR; i += 8) store<u64>(r + i, bswap<u64>(load<u64>(bytes + 24 - i)));
}

export function isBelowOrder(a: usize): bool {
  let i = SCALAR - 4;
  while (i > 0 && load<u32>(a + i) === load<u32>(ORDER + i)) i -= 4;
  return load<u32>(a + i) < load<u32>(ORDER + i);
}

/** wide += weight * scalar, where the weight is a half that is not negative. */
export function addWeighted(wide: usize, weight: usize, scalar: usize): void {
  mulAdd(wide, WIDE, weight, 16, scalar, SCALAR);
}

/** The low 160 bits of wide * g / 2^416, rounded. */
function roundedQuotient(product: usize, wide: usize, g: usize): usize {
  memory.fill(product, 0, WIDE + 20);
  store<u8>(product + WIDE - 1, 0x80);
  mulAdd(product, WIDE + 20, g, 36, wide, WIDE);
  return product + WIDE;
}

/** Turns 160 bits of two's complement into a half. */
function separateSign(half: usize): void {
  const negative = load<i32>(half, 16) < 0;
  store<u32>(half, u32(negative), 20);
  if (!negative) return;
  const low = load<u64>(half);
  store<u64>(half, -low);
  store<u64>(half, ~load<u64>(half, 8) + u64(low === 0), 8);
  store<u32>(half, 0, 16);
}

/**
 * Finds halves with k1 + k2 * lambda = wide (mod n), by taking the nearest lattice point from (wide, 0).
 * Each quotient is off by under 1/2 + 2^-21, so |k1| and |k2| are at most that times |a1| + |a2| and |b1| + |b2|:
 * under 0.64 * 2^128. Results so small are exact when worked out modulo 2^160.
 */
export function split(k1: usize, k2: usize, wide: usize): void {
  const c1 = roundedQuotient(C1, wide, G1);
  const c2 = roundedQuotient(C2, wide, G2);
  memory.copy(k1, wide, 20);
  mulAdd(k1, 20, c1, 20, MINUS_A1, 20);
  mulAdd(k1, 20, c2, 20, MINUS_A2, 20);
  separateSign(k1);
  memory.fill(k2, 0, 20);
  mulAdd(k2, 20, c1, 20, MINUS_B1, 20);
  mulAdd(k2, 20, c2, 20, MINUS_A1, 20);
  separateSign(k2);
}

export function isNegative(half: usize): bool {
  return load<u32>(half, 20) !== 0;
}

/** Up to 25 bits of a half's magnitude, from a position up to 128, or of any number with a word of zeros behind it. */
export function bitsAt(half: usize, position: i32, count: i32): i32 {
  return (load<u32>(half + (position >> 3)) >> (position & 7)) & ((1 << count) - 1);
}
