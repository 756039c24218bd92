import { spawnSync } from 'node:child_process';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import {
  chunkSizes,
  damage,
  fuzz,
  hex,
  inChunks,
  mutated,
  mutatedJson,
  plainJson,
  spoilt,
} from '../../relay/test/properties/fuzz.ts';
import { need } from '../../relay/test/support/tools.ts';
import { Refusal } from '../../schema/reasons.ts';
import { bytesOf, EMPTY, isRefName, readManifest } from './manifest.ts';
import { advertiseForPush, PushBody, report } from './wire.ts';

const FLUSH = Buffer.from('0000');
const packet = (line: Buffer) => Buffer.concat([Buffer.from((line.length + 4).toString(16).padStart(4, '0')), line]);

/** The lines up to the first flush, and what follows it. Nothing if the framing is broken. */
function unpack(bytes: Buffer): { lines: string[]; rest: Buffer } | undefined {
  const lines: string[] = [];
  for (let at = 0; /^[0-9a-f]{4}$/i.test(bytes.toString('latin1', at, at + 4)); ) {
    const length = Number(`0x${bytes.toString('latin1', at, at + 4)}`);
    if (length === 0) return { lines, rest: bytes.subarray(at + 4) };
    if (length <= 4 || at + length > bytes.length) break;
    lines.push(bytes.toString('utf8', at + 4, at + length).replace(/\n$/, ''));
    at += length;
  }
  return undefined;
}

const ref = fc.constantFrom('refs/heads/main', 'refs/heads/é/😀', 'refs/tags/v1.0', 'refs/nostr/a');
const line = fc
  .tuple(hex(40), hex(40), fc.constantFrom('', '\n', '\0 report-status atomic', '\0atomic-not agent=git/2\n'))
  .map(
    ([from, to, end]) =>
      (name: string) =>
        `${from} ${to} ${name}${end}`,
  );
const lines = fc
  .tuple(fc.subarray([`shallow ${'1'.repeat(40)}\n`]), fc.uniqueArray(ref, { maxLength: 3 }), line)
  .map(([shallow, refs, write]) => [...shallow, ...refs.map(write)].map((each) => Buffer.from(each)));
const framed = (all: Buffer[]) => Buffer.concat([...all.map(packet), FLUSH, Buffer.from('PACK\0\0\0\x02')]);
const TOKENS = ['0000', '0001', '0004', 'ffff', ' ', 'shallow ', 'atomic'];
const pushes = fc.oneof(
  mutated(lines.map(framed), TOKENS),
  fc.tuple(lines, damage(TOKENS)).map(([all, spoil]) => framed(all.map((each, i) => (i ? each : spoil(each))))),
);

fuzz(
  'in whatever chunks a push comes, it is refused, or gives its updates and its pack and can be reported on',
  { runs: 600, outcomes: ['read', 'refused'] },
  fc.tuple(fc.oneof({ arbitrary: pushes, weight: 5 }, lines), chunkSizes),
  async ([input, sizes]) => {
    const bytes = Array.isArray(input) ? framed(input) : input;
    const body = new PushBody(inChunks(bytes, sizes));
    if (await body.readUpdates()) {
      expect(Array.isArray(input)).toBe(false);
      return 'refused';
    }
    const plain = unpack(bytes);
    const commands = plain.lines.filter((each) => !each.startsWith('shallow '));
    expect(body.updates.map(({ from, to, ref }) => `${from} ${to} ${ref}`)).toEqual(
      commands.map((each) => each.split('\0')[0]),
    );
    expect(body.atomic).toBe(commands.some((each) => /^[^\0]*\0(.* )?atomic( |$)/s.test(each)));
    const pack: Uint8Array[] = [];
    for await (const chunk of body.rest(bytes.length)) pack.push(chunk);
    expect(Buffer.concat(pack).equals(plain.rest)).toBe(true);
    const refusals = new Map(body.updates.map(({ ref }) => [ref, new Refusal('invalid', `${ref}\n`)]));
    expect(unpack(Buffer.from(report(body.updates, refusals))).lines).toHaveLength(commands.length + 1);
    return 'read';
  },
);

const allowedByGit = (name: string) => spawnSync('git', ['check-ref-format', name]).status === 0;
const harmless = fc.constantFrom(...'aé😀./@{-\u2028', 'lock', '.lock');
const unit = fc.oneof({ arbitrary: harmless, weight: 8 }, fc.constantFrom(...' ~^:?*[\\\x01\x7f'));

describe('beside git itself', () => {
  beforeAll(() => need('git'));

  fuzz(
    'a branch may have just the names that git allows',
    { runs: 20, outcomes: ['true', 'false'] },
    fc.string({ unit, maxLength: 4 }).map((name) => `refs/heads/${name}`),
    (name) => {
      expect(isRefName(name)).toBe(allowedByGit(name));
      return String(isRefName(name));
    },
  );
});

test('a branch may begin with U+2028, as it may hold one', () => {
  expect(isRefName('refs/heads/\u2028')).toBe(true);
});

const pack = fc.record({ id: fc.uuid({ version: 4 }), files: fc.record({ pack: fc.nat(), idx: fc.nat() }) });
const manifest = fc.record(
  {
    head: ref,
    refs: fc.dictionary(ref, hex(40), { maxKeys: 3 }),
    packs: fc.array(pack, { maxLength: 2 }),
    provisional: fc.dictionary(ref, fc.nat(), { maxKeys: 1 }),
    pruneAt: fc.nat(),
    signedPush: fc.record({ at: fc.nat(), seq: fc.nat() }),
  },
  { requiredKeys: ['head', 'refs', 'packs', 'provisional'] },
);

fuzz(
  'a manifest is malformed, or names only refs that fit a line and files that stay in their folder',
  { runs: 300, outcomes: ['read', 'malformed'] },
  mutatedJson(spoilt(manifest)),
  (bytes) => {
    let read: typeof EMPTY;
    try {
      read = readManifest(bytes.toString());
    } catch (error) {
      if (error instanceof SyntaxError) return 'malformed';
      throw error;
    }
    if (plainJson(bytes)) expect(plainJson(bytes)).toMatchObject(read);
    expect(readManifest(JSON.stringify(read))).toBeDefined();
    const advertised = unpack(unpack(Buffer.from(advertiseForPush(read))).rest).lines;
    for (const each of advertised) expect(each).toMatch(/^[0-9a-f]{40} [^ \n]+($|\0)/);
    expect(read.head).toMatch(/^refs\/[^\n]+$/);
    expect(bytesOf(read.packs)).toBeGreaterThanOrEqual(0);
    for (const name of read.packs.flatMap(({ id, files }) => [id, ...Object.keys(files)])) {
      expect(dirname(join('/cache', name))).toBe('/cache');
    }
    return 'read';
  },
);

test.each([
  ['nothing', null],
  ['a file outside its folder', { ...EMPTY, packs: [{ id: crypto.randomUUID(), files: { '../../config': 1 } }] }],
  ['a line break in a ref', { ...EMPTY, refs: { 'refs/heads/a\nb': '1'.repeat(40) } }],
])('a manifest from a backup is malformed with %s', (_, given) => {
  expect(() => readManifest(JSON.stringify(given))).toThrow(SyntaxError);
});
