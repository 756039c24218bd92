// Arithmetic modulo p = 2^256 - 2^32 - 977. Signing uses it on secrets, so nothing in this file may branch.
//
// An element is nine signed 32-bit limbs, worth the sum of limb[i] * 2^(29i). Two terms bound them:
//   reduced  limbs 0-7 lie in [-2^15, 2^29 + 2^15] and limb 8 in [-2^15, 2^24 + 2^15].
//   size m   |limb| <= m * (2^29 + 2^16) for limbs 0-7, and |limb 8| <= m * (2^24 + 2^16).
// A reduced element has size 1, and so has the difference of two. Otherwise sizes add, and 3 is the most that fits.
// Only `sub` gives a result that is not reduced. A result may overwrite an operand.

/** Bytes in an element. */
export const FIELD: usize = 36;
export const MASK: i64 = (1 << 29) - 1;
export const TOP_MASK: i64 = (1 << 24) - 1;

export function limb(a: usize, i: usize): i64 {
  return i64.load32_s(a + i * 4);
}

export function setLimb(r: usize, i: usize, value: i64): void {
  i64.store32(r + i * 4, value);
}

export function copy(r: usize, a: usize): void {
  v128.store(r, v128.load(a));
  v128.store(r, v128.load(a, 16), 16);
  store<i32>(r, load<i32>(a, 32), 32);
}

/** r = a - b, with no carries. */
export function sub(r: usize, a: usize, b: usize): void {
  v128.store(r, i32x4.sub(v128.load(a), v128.load(b)));
  v128.store(r, i32x4.sub(v128.load(a, 16), v128.load(b, 16)), 16);
  store<i32>(r, load<i32>(a, 32) - load<i32>(b, 32), 32);
}

/**
 * r = j * a + k * b, for sizes up to 3 and |j|, |k| <= 8. The sum has size at most 48, so under 2^6 is folded down from
 * limb 8 (2^256 = 8 * 2^29 + 977) and under 2^6 is carried into it. Limbs 0-7 end in [0, 2^29).
 */
export function combine(r: usize, j: i64, a: usize, k: i64, b: usize): void {
  const top = j * limb(a, 8) + k * limb(b, 8);
  const t0 = j * limb(a, 0) + k * limb(b, 0) + (top >> 24) * 977;
  const t1 = j * limb(a, 1) + k * limb(b, 1) + (top >> 24) * 8 + (t0 >> 29);
  const t2 = j * limb(a, 2) + k * limb(b, 2) + (t1 >> 29);
  const t3 = j * limb(a, 3) + k * limb(b, 3) + (t2 >> 29);
  const t4 = j * limb(a, 4) + k * limb(b, 4) + (t3 >> 29);
  const t5 = j * limb(a, 5) + k * limb(b, 5) + (t4 >> 29);
  const t6 = j * limb(a, 6) + k * limb(b, 6) + (t5 >> 29);
  const t7 = j * limb(a, 7) + k * limb(b, 7) + (t6 >> 29);
  setLimb(r, 0, t0 & MASK);
  setLimb(r, 1, t1 & MASK);
  setLimb(r, 2, t2 & MASK);
  setLimb(r, 3, t3 & MASK);
  setLimb(r, 4, t4 & MASK);
  setLimb(r, 5, t5 & MASK);
  setLimb(r, 6, t6 & MASK);
  setLimb(r, 7, t7 & MASK);
  setLimb(r, 8, (top & TOP_MASK) + (t7 >> 29));
}

/** r = k * a, within the bounds of `combine`. */
export function scale(r: usize, k: i64, a: usize): void {
  inline.always(combine(r, k, a, 0, a));
}

/** r = a - b, reduced. */
export function subReduced(r: usize, a: usize, b: usize): void {
  inline.always(combine(r, 1, a, -1, b));
}

/**
 * Reduces the 17 columns of a product whose operands' sizes multiply to at most 3.
 *
 * A column holds at most eight products of full limbs (column 8 has nine, but two have a top limb), so it is under
 * 8 * 3 * (2^29 + 2^16)^2 < 25 * 2^58. Carries (under 2^34) and folds (under 2^45) leave that below 2^63 = 32 * 2^58.
 * Column 16 is under 2^50, so h17 is under 2^21, `over` is under 2^40, and the last carry, into limb 2, is within 2^15.
 */
// biome-ignore format: the columns read best as two rows
function reduce(
  r: usize, c0: i64, c1: i64, c2: i64, c3: i64, c4: i64, c5: i64, c6: i64, c7: i64, c8: i64,
  h9: i64, c10: i64, c11: i64, c12: i64, c13: i64, c14: i64, c15: i64, c16: i64,
): void {
  const h10 = c10 + (h9 >> 29);
  const h11 = c11 + (h10 >> 29);
  const h12 = c12 + (h11 >> 29);
  const h13 = c13 + (h12 >> 29);
  const h14 = c14 + (h13 >> 29);
  const h15 = c15 + (h14 >> 29);
  const h16 = c16 + (h15 >> 29);
  const h17 = h16 >> 29;
  // 2^261 = 256 * 2^29 + 31264 (mod p), so each high limb lands on the columns nine and eight below it.
  const t0 = c0 + (h9 & MASK) * 31264;
  const t1 = c1 + (h10 & MASK) * 31264 + (h9 & MASK) * 256 + (t0 >> 29);
  const t2 = c2 + (h11 & MASK) * 31264 + (h10 & MASK) * 256 + (t1 >> 29);
  const t3 = c3 + (h12 & MASK) * 31264 + (h11 & MASK) * 256 + (t2 >> 29);
  const t4 = c4 + (h13 & MASK) * 31264 + (h12 & MASK) * 256 + (t3 >> 29);
  const t5 = c5 + (h14 & MASK) * 31264 + (h13 & MASK) * 256 + (t4 >> 29);
  const t6 = c6 + (h15 & MASK) * 31264 + (h14 & MASK) * 256 + (t5 >> 29);
  const t7 = c7 + (h16 & MASK) * 31264 + (h15 & MASK) * 256 + (t6 >> 29);
  const t8 = c8 + h17 * 31264 + (h16 & MASK) * 256 + (t7 >> 29);
  // What stands at 2^256 and above, where h17's share of column 9 is worth 256 * 2^5.
  const over = (t8 >> 24) + (h17 << 13);
  const u0 = (t0 & MASK) + over * 977;
  const u1 = (t1 & MASK) + over * 8 + (u0 >> 29);
  setLimb(r, 0, u0 & MASK);
  setLimb(r, 1, u1 & MASK);
  setLimb(r, 2, (t2 & MASK) + (u1 >> 29));
  setLimb(r, 3, t3 & MASK);
  setLimb(r, 4, t4 & MASK);
  setLimb(r, 5, t5 & MASK);
  setLimb(r, 6, t6 & MASK);
  setLimb(r, 7, t7 & MASK);
  setLimb(r, 8, t8 & TOP_MASK);
}

/** r = a * b, where the sizes multiply to at most 3. */
export function mul(r: usize, a: usize, b: usize): void {
  const a0 = limb(a, 0);
  const a1 = limb(a, 1);
  const a2 = limb(a, 2);
  const a3 = limb(a, 3);
  const a4 = limb(a, 4);
  const a5 = limb(a, 5);
  const a6 = limb(a, 6);
  const a7 = limb(a, 7);
  const a8 = limb(a, 8);
  const b0 = limb(b, 0);
  const b1 = limb(b, 1);
  const b2 = limb(b, 2);
  const b3 = limb(b, 3);
  const b4 = limb(b, 4);
  const b5 = limb(b, 5);
  const b6 = limb(b, 6);
  const b7 = limb(b, 7);
  const b8 = limb(b, 8);
  inline.always(
    reduce(
      r,
      a0 * b0,
      a0 * b1 + a1 * b0,
      a0 * b2 + a1 * b1 + a2 * b0,
      a0 * b3 + a1 * b2 + a2 * b1 + a3 * b0,
      a0 * b4 + a1 * b3 + a2 * b2 + a3 * b1 + a4 * b0,
      a0 * b5 + a1 * b4 + a2 * b3 + a3 * b2 + a4 * b1 + a5 * b0,
      a0 * b6 + a1 * b5 + a2 * b4 + a3 * b3 + a4 * b2 + a5 * b1 + a6 * b0,
      a0 * b7 + a1 * b6 + a2 * b5 + a3 * b4 + a4 * b3 + a5 * b2 + a6 * b1 + a7 * b0,
      a0 * b8 + a1 * b7 + a2 * b6 + a3 * b5 + a4 * b4 + a5 * b3 + a6 * b2 + a7 * b1 + a8 * b0,
      a1 * b8 + a2 * b7 + a3 * b6 + a4 * b5 + a5 * b4 + a6 * b3 + a7 * b2 + a8 * b1,
      a2 * b8 + a3 * b7 + a4 * b6 + a5 * b5 + a6 * b4 + a7 * b3 + a8 * b2,
      a3 * b8 + a4 * b7 + a5 * b6 + a6 * b5 + a7 * b4 + a8 * b3,
      a4 * b8 + a5 * b7 + a6 * b6 + a7 * b5 + a8 * b4,
      a5 * b8 + a6 * b7 + a7 * b6 + a8 * b5,
      a6 * b8 + a7 * b7 + a8 * b6,
      a7 * b8 + a8 * b7,
      a8 * b8,
    ),
  );
}

/** r = a * a, for size 1. */
export function sqr(r: usize, a: usize): void {
  const a0 = limb(a, 0);
  const a1 = limb(a, 1);
  const a2 = limb(a, 2);
  const a3 = limb(a, 3);
  const a4 = limb(a, 4);
  const a5 = limb(a, 5);
  const a6 = limb(a, 6);
  const a7 = limb(a, 7);
  const a8 = limb(a, 8);
  const d0 = a0 * 2;
  const d1 = a1 * 2;
  const d2 = a2 * 2;
  const d3 = a3 * 2;
  const d4 = a4 * 2;
  const d5 = a5 * 2;
  const d6 = a6 * 2;
  const d7 = a7 * 2;
  inline.always(
    reduce(
      r,
      a0 * a0,
      d0 * a1,
      d0 * a2 + a1 * a1,
      d0 * a3 + d1 * a2,
      d0 * a4 + d1 * a3 + a2 * a2,
      d0 * a5 + d1 * a4 + d2 * a3,
      d0 * a6 + d1 * a5 + d2 * a4 + a3 * a3,
      d0 * a7 + d1 * a6 + d2 * a5 + d3 * a4,
      d0 * a8 + d1 * a7 + d2 * a6 + d3 * a5 + a4 * a4,
      d1 * a8 + d2 * a7 + d3 * a6 + d4 * a5,
      d2 * a8 + d3 * a7 + d4 * a6 + a5 * a5,
      d3 * a8 + d4 * a7 + d5 * a6,
      d4 * a8 + d5 * a7 + a6 * a6,
      d5 * a8 + d6 * a7,
      d6 * a8 + a7 * a7,
      d7 * a8,
      a8 * a8,
    ),
  );
}
