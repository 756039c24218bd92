import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Failure } from '../../../schema/failure.ts';
import { fuzz, mutated } from '../../test/properties/fuzz.ts';
import { ROUTER_FILE_BYTES, readRouterFile } from './router-file.ts';

const DIRECTIONS = { down: 'pull', up: 'push', both: 'both' };
const TOKENS = [...'{}[]"\'=:,.+#\\(*', '+=', '/*', '*/', '//', 'delete', '__proto__', '\\u{110000}', 'a.', '[[', '\r'];

const stream = fc.record({
  dir: fc.constantFrom(...Object.keys(DIRECTIONS)),
  urls: fc.uniqueArray(fc.constantFrom('wss://a.test/', 'wss://b.test/x', 'ws://c.test:7777/'), { minLength: 1 }),
  filter: fc.record(
    { kinds: fc.array(fc.nat(65_535), { maxLength: 3 }), '#t': fc.array(fc.string({ unit: 'grapheme-ascii' })) },
    { requiredKeys: [], noNullPrototype: true },
  ),
});
const streams = fc.dictionary(fc.stringMatching(/^[a-z][a-z0-9_]{0,8}$/), stream, { maxKeys: 3 });

/** The same settings in any of the ways that the format has to write them. */
function write(given: object, dice: Uint8Array): string {
  let thrown = 0;
  const pick = (...choices: string[]) => choices[dice[thrown++ % dice.length] % choices.length];
  const gap = () => pick(' ', '\n', '\r\n', ' # a "note" {\n', ' // }\r\n', ' /* [ */ ', ', ');
  const members = (section: object) =>
    Object.entries(section)
      .map(([name, value]) => {
        const key = name.startsWith('#') ? `"${name}"` : pick(name, `"${name}"`, `'${name}'`);
        return (
          key + (typeof value === 'object' ? pick(' ', ' = ', ': ', ' += ') : pick(' = ', ':')) + spell(value) + gap()
        );
      })
      .join('');
  const spell = (value: unknown): string => {
    if (Array.isArray(value)) return `[${value.map((item) => spell(item) + gap()).join('')}]`;
    return typeof value === 'object' ? `{${members(value)}}` : JSON.stringify(value);
  };
  return pick('', '\ufeff') + pick(members({ streams: given }), spell({ streams: given }));
}

const files = fc
  .tuple(streams, fc.uint8Array({ minLength: 13, maxLength: 13 }))
  .map(([given, dice]) => ({ given, bytes: Buffer.from(write(given, dice)) }));

fuzz("a router's file gives its streams however it is written", { runs: 300, outcomes: ['read'] }, files, (file) => {
  const expected = Object.values(file.given).flatMap(({ dir, urls, filter }) =>
    urls.map((url) => ({ name: expect.any(String), url, direction: DIRECTIONS[dir], filter })),
  );
  expect(readRouterFile(file.bytes).links).toEqual(expected);
  return 'read';
});

fuzz(
  "a damaged router's file gives links or a message",
  { runs: 2000, outcomes: ['read', 'syntax', 'content', 'encoding'] },
  mutated(
    files.map(({ bytes }) => bytes),
    TOKENS,
  ),
  (bytes) => {
    try {
      for (const { url, name } of readRouterFile(bytes).links) expect(`${name} ${url}`).toMatch(/^[\w.-]+ wss?:\/\//);
      return 'read';
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      expect(error.message.replaceAll('\n', '')).not.toMatch(/\p{Cc}/u);
      return /^Line \d+: /.test(error.message) ? 'syntax' : error.message.includes('UTF-8') ? 'encoding' : 'content';
    }
  },
);

const read = (text: string) => readRouterFile(Buffer.from(text));

test.each([
  ['streams { a { dir = down } }', 'Line 1: "down" needs quotes'],
  ['streams {\r\n a { dir = “down” } }', 'Line 2: that is a typographic quote'],
  ['streams { a { dir = "up" urls = (env "URLS") } }', 'are not supported'],
  ['streams { a { dir = "up" urls = ["relay.test"] } }', 'streams.a.urls: number 1 must be'],
  ['streams { a { dir = "up" urls = ["wss://a.test,wss://b.test"] } }', 'number 1 must be one URL'],
  ['streams { a { dir = "up" urls = ["wss://a.test/ wss://b.test/"] } }', 'number 1 must be one URL'],
  ['streams { a { filter = { kinds: ["1"] } } }', 'streams.a.filter: kinds must be a list of whole numbers'],
  ['streams { a { filter = { kinds: [30,023] } } }', 'Line 1: 023 begins with a zero'],
  ['streams { a { dir = "up" urls = ["wss://a.test"] pluginUp = "x" } }', 'streams.a.pluginUp'],
  [`a = ${'['.repeat(100_000)}`, 'nested too deep'],
  [' '.repeat(ROUTER_FILE_BYTES + 1), '1 MB'],
])('a file that links cannot follow is refused with its cause: %#', (text, cause) => {
  expect(() => read(text)).toThrow(cause);
});

test('streams whose names would be the same as links get different ones', () => {
  const stream = (name: string, ...hosts: string[]) =>
    `"${name}" { dir = "up" urls = [${hosts.map((host) => `"wss://${host}.test"`)}] }`;
  const { links } = read(`streams { ${stream('a', 'w', 'x')} ${stream('a-1', 'y')} ${stream('a 1', 'z')} }`);
  expect(links.map(({ name }) => name)).toEqual(['a-2', 'a-3', 'a-1-1', 'a-1-2']);
});

test('a file of the greatest size is read, whatever fills it', () => {
  const filling = 'x'.repeat(ROUTER_FILE_BYTES - 100);
  for (const text of [`/*${filling}*/`, `#${filling}\n`, `verbose = "${filling}"`, '\n'.repeat(filling.length)])
    expect(read(`${text} streams {}`).links).toEqual([]);
});
