// What the parsers' fuzzers share. FUZZ_SEED picks other cases, and FUZZ_TIMES multiplies their number.
import fc from 'fast-check';
import { getEventHash } from 'nostr-tools/pure';
import { expect, test } from 'vitest';

const SEED = Number(process.env.FUZZ_SEED ?? 1);
const TIMES = Number(process.env.FUZZ_TIMES ?? 1);
/** A case that has not ended by then has hung. */
const CASE_MS = 10_000;

function withBytesAsText(key: string, value: unknown): unknown {
  return Buffer.isBuffer(this[key]) ? this[key].toString('latin1') : value;
}

/** A test of `runs` cases. `check` says how each ended, and all the `outcomes` must occur, or it is not reaching far. */
export function fuzz<Input>(
  name: string,
  { runs, outcomes }: { runs: number; outcomes: string[] },
  inputs: fc.Arbitrary<Input>,
  check: (input: Input) => string | Promise<string>,
): void {
  test(name, { timeout: 60_000 * TIMES }, async () => {
    const counts: Record<string, number> = {};
    const cases = inputs.map((input) => ({ input, [fc.toStringMethod]: () => JSON.stringify(input, withBytesAsText) }));
    const property = fc.asyncProperty(cases, async ({ input }) => {
      const outcome = await check(input);
      counts[outcome] = (counts[outcome] ?? 0) + 1;
    });
    await fc.assert(property, { seed: SEED, numRuns: runs * TIMES, timeout: CASE_MS });
    if (TIMES > 1) console.log(name, counts);
    expect(Object.keys(counts)).toEqual(expect.arrayContaining(outcomes));
  });
}

const bytes = (maxLength: number) => fc.uint8Array({ maxLength, size: 'max' }).map((each) => Buffer.from(each));

const EDGES = ['00', '01', '7f', '80', 'ff', '0a', 'c3', 'eda080', 'efbbbf', '00000000', '7fffffff', 'ffffffff'];
export const JSON_TOKENS = [...'"\\[]{},: -.', '\\u0000', '\\ud800', 'null', '0', '.5', 'e999', '"__proto__":0,'];

/** Changes bytes: overwrites, inserts, cuts out, or repeats a piece often enough to show what is not linear. */
export function damage(tokens: string[] = []): fc.Arbitrary<(valid: Buffer) => Buffer> {
  const pieces = [...EDGES.map((edge) => Buffer.from(edge, 'hex')), ...tokens.map((token) => Buffer.from(token))];
  const edit = fc.record({
    place: fc.oneof(fc.noBias(fc.nat()), fc.noBias(fc.nat()), fc.integer({ min: -24, max: 24 })),
    piece: fc.oneof(fc.constantFrom(...pieces), bytes(2)),
    cut: fc.constantFrom(undefined, undefined, undefined, 0, 0, 0, 1, 7, 64, Number.POSITIVE_INFINITY),
    times: fc.noBias(fc.nat(99)).map((n) => (n === 99 ? 20_000 : 1)),
  });
  const edits = fc.oneof(fc.tuple(edit), fc.array(edit, { minLength: 1, maxLength: 4 }));
  return edits.map(
    (all) => (valid) =>
      all.reduce((given, { place, piece, cut = piece.length, times }) => {
        const at = place < 0 ? Math.max(given.length + place, 0) : place % (given.length + 1);
        const put = Buffer.alloc(piece.length * times, piece.length > 0 ? piece : 0);
        return Buffer.concat([given.subarray(0, at), put, given.subarray(at + cut)]);
      }, valid),
  );
}

/** Mostly damaged copies of valid input, and also that input as it is, and noise. */
export function mutated(valid: fc.Arbitrary<Buffer>, tokens?: string[]): fc.Arbitrary<Buffer> {
  const damaged = fc.tuple(valid, damage(tokens)).map(([good, spoil]) => spoil(good));
  return fc.oneof({ arbitrary: valid, weight: 6 }, { arbitrary: damaged, weight: 8 }, bytes(64));
}

/** The sizes in which a stream brings its bytes, over and over. */
export const chunkSizes = fc.array(fc.constantFrom(65_536, 1, 3, 50, 700), { minLength: 2, maxLength: 4 });

export async function* inChunks(whole: Buffer, sizes: number[]): AsyncGenerator<Buffer> {
  for (let at = 0, n = 0; at < whole.length; n++) {
    const size = n < 50 ? sizes[n % sizes.length] : 65_536;
    yield whole.subarray(at, at + size);
    at += size;
  }
}

const GAPS = ['', '', '', '', ' ', '\t', '\r ', '  '];
export const gap = fc.constantFrom(...GAPS, '\n');

function spell(value: unknown, pick: <T>(...choices: T[]) => T): string {
  const spaced = (text: string) => pick(...GAPS) + text + pick(...GAPS);
  if (typeof value === 'string') {
    const escaped = (char: string) =>
      char.replace(/[\s\S]/g, (unit) => {
        const digits = unit.charCodeAt(0).toString(16).padStart(4, '0');
        return `\\u${pick(digits, digits.toUpperCase())}`;
      });
    const plain = (text: string) => JSON.stringify(text).slice(1, -1).replaceAll('/', pick('/', '\\/'));
    return `"${pick(false, false, true) ? [...value].map((char) => pick(plain, escaped)(char)).join('') : plain(value)}"`;
  }
  if (Number.isSafeInteger(value)) return pick(`${value}`, `${value}.0`, `${value}E+0`, value ? `${value}0e-1` : '-0');
  if (Array.isArray(value)) return `[${value.map((item) => spaced(spell(item, pick)))}]`;
  if (value === null || typeof value !== 'object') return JSON.stringify(value);
  const members: string[] = [];
  for (const [key, item] of Object.entries(value)) {
    const values = pick([item], [item], [item], [['overruled'], item]);
    const member = values.map((each) => `${spaced(spell(key, pick))}:${spaced(spell(each, pick))}`).join();
    members.splice(pick(members.length, 0), 0, member);
  }
  return `{${members}}`;
}

/** A value on one line of JSON, with odd escapes, numbers and spaces, and its keys out of order or given twice. */
export function spelled<Value>(values: fc.Arbitrary<Value>): fc.Arbitrary<{ value: Value; json: Buffer }> {
  return fc.tuple(values, fc.uint8Array({ minLength: 13, maxLength: 13 })).map(([value, dice]) => {
    let thrown = 0;
    return { value, json: Buffer.from(spell(value, (...choices) => choices[dice[thrown++ % 13] % choices.length])) };
  });
}

export const mutatedJson = (values: fc.Arbitrary<unknown>) =>
  mutated(
    spelled(values).map(({ json }) => json),
    JSON_TOKENS,
  );

/** The value of strict UTF-8 JSON, or nothing. */
export function plainJson(json: Uint8Array) {
  try {
    return JSON.parse(new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(json));
  } catch {
    return undefined;
  }
}

export const hex = (digits: number) =>
  fc.noBias(fc.nat()).map((n) => n.toString(16).padStart(8, '0').repeat(16).slice(0, digits));

const UNITS = [...'a"\\/[]{,\n\0\x1fé😀\u2028\ufffd', '\ud800', '\udc00', '\\u0001', '],"content":', '"id":"'];
export const text = fc.string({ unit: fc.constantFrom(...UNITS), maxLength: 6 });

/** With the id that nostr-tools gives it, and no real signature. */
export const event = fc
  .record({
    pubkey: hex(64),
    sig: hex(128),
    created_at: fc.oneof(fc.nat(), fc.maxSafeNat()),
    kind: fc.nat(65_535),
    tags: fc.array(fc.array(text, { minLength: 1, maxLength: 3 }), { maxLength: 3 }),
    content: text,
  })
  .map((fields) => ({ id: getEventHash({ ...fields }), ...fields }));

const NEAR_MISSES = [-1, 0, 1.5, 65_536, 2 ** 53, '', '1', 'A'.repeat(64), 'a'.repeat(63), null, true, [], [[]], {}];
export const junk = fc.oneof(fc.constantFrom<unknown>(...NEAR_MISSES), fc.jsonValue({ maxDepth: 1 }), text, hex(64));

function pathsIn(value: unknown): string[][] {
  const keys = typeof value === 'object' ? Object.keys(value ?? {}) : [];
  return keys.flatMap((key) => [[], ...pathsIn(value[key])].map((rest) => [key, ...rest]));
}

function put(value, [key, ...rest]: string[], other: unknown): unknown {
  if (key === undefined) return other;
  const member = put(value[key], rest, other);
  return Array.isArray(value) ? value.with(Number(key), member) : { ...value, [key]: member };
}

/** Objects as they are, or with junk in place of one value at any depth, or under one of the `otherKeys`. */
export function spoilt(objects: fc.Arbitrary<object>, otherKeys = ['other', '__proto__']): fc.Arbitrary<unknown> {
  const changed = fc.tuple(objects, fc.noBias(fc.nat()), junk).map(([object, choice, other]) => {
    const paths = [...pathsIn(object), ...otherKeys.map((key) => [key])];
    return put(object, paths[choice % paths.length], other);
  });
  return fc.oneof(objects, { arbitrary: changed, weight: 2 });
}
