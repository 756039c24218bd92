import { PassThrough, pipeline, type Readable } from 'node:stream';
import { createGunzip, type Gunzip } from 'node:zlib';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { arraysToLines } from './json-array.ts';

type Chunks = AsyncIterableIterator<Buffer>;

/** What gathers while the importer is busy comes as one chunk: large batches from a file, and no wait on a trickle. */
export const CHUNK_BYTES = 1024 * 1024;
/** Enough to hold every signature below, and less than any event. */
const HEAD_BYTES = 265;

const BUFFERED = { readableHighWaterMark: CHUNK_BYTES, chunkSize: CHUNK_BYTES / 4 };

const GZIP = /^1f8b/;
/** An array of events or of messages, or an empty one. A message on a line of its own starts with its verb. */
const JSON_ARRAY = /^(efbbbf)?(20|09|0a|0d)*5b(20|09|0a|0d)*(7b|5b|5d)/;
/** The first bytes, in hex, of what gets mistaken for a dump, and what to do about each. */
const OTHER_FORMATS: [RegExp, string][] = [
  [/^(28b52ffd|5.2a4d18)/, 'compressed with zstd. Pipe it through: zstd -dc'],
  [/^fd377a585a00/, 'compressed with xz. Pipe it through: xz -dc'],
  [/^425a683.314159/, 'compressed with bzip2. Pipe it through: bzip2 -dc'],
  [/^504b0304/, 'a zip archive. Pipe it through: funzip'],
  [/^.{514}7573746172(2020)?00/, 'a tar archive. Unpack it, and import the files inside.'],
  [/^(fffe0000|0000feff)/, 'UTF-32 text. Pipe it through: iconv -f UTF-32 -t UTF-8'],
  [/^(fffe|feff)/, 'UTF-16 text. Pipe it through: iconv -f UTF-16 -t UTF-8'],
  [/^([0-7][^0]00){2}/, 'UTF-16 text. Pipe it through: iconv -f UTF-16LE -t UTF-8'],
  [/^(00[0-7][^0]){2}/, 'UTF-16 text. Pipe it through: iconv -f UTF-16BE -t UTF-8'],
  [GZIP, 'compressed with gzip twice. Pipe it through: gzip -dc'],
];

async function* drain(stream: Readable): Chunks {
  try {
    yield* stream;
  } catch (error) {
    // A stream's iterator drops what was buffered when the error came, and those bytes are good.
    const rest: Buffer | null = stream.read();
    if (rest) yield rest;
    throw error;
  }
}

/** The first bytes in hex, and all the chunks still to be read. An error is left for their reader to meet. */
async function peek(chunks: Chunks): Promise<[head: string, all: Chunks]> {
  let head = Buffer.alloc(0);
  let failure: unknown;
  try {
    while (head.length < HEAD_BYTES) {
      const { done, value } = await chunks.next();
      if (done) break;
      head = Buffer.concat([head, value]);
    }
  } catch (error) {
    failure = error;
  }
  async function* all(): Chunks {
    yield head;
    if (failure) throw failure;
    yield* chunks;
  }
  return [head.toString('hex', 0, HEAD_BYTES), all()];
}

/** The next bytes that do not begin with a zero, from `first` on. */
async function afterPadding(first: Buffer | undefined, chunks: Chunks): Promise<Buffer | undefined> {
  for (let chunk = first; chunk; chunk = (await chunks.next()).value) {
    const start = chunk.findIndex((byte) => byte !== 0);
    if (start >= 0) return chunk.subarray(start);
  }
  return undefined;
}

/** Writes chunks until zlib stops taking them, and returns what it left of the last. */
async function inflateMember(gunzip: Gunzip, first: Buffer, chunks: Chunks): Promise<Buffer | undefined> {
  let written = 0;
  for (let chunk: Buffer | undefined = first; chunk; chunk = (await chunks.next()).value) {
    await new Promise((resolve) => gunzip.write(chunk, resolve));
    written += chunk.length;
    if (gunzip.bytesWritten < written) return chunk.subarray(gunzip.bytesWritten - written);
  }
  gunzip.end();
  return undefined;
}

/** zlib takes a zero after a gzip member for the end of the file, and drops the members after it without a word. */
async function* gunzipAll(chunks: Chunks): Chunks {
  for (let first: Buffer | undefined = (await chunks.next()).value; first; ) {
    const gunzip = createGunzip(BUFFERED);
    const rest = inflateMember(gunzip, first, chunks).catch((error: Error) => void gunzip.destroy(error));
    yield* drain(gunzip);
    first = await afterPadding(await rest, chunks);
  }
}

/** The lines of a dump, plain or gzipped. Fails at once on a file of another format. */
export async function openDump(source: Readable): Promise<AsyncIterable<Buffer>> {
  // An error destroys the last stream of a pipeline, and reaches its reader that way.
  const ignore = (): void => {};
  let [head, chunks] = await peek(drain(pipeline(source, new PassThrough(BUFFERED), ignore)));
  if (GZIP.test(head)) [head, chunks] = await peek(gunzipAll(chunks));
  const other = OTHER_FORMATS.find(([signature]) => signature.test(head));
  if (other) throw new Failure(EXIT.failed, `Nothing was imported: the input is ${other[1]}`);
  return JSON_ARRAY.test(head) ? arraysToLines(chunks) : chunks;
}
