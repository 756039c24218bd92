// Secret multiples of G, for signing. No branch and no address depends on a scalar: each row of the table is read whole,
// and the addition has no special cases. The points here are projective: (X, Y, Z) stands for (X / Z, Y / Z).
import { combine, copy, FIELD, mul, scale, sub } from './field';
import { MINUS_G } from './lift';
import { AFFINE, ONE, Y, Z } from './point';
import { invert } from './power';
import { bitsAt, SCALAR } from './scalar';

const WIDTH: i32 = 5;
const ROWS: i32 = 52;
export const BASE_CAPACITY: i32 = 64;
const ENTRIES: i32 = 1 << WIDTH;
const PROJECTIVE: usize = 3 * FIELD;

export const SCALARS = heap.alloc(BASE_CAPACITY * SCALAR);
export const POINTS = heap.alloc(BASE_CAPACITY * AFFINE);
/** Entry d of row i is (d + 1) * 32^i * G, so that none is infinite. */
const TABLE = heap.alloc(ROWS * ENTRIES * AFFINE);
const SUMS = heap.alloc(BASE_CAPACITY * PROJECTIVE);
const DIGITS = memory.data(i32(SCALAR) + 4);
const ENTRY = memory.data(i32(AFFINE));
const XX = memory.data(i32(FIELD));
const YY = memory.data(i32(FIELD));
const XY = memory.data(i32(FIELD));
const YZ = memory.data(i32(FIELD));
const XZ = memory.data(i32(FIELD));
const A = memory.data(i32(FIELD));
const B = memory.data(i32(FIELD));
let tabulated = false;

function setInfinite(p: usize): void {
  memory.fill(p, 0, PROJECTIVE);
  copy(p + Y, ONE);
}

/**
 * p += q, for any p and an affine q: algorithm 8 of Renes, Costello and Batina's complete formulas, with 3b = 21.
 * No sum has a size above 42, which `combine` can reduce.
 */
function add(p: usize, q: usize): void {
  mul(XX, p, q);
  mul(YY, p + Y, q + Y);
  inline.always(combine(A, 1, p, 1, p + Y));
  inline.always(combine(B, 1, q, 1, q + Y));
  mul(XY, A, B);
  sub(XY, XY, XX);
  sub(XY, XY, YY); // of size 2
  mul(YZ, q + Y, p + Z);
  inline.always(combine(YZ, 1, YZ, 1, p + Y));
  mul(XZ, q, p + Z);
  inline.always(combine(XZ, 21, XZ, 21, p));
  scale(XX, 3, XX);
  inline.always(combine(p + Y, 1, YY, -21, p + Z));
  inline.always(combine(p + Z, 1, YY, 21, p + Z));
  mul(A, XY, p + Y);
  mul(B, YZ, XZ);
  inline.always(combine(p, 1, A, -1, B));
  mul(A, p + Y, p + Z);
  mul(B, XZ, XX);
  inline.always(combine(p + Y, 1, A, 1, B));
  mul(A, p + Z, YZ);
  mul(B, XX, XY);
  inline.always(combine(p + Z, 1, A, 1, B));
}

/** Writes the first sums as affine points, with one inversion. None may be infinite. */
function writeAffine(points: usize, count: i32): void {
  copy(A, ONE);
  for (let i = 0; i < count; i++) {
    copy(points + i * AFFINE, A);
    mul(A, A, SUMS + i * PROJECTIVE + Z);
  }
  invert(A, A);
  for (let i = count - 1; i >= 0; i--) {
    const sum = SUMS + i * PROJECTIVE;
    mul(B, A, points + i * AFFINE);
    mul(A, A, sum + Z);
    mul(points + i * AFFINE, sum, B);
    mul(points + i * AFFINE + Y, sum + Y, B);
  }
}

function tabulate(): void {
  copy(ENTRY, MINUS_G);
  scale(ENTRY + Y, -1, MINUS_G + Y);
  for (let row = 0; row < ROWS; row++) {
    for (let i = 0; i < ENTRIES; i++) {
      const sum = SUMS + i * PROJECTIVE;
      if (i === 0) setInfinite(sum);
      else memory.copy(sum, sum - PROJECTIVE, PROJECTIVE);
      add(sum, ENTRY);
    }
    writeAffine(TABLE + row * ENTRIES * AFFINE, ENTRIES);
    memory.copy(ENTRY, TABLE + ((row + 1) * ENTRIES - 1) * AFFINE, AFFINE);
  }
  tabulated = true;
}

function pick(row: usize, digit: i32): void {
  const wanted = i32x4.splat(digit);
  let a = i32x4.splat(0);
  let b = a;
  let c = a;
  let d = a;
  let e = a;
  for (let i = 0; i < ENTRIES; i++) {
    const mask = i32x4.eq(i32x4.splat(i), wanted);
    const entry = row + i * AFFINE;
    a = v128.bitselect(v128.load(entry), a, mask);
    b = v128.bitselect(v128.load(entry, 16), b, mask);
    c = v128.bitselect(v128.load(entry, 32), c, mask);
    d = v128.bitselect(v128.load(entry, 48), d, mask);
    e = v128.bitselect(v128.load(entry, 56), e, mask);
  }
  v128.store(ENTRY, a);
  v128.store(ENTRY, b, 16);
  v128.store(ENTRY, c, 32);
  v128.store(ENTRY, d, 48);
  v128.store(ENTRY, e, 56);
}

/**
 * For each k of `SCALARS`, which it wipes, writes (k + c) * G in `POINTS`. c has the digit 1 in every row, and no k + c
 * may be 0 (mod n).
 */
export function multiplyBase(count: i32): void {
  if (!tabulated) tabulate();
  for (let i = 0; i < count; i++) {
    const sum = SUMS + i * PROJECTIVE;
    memory.copy(DIGITS, SCALARS + i * SCALAR, SCALAR);
    setInfinite(sum);
    for (let row = 0; row < ROWS; row++) {
      pick(TABLE + row * ENTRIES * AFFINE, bitsAt(DIGITS, row * WIDTH, WIDTH));
      add(sum, ENTRY);
    }
  }
  writeAffine(POINTS, count);
  memory.fill(SCALARS, 0, count * SCALAR);
  memory.fill(DIGITS, 0, SCALAR);
  memory.fill(ENTRY, 0, AFFINE);
  memory.fill(SUMS, 0, count * PROJECTIVE);
}
