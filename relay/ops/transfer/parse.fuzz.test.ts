import { Readable } from 'node:stream';
import { text as textOf } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { pack } from 'tar-stream';
import { expect, test } from 'vitest';
import { readEvent } from '../../../schema/event.ts';
import { Failure } from '../../../schema/failure.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { type Line, readLines } from '../../core/transfer/lines.ts';
import {
  chunkSizes,
  event,
  fuzz,
  inChunks,
  JSON_TOKENS,
  mutated,
  plainJson,
  spelled,
} from '../../test/properties/fuzz.ts';
import { openDump } from './input.ts';
import { parseLine } from './parse.ts';

const LONGEST = 1500;

const value = fc.oneof(event, fc.tuple(fc.constant('EVENT'), fc.constant('s'), event), fc.constant(['EOSE', 's']));
const line = fc
  .tuple(fc.constantFrom('', '', '\ufeff', '\n'), spelled(value), fc.constantFrom('\n', '\r\n'))
  .map(([start, { json }, end]) => start + json + end);
const dumps = fc.array(line, { minLength: 1, maxLength: 2 }).map((lines) => Buffer.from(lines.join('')));

async function linesOf(chunks: AsyncIterable<Buffer>): Promise<Line[]> {
  const lines: Line[] = [];
  for await (const batch of readLines(chunks, LONGEST)) lines.push(...batch);
  return lines;
}

/** The event on a line, if it has one. */
function plainEvent(bytes: Buffer) {
  const given = plainJson(bytes.subarray(bytes.toString('hex', 0, 3) === 'efbbbf' ? 3 : 0));
  const read = readEvent(given?.[0] === 'EVENT' && given.length <= 3 ? given.at(-1) : given);
  return read instanceof Refusal ? undefined : JSON.stringify(read);
}

fuzz(
  'in whatever chunks a dump comes, it has the lines that a plain split gives, and each event on them is found',
  { runs: 200, outcomes: ['clean', 'bad lines'] },
  fc.tuple(mutated(dumps, [...JSON_TOKENS, '\r']), chunkSizes),
  async ([dump, sizes]) => {
    const plain = dump.toString('latin1').split('\n');
    if (plain.at(-1) === '') plain.pop();
    const lines = await linesOf(inChunks(dump, sizes));
    const parsed = lines.map((each) => parseLine(each, LONGEST));
    expect(lines.map(({ number, bytes, tooLong }) => `${number} ${tooLong || bytes.toString('latin1')}`)).toEqual(
      plain.map((each, i) => `${i + 1} ${each.length > LONGEST || each}`),
    );
    expect(parsed.map((each) => (each instanceof Refusal ? undefined : each?.json))).toEqual(
      plain.map((each) => (each.length > LONGEST ? undefined : plainEvent(Buffer.from(each, 'latin1')))),
    );
    return parsed.some((each) => each instanceof Refusal) ? 'bad lines' : 'clean';
  },
);

fuzz(
  'a dump, gzipped or not, is named as another format, or read to its end or to the line at which it breaks',
  { runs: 50, outcomes: ['whole', 'broken'] },
  mutated(fc.tuple(dumps, fc.nat(3)).map(([dump, level]) => (level ? gzipSync(dump, { level }) : dump))),
  async (file) => {
    const chunks = await openDump(Readable.from([file])).catch((error) => error);
    if (chunks instanceof Failure) return 'other format';
    const lines = await linesOf(chunks);
    const broken = lines.findIndex((each) => each.broken);
    if (broken < 0) return 'whole';
    expect([broken, lines[broken].broken]).toEqual([lines.length - 1, expect.stringContaining('the gzip file is')]);
    return 'broken';
  },
);

test('a dump with "mustard" where a tar archive has its "ustar" is not taken for one', async () => {
  const dump = `${'{"content":"'.padEnd(256)}mustard"}\n`;
  expect(await textOf(await openDump(Readable.from([Buffer.from(dump)])))).toBe(dump);
  const tar = pack();
  tar.entry({ name: 'events.jsonl' }, dump);
  tar.finalize();
  await expect(openDump(Readable.from(tar))).rejects.toThrow('a tar archive');
});
