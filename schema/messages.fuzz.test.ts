import fc from 'fast-check';
import { getEventHash, validateEvent } from 'nostr-tools/pure';
import { describe, expect, test } from 'vitest';
import {
  event,
  fuzz,
  gap,
  hex,
  junk,
  mutatedJson,
  plainJson,
  spelled,
  spoilt,
  text,
} from '../relay/test/properties/fuzz.ts';
import * as model from '../relay/test/properties/model.ts';
import { type NostrEvent, readEvent, serializeEvent } from './event.ts';
import { matches, readFilters } from './filter.ts';
import { readJson } from './json.ts';
import { DEFAULT_LIMITS } from './limits.ts';
import { eventHead, readMessage, refusalFrame, salvageMessage, toBody } from './messages.ts';
import { Refusal } from './reasons.ts';
import { matchesSearch, readSearch, type Search } from './search.ts';
import { wordsOf } from './search-words.ts';
import { readClaim } from './signatures/claim.ts';

const FIELDS = ['id', 'pubkey', 'sig', 'created_at', 'kind', 'tags', 'content'];
const isHex = (digits: number) => (value) => typeof value === 'string' && RegExp(`^[0-9a-f]{${digits}}$`).test(value);
const isKind = (value) => Number.isInteger(value) && value >= 0 && value < 65_536;

describe('messages', () => {
  const deep = fc.nat(20_000).map((depth) => Buffer.from(`["REQ","a",${'['.repeat(depth)}${']'.repeat(depth)}]`));
  const messages = mutatedJson(
    fc.oneof(
      fc.tuple(fc.constantFrom('EVENT', 'AUTH'), fc.oneof(event, junk)),
      fc.tuple(fc.constantFrom('REQ', 'COUNT', 'CLOSE', 'NEG-OPEN', 'NEG-MSG'), fc.oneof(text, junk), junk),
      junk,
    ),
  );
  const SHAPES = { OK: 'string,boolean,string', CLOSED: 'string,string', 'NEG-ERR': 'string,string', NOTICE: 'string' };
  const REFUSAL = new Refusal('invalid', 'no');

  fuzz(
    'a message is read as JSON.parse reads it, and whatever it is, can be refused in a well-formed frame',
    { runs: 600, outcomes: ['read', ...Object.keys(SHAPES)] },
    fc.oneof({ arbitrary: messages, weight: 100 }, deep),
    (bytes) => {
      const [read, plain] = [readMessage(bytes, 30_000), plainJson(bytes)];
      const refused = read instanceof Refusal;
      if (bytes.length <= 16_384) {
        expect(!refused).toBe(Array.isArray(plain) && typeof plain[0] === 'string');
        if (!refused) expect(read.slice(0, 2)).toEqual(plain.slice(0, 2));
      }
      const frame = refused ? refusalFrame(salvageMessage(bytes), read) : refusalFrame(read, REFUSAL);
      const [verb, ...parts] = JSON.parse(frame);
      expect(parts.map((part) => typeof part).join()).toBe(SHAPES[verb]);
      expect(parts.at(-1)).toMatch(/^invalid: ./);
      expect(frame.isWellFormed()).toBe(true);
      return refused ? verb : 'read';
    },
  );

  fuzz(
    'a message that is refused unread is answered under its own id',
    { runs: 100, outcomes: ['answered'] },
    fc.tuple(spelled(text), event, gap, gap),
    ([subscription, sent, a, b]) => {
      const request = `${a}[${b}"REQ"${a},${b}${subscription.json}${a},{}]`;
      expect(salvageMessage(Buffer.from(request))).toEqual(['REQ', subscription.value]);
      const { id, ...rest } = sent;
      const message = `["EVENT",${JSON.stringify(rest).slice(0, -1)},"id"${a}:${b}"${id}"}]`;
      expect(salvageMessage(Buffer.from(message))).toEqual(['EVENT', { id }]);
      return 'answered';
    },
  );

  test('a subscription id with escapes gets its CLOSED, at its longest too', () => {
    expect(salvageMessage(Buffer.from('["REQ","feed\\/caf\\u00e9",{'))).toEqual(['REQ', 'feed/café']);
    const longest = '\x01'.repeat(DEFAULT_LIMITS.maxSubidLength);
    expect(salvageMessage(Buffer.from(JSON.stringify(['COUNT', longest])))).toEqual(['COUNT', longest]);
  });

  test('an event with two spaces after each colon gets its OK', () => {
    const id = 'a'.repeat(64);
    expect(salvageMessage(Buffer.from(`["EVENT",{"id":  "${id}"`))).toEqual(['EVENT', { id }]);
  });

  test('Latin-1 is refused, not read with its letters lost, and a byte order mark is named', () => {
    expect(readJson(Buffer.from('{"#t":["café"]}', 'latin1'))).toMatchObject({ cause: 'the text is not UTF-8' });
    expect(readJson(Buffer.from('\ufeff{}', 'utf16le'))).toMatchObject({ cause: 'the text is not UTF-8' });
    expect(readJson(Buffer.from('\ufeff{}'))).toMatchObject({ cause: expect.stringContaining('byte order mark') });
    expect(readJson(Buffer.from('"\ufffd"'))).toBe('\ufffd');
  });
});

describe('events', () => {
  const isEvent = (value) =>
    validateEvent(value) &&
    isHex(64)(value.id) &&
    isHex(128)(value.sig) &&
    isKind(value.kind) &&
    Number.isSafeInteger(value.created_at) &&
    value.created_at >= 0 &&
    value.tags.every(({ length }) => length > 0);

  fuzz(
    'however an event is spelled, it has one stored text, its id holds, and it comes back whole from its frame',
    { runs: 200, outcomes: ['same'] },
    fc.tuple(spelled(event), text),
    ([{ value, json }, subscription]) => {
      const stored = serializeEvent(readEvent(readJson(json)) as NostrEvent);
      expect(stored).toBe(JSON.stringify(value, FIELDS));
      expect(readClaim(stored)?.id).toBe(value.id);
      const frame = Buffer.concat([Buffer.from(eventHead(subscription)), toBody(stored)]);
      expect(plainJson(frame)).toEqual(['EVENT', subscription, value]);
      return 'same';
    },
  );

  fuzz(
    'a damaged event is taken, and its id believed, just when nostr-tools and NIP-01 would',
    { runs: 600, outcomes: ['refused', 'right id', 'wrong id'] },
    mutatedJson(spoilt(event)),
    (bytes) => {
      const [read, plain] = [readEvent(readJson(bytes)), plainJson(bytes)];
      expect(read instanceof Refusal).toBe(!isEvent(plain));
      if (read instanceof Refusal) return 'refused';
      const stored = serializeEvent(read);
      expect(stored).toBe(JSON.stringify(plain, FIELDS));
      const right = getEventHash(plain) === plain.id;
      expect(readClaim(stored) !== undefined).toBe(right);
      return right ? 'right id' : 'wrong id';
    },
  );
});

describe('filters', () => {
  const key = fc.constantFrom(...fc.sample(hex(64), { seed: 1, numRuns: 3 }));
  const [kind, word] = [fc.constantFrom(0, 1, 65_535), fc.constantFrom('', 'a', '\0')];
  const tags = fc.array(fc.tuple(fc.constantFrom('t', 'T', 'tt'), word), { maxLength: 3 });
  const events = fc.sample(fc.record({ id: key, pubkey: key, kind, created_at: fc.nat(2), tags }), {
    seed: 1,
    numRuns: 40,
    unbiased: true,
  }) as NostrEvent[];
  const number = fc.constantFrom(0, 1, 2, 1.5, 1e300, null);
  const list = (item: fc.Arbitrary<unknown>) => fc.array(item, { maxLength: 3 });
  const conditions = {
    ...{ ids: list(key), authors: list(key), kinds: list(kind), '#t': list(word), '#T': list(word) },
    ...{ since: number, until: number, limit: number },
  };
  const filters = fc
    .tuple(
      fc.subarray(Object.keys(conditions), { maxLength: 3 }),
      fc.record(conditions),
      fc.oneof(fc.constant({}), fc.record({ until: number, before_id: key })),
    )
    .map(([names, all, page]) => ({ ...Object.fromEntries(names.map((name) => [name, all[name]])), ...page }));

  function holds(name: string, value): boolean {
    const each = (isItem) => Array.isArray(value) && value.every(isItem);
    if (/^(ids|authors)$/.test(name)) return each(isHex(64));
    if (/^(since|until|limit)$/.test(name)) return typeof value === 'number' && value >= 0;
    if (/^#[a-zA-Z]$/.test(name)) return each((item) => typeof item === 'string');
    return name === 'kinds' ? each(isKind) : name === 'before_id' && isHex(64)(value);
  }

  fuzz(
    'a filter is refused if any condition is malformed, and otherwise matches what the model does',
    { runs: 800, outcomes: ['invalid', 'unsupported', 'some', 'none'] },
    mutatedJson(spoilt(filters, ['before_id', '#', '#tt', '__proto__'])),
    (bytes) => {
      const plain = plainJson(bytes);
      if (plain === undefined) return 'not JSON';
      const read = readFilters([plain], DEFAULT_LIMITS);
      const given = Object.entries(plain ?? {}).filter(([, value]) => value !== null);
      const wire = Object.fromEntries(given) as model.WireFilter;
      const sound =
        Object.prototype.toString.call(plain) === '[object Object]' &&
        given.every(([name, value]) => holds(name, value));
      if (read instanceof Refusal) {
        expect(sound && (!wire.before_id || Number.isInteger(wire.until))).toBe(false);
        return read.prefix;
      }
      expect(sound).toBe(true);
      expect(read[0].limit).toBe(Math.floor(Math.min(wire.limit ?? 500, 2000)));
      const found = events.map((each) => matches(read[0], each));
      expect(found.join()).toBe(events.map((each) => model.matches(wire, each)).join());
      return found.includes(true) ? 'some' : 'none';
    },
  );

  test('before_id with a fractional until is refused, and does not hide events of the second before', () => {
    const read = readFilters([{ until: 1.5, before_id: 'f'.repeat(64) }], DEFAULT_LIMITS);
    expect(read).toMatchObject({ cause: expect.stringContaining('whole seconds') });
  });
});

describe('searches', () => {
  const units = [...' \t\n"“”„-:.aZ9éßΣİ测ー😀ﷺ\0\u0301\u00a0\u200b\u200d\ufeff', '\ud800', 'lang:en', 'nostr:'];
  const typed = fc.string({ unit: fc.oneof(fc.constantFrom(...units), fc.string({ unit: 'binary', maxLength: 1 })) });
  const finds = (search: unknown, content: string) => matchesSearch(search as Search, { kind: 1, tags: [], content });

  fuzz(
    'any text is refused or read, and without operators it finds the note that it was copied from, if it has words',
    { runs: 800, outcomes: ['refused', 'blank', 'operators', 'words', 'no words'] },
    fc.tuple(typed, fc.constantFrom(1, 1, 1, 1, 1, 100), fc.constantFrom(undefined, 'prefix')),
    ([piece, times, mode]) => {
      const content = piece.repeat(times);
      const search = readSearch(content, mode, 1);
      if (search instanceof Refusal) return 'refused';
      expect(search === undefined).toBe(content.trim() === '');
      if (!search) return 'blank';
      // They reach Postgres as lexemes.
      for (const { words } of [...search.wanted, ...search.excluded]) expect(words.join('')).not.toMatch(/[\0\s'\\|]/);
      if (/[-:]/.test(content)) return 'operators';
      const worded = wordsOf(content).length > 0;
      expect(finds(search, content)).toBe(worded);
      return worded ? 'words' : 'no words';
    },
  );

  test('a closing quote alone finds nothing, and ”such quotes” make a phrase', () => {
    expect(finds(readSearch('”', undefined, 1), 'anything')).toBe(false);
    expect(finds(readSearch('”release notes”', undefined, 1), 'notes on the release')).toBe(false);
  });

  test('U+FEFF parts a word in a search no more than it does in a note', () => {
    expect(finds(readSearch('gar\ufeffden', undefined, 1), 'gar\ufeffden')).toBe(true);
  });
});
