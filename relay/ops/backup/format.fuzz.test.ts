import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { Encrypter } from 'age-encryption';
import fc from 'fast-check';
import { getPublicKey } from 'nostr-tools/pure';
import { pack } from 'tar-stream';
import { afterAll, expect, test } from 'vitest';
import { Failure } from '../../../schema/failure.ts';
import { BadRows, countRows, decodeRows, encodeRows, maskDigests, Row } from '../../../subsystems/store/copy/rows.ts';
import { damage, fuzz, JSON_TOKENS, mutated, spoilt } from '../../test/properties/fuzz.ts';
import { Container, DamagedBackup } from './container.ts';
import { verifyBackup } from './verify.ts';

const folder = mkdtempSync(join(tmpdir(), 'meridian-fuzz-'));
afterAll(() => rmSync(folder, { recursive: true }));

const COLUMNS = ['owner', 'bytes'];
const KEY = Buffer.alloc(32, 1);
const START = {
  ...{ format: 1, release: '0', self: getPublicKey(KEY), key: KEY.toString('hex'), salt: 'salt' },
  columns: { upload_totals: COLUMNS },
};
const END = {
  ...{ takenAt: '2027-01-01T00:00:00Z', hosts: ['a.test'], rows: { upload_totals: 1 }, objects: 2, lost: [] },
  standing: { mode: 'open', settings: { limits: {} }, createdAt: '', seq: 1, epoch: 1, began: '', ends: '' },
};
const PIECE = encodeRows([new Row(COLUMNS, [Buffer.from('key'), null])]);
const ROWS = 'rows/upload_totals/1.gz';
const json = (value: unknown) => Buffer.from(JSON.stringify(value));

type Entries = Record<string, Buffer>;
const ENTRIES: Entries = {
  'meridian.json': json(START),
  'objects/a': Buffer.alloc(600, 1),
  // So long a name needs an extended header.
  [`objects/${'b'.repeat(120)}`]: Buffer.alloc(0),
  [ROWS]: gzipSync(PIECE),
  'end.json': json(END),
};

function tarOf(entries: Entries): Promise<Buffer> {
  const tar = pack();
  for (const [name, bytes] of Object.entries(entries)) tar.entry({ name, mtime: new Date(0) }, bytes);
  tar.finalize();
  return buffer(tar);
}

const TAR = await tarOf(ENTRIES);
const HEADERS = [...TAR.toString('latin1').matchAll(/ustar/g)].map(({ index }) => index - 257);

/** Writes over part of a header, and mends its checksum. */
function withHeader(header: number, at: number, text: string): Buffer {
  const tar = Buffer.from(TAR);
  const block = tar.subarray(header, header + 512);
  block.write(text, at, 'latin1');
  const sum = block.fill(' ', 148, 156).reduce((total, byte) => total + byte, 0);
  block.write(sum.toString(8).padStart(6, '0'), 148);
  return tar;
}

/** Seals it as someone with the passphrase could. `spoil` gets what follows age's header. */
async function verify(tar: Buffer, spoil = (bytes: Buffer) => bytes) {
  const encrypter = new Encrypter();
  encrypter.setPassphrase('x');
  encrypter.setScryptWorkFactor(1);
  const sealed = Buffer.from(await encrypter.encrypt(tar));
  const start = sealed.indexOf('\n', sealed.indexOf('\n---') + 1) + 1;
  const file = join(folder, 'backup');
  writeFileSync(file, Buffer.concat([sealed.subarray(0, start), spoil(sealed.subarray(start))]));
  const container = await Container.open(file, async () => 'x');
  return verifyBackup(container, { rows: 0, objects: 0 }).finally(() => container[Symbol.asyncDispose]());
}

function outcomeOf(verifying: Promise<unknown>): Promise<string> {
  return verifying.then(
    () => 'sound',
    (error) => {
      if ([DamagedBackup, BadRows, Failure].some((type) => error instanceof type)) return 'refused';
      throw error;
    },
  );
}

const withJunk = (name: string, value: object) => spoilt(fc.constant(value)).map((each) => ({ [name]: json(each) }));

const entries = fc.oneof(
  withJunk('meridian.json', START),
  withJunk('end.json', END),
  damage().map((spoil) => ({ [ROWS]: gzipSync(spoil(PIECE)) })),
  fc
    .tuple(fc.constantFrom(...Object.keys(ENTRIES)), damage(JSON_TOKENS))
    .map(([name, spoil]) => ({ [name]: spoil(ENTRIES[name]) })),
);
/** The name, the size, the type and the name's prefix. */
const field = fc.oneof(
  fc.tuple(fc.constantFrom(0, 8, 9, 345), fc.constantFrom('\0', '/\0', '../', 'end.json\0', 'objects\0', '\xff')),
  fc.tuple(fc.constant(124), fc.constantFrom('0 ', '1 ', '1000 ', '7'.repeat(11), '-1 ', 'x', '\x80', '\x81', '\xff')),
  fc.tuple(fc.constant(156), fc.constantFrom(...'\x0001234567xgKLNS')),
);
const tars = fc.oneof(
  fc.tuple(fc.constantFrom(...HEADERS), field).map(([header, [at, text]]) => withHeader(header, at, text)),
  damage().map((spoil) => spoil(TAR)),
);

fuzz(
  'beneath its seal, a backup of any entries is sound or is refused',
  { runs: 30, outcomes: ['sound', 'refused'] },
  entries,
  async (changed) => outcomeOf(verify(await tarOf({ ...ENTRIES, ...changed }))),
);

fuzz(
  'beneath its seal, any archive is sound or is refused',
  { runs: 30, outcomes: ['sound', 'refused'] },
  tars,
  (tar) => outcomeOf(verify(tar)),
);

fuzz(
  'a backup whose sealed bytes were changed is refused',
  { runs: 10, outcomes: ['refused'] },
  damage(),
  async (spoil) => {
    let same = false;
    const outcome = await outcomeOf(
      verify(TAR, (bytes) => {
        same = spoil(bytes).equals(bytes);
        return spoil(bytes);
      }),
    );
    expect(outcome).toBe(same ? 'sound' : 'refused');
    return outcome;
  },
);

test('a folder with a size is refused, and its bytes are not waited for', { timeout: 5000 }, async () => {
  await expect(verify(withHeader(HEADERS[1], 156, '5'))).rejects.toThrow(DamagedBackup);
});

test('a few kilobytes that unpack to 600,000 rows are refused before anything is made of them', async () => {
  const rows = 600_000;
  const piece = gzipSync(Buffer.alloc(rows * 10, encodeRows([new Row(COLUMNS, [null, null])])), { level: 1 });
  const end = json({ ...END, rows: { upload_totals: rows } });
  await expect(verify(await tarOf({ ...ENTRIES, [ROWS]: piece, 'end.json': end }))).rejects.toThrow('too many rows');
});

const DIGESTS = Buffer.from(`000000010000000000000b86000000010000000100000010${'ab'.repeat(16)}`, 'hex');
const value = fc.constantFrom(null, DIGESTS, ...[0, 4, 8, 16].map((length) => Buffer.alloc(length, length)));
const pieces = fc
  .array(fc.tuple(value, value), { maxLength: 3 })
  .map((rows) => encodeRows(rows.map((fields) => new Row(COLUMNS, fields))));

fuzz(
  'rows are called bad, or are written back byte for byte, with a mask put on and taken off',
  { runs: 500, outcomes: ['same', 'bad'] },
  mutated(pieces),
  (piece) => {
    try {
      const rows = decodeRows(Buffer.from(piece), COLUMNS);
      expect(rows).toHaveLength(countRows(piece, COLUMNS));
      for (const row of [...rows, ...rows]) maskDigests(row.get('owner'), KEY.subarray(0, 12));
      expect(encodeRows(rows).equals(piece)).toBe(true);
      for (const row of rows) row.number('bytes');
      return 'same';
    } catch (error) {
      if (error instanceof BadRows) return 'bad';
      throw error;
    }
  },
);
