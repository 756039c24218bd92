// Keys, events and filters from small pools, so that they collide.
import { hash } from 'node:crypto';
import fc from 'fast-check';
import type { EventTemplate, NostrEvent } from '../../../schema/event.ts';
import { type Key, newKey } from '../support/keys.ts';
import type { WireFilter } from './model.ts';

export const SEED = 20_270_103;
/** Multiplies the number of cases. */
export const TIMES = Number(process.env.FUZZ_TIMES ?? 1);
export const EPOCH = 1_700_000_000;

export const KEYS = Array.from({ length: 40 }, (_, i) => newKey(hash('sha256', `key ${i}`, 'buffer')));
export const pubkeysOf = (keys: Key[]) => keys.map((key) => key.pubkey);

export interface Unsigned extends EventTemplate {
  key: Key;
}

export const sign = ({ key, ...template }: Unsigned) => key.sign(template);

/** Two events of one second whose ids share their first 20 bits, which is all of an id that the indexes hold. */
export function signTwins(first: Unsigned, second: Unsigned): NostrEvent[] {
  const pair = [first, { ...second, created_at: first.created_at }];
  const tried = [new Map<string, string>(), new Map<string, string>()];
  for (let n = 0; ; n++) {
    const { key, created_at, kind, tags } = pair[n % 2];
    const content = `${pair[n % 2].content} ${n}`;
    const prefix = hash('sha256', JSON.stringify([0, key.pubkey, created_at, kind, tags, content])).slice(0, 5);
    tried[n % 2].set(prefix, content);
    if (tried[1 - (n % 2)].has(prefix))
      return pair.map((twin, i) => sign({ ...twin, content: tried[i].get(prefix) ?? '' }));
  }
}

const mostly = <T>(common: fc.Arbitrary<T>, rare: fc.Arbitrary<T>, weight = 4) =>
  fc.oneof({ arbitrary: common, weight }, { arbitrary: rare, weight: 1 });

/** Texts that UTF-8, Postgres or a careless digest would confuse with one another. */
export const AWKWARD = ['', '\0', 'a\0', 'a\0b', '\ud800', '\ud801', '\ufffd', 'A', 'a"]', 'a\n', 'é'.repeat(2000)];

const MANY_KINDS = Array.from({ length: 36 }, (_, i) => 1100 + i);
const key = mostly(fc.constantFrom(...KEYS.slice(0, 3)), fc.constantFrom(...KEYS), 2);
const pubkey = key.map((each) => each.pubkey);
const kind = mostly(
  fc.constantFrom(1, 1, 1, 1, 7, 4, 1059, 30_023),
  fc.oneof(fc.constantFrom(0, 3, 10_002, 20_001, 21_059, 65_535), fc.constantFrom(...MANY_KINDS)),
  3,
);
const second = mostly(
  fc.constantFrom(EPOCH, EPOCH + 1, EPOCH + 2),
  fc.oneof(fc.integer({ min: EPOCH - 20, max: EPOCH + 20 }), fc.constantFrom(0, 1)),
  2,
);
const text = mostly(fc.constantFrom('a', 'b'), fc.constantFrom(...AWKWARD), 2);
const tag = fc.oneof(
  { arbitrary: fc.tuple(fc.constantFrom('t', 't', 'T', 'd', 'tt'), text), weight: 4 },
  { arbitrary: fc.tuple(fc.constant('p'), mostly(pubkey, text, 6)), weight: 3 },
  fc.tuple(fc.constant('t'), text, text),
  fc.constantFrom(['t'], ['p'], ['d'], ['expiration', '99999999999']),
);
const unsigned = fc.record({ key, kind, created_at: second, tags: fc.array(tag, { maxLength: 5 }), content: text });

/** Signed once and reused, since signing is the slow part. Half of the twins also match the same filters. */
export function signPool(singles: number, twins: number): NostrEvent[] {
  const drafts = fc
    .sample(unsigned, { seed: SEED, numRuns: singles + 2 * twins, unbiased: true })
    .map((draft, i) => ({ ...draft, content: `${i}${draft.content}` }));
  const pairs = Array.from({ length: twins }, (_, i) => signTwins(drafts[2 * i], drafts[2 * i + (i % 2)]));
  return [...pairs.flat(), ...drafts.slice(2 * twins).map(sign)];
}

/** Filters over a pool. */
export function filterOver(pool: NostrEvent[]): fc.Arbitrary<WireFilter> {
  const event = fc.constantFrom(...pool);
  const list = <T>(item: fc.Arbitrary<T>, maxLength = 3) =>
    mostly(fc.array(item, { minLength: 1, maxLength, size: 'max' }), fc.constant<T[]>([]), 25);
  const sometimes = <T>(value: fc.Arbitrary<T>, oneIn: number) => mostly(fc.constant(undefined), value, oneIn - 1);
  const conditions = fc.record({
    ids: sometimes(
      list(
        event.map(({ id }) => id),
        120,
      ),
      10,
    ),
    authors: sometimes(mostly(list(pubkey), fc.subarray(pubkeysOf(KEYS), { minLength: 33 }), 2), 3),
    kinds: sometimes(
      fc.oneof(
        list(kind),
        list(kind),
        list(fc.constantFrom(4, 1059)),
        list(fc.constantFrom(0, 3, 10_002, 30_023)),
        fc.subarray([1, 7, ...MANY_KINDS], { minLength: 33 }),
      ),
      2,
    ),
    '#t': sometimes(list(text, 5), 3),
    '#T': sometimes(list(text), 12),
    '#d': sometimes(list(text), 12),
    '#p': sometimes(list(pubkey), 6),
    since: sometimes(second, 6),
    limit: mostly(fc.integer({ min: 1, max: 30 }), fc.constantFrom(undefined, undefined, 0, 1, 2, 100), 2),
  });
  const end = fc.oneof(
    second.map((until) => ({ until })),
    event.map(({ created_at, id }) => ({ until: created_at, before_id: id })),
  );
  return fc.tuple(conditions, sometimes(end, 4)).map(([a, b]) => JSON.parse(JSON.stringify({ ...a, ...b })));
}

export const requestOver = (pool: NostrEvent[]) => fc.array(filterOver(pool), { minLength: 1, maxLength: 3 });
