// The outside of a backup: a tar archive in an age file, so that `age -d FILE | tar t` lists it.
import { type FileHandle, open } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { Decrypter, Encrypter } from 'age-encryption';
import { extract, pack } from 'tar-stream';
import { rethrowing } from '../../../schema/errors.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { chunksOf } from '../../../schema/files.ts';

export interface Entry {
  readonly name: string;
  readonly size: number;
  readonly body: AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

export type AddEntry = (entry: Entry) => Promise<void>;

/** The file is not as a backup wrote it. */
export class DamagedBackup extends Error {}

const MAGIC = 'age-encryption.org/v1\n';
/** With a passphrase, age's header is 150 bytes long. */
const HEADER_BYTES = 1024;
/** The base 2 logarithm of scrypt's work: 256 MB. A header could ask for 1 GB, before anything in it is checked. */
const WORK_FACTOR = 18;

export function entryOf(name: string, bytes: Uint8Array): Entry {
  return { name, size: bytes.length, body: [bytes] };
}

/** The encrypted bytes of the entries that `fill` adds. If it fails, so does the stream, before age's last chunk. */
export async function* packEntries(
  passphrase: string,
  fill: (add: AddEntry) => Promise<void>,
): AsyncGenerator<Uint8Array> {
  const tar = pack();
  const encrypter = new Encrypter();
  encrypter.setScryptWorkFactor(WORK_FACTOR);
  encrypter.setPassphrase(passphrase);
  const encrypted = await encrypter.encrypt(webStreamOf(tar as AsyncIterable<Uint8Array>));
  const add: AddEntry = async ({ name, size, body }) =>
    pipeline(body, tar.entry({ name, size, mode: 0o600 }) as unknown as NodeJS.WritableStream);
  const filling = fill(add).then(
    () => tar.finalize(),
    (error: Error) => tar.destroy(error),
  );
  try {
    yield* encrypted;
  } finally {
    tar.destroy();
    await filling;
  }
}

/** `Readable.toWeb` takes a count of bytes for one of chunks, and would read gigabytes ahead. */
function webStreamOf(chunks: AsyncIterable<Uint8Array>): ReadableStream<Uint8Array> {
  return (ReadableStream as unknown as { from(chunks: unknown): ReadableStream<Uint8Array> }).from(chunks);
}

/** An encrypted file, which can be read more than once for the price of one scrypt. */
export class Container {
  readonly #file: FileHandle;
  readonly #decrypter = new Decrypter();

  private constructor(file: FileHandle, key: Uint8Array) {
    this.#file = file;
    this.#decrypter.addIdentity({ unwrapFileKey: () => key });
  }

  static async open(path: string, askPassphrase: () => Promise<string>): Promise<Container> {
    const unreadable = (error: Error): never => {
      throw new Failure(EXIT.failed, `${path} cannot be read (${error.message}).`);
    };
    const file = await open(path).catch(unreadable);
    try {
      const { buffer, bytesRead } = await file.read(Buffer.alloc(HEADER_BYTES), 0, HEADER_BYTES, 0).catch(unreadable);
      if (!buffer.toString('latin1').startsWith(MAGIC)) {
        throw new Failure(
          EXIT.failed,
          `${path} is not a backup, or was compressed or converted as text after it was made.`,
        );
      }
      const factors = buffer.toString('latin1').matchAll(/^-> scrypt \S+ (\d+)/gm);
      if ([...factors].some(([, factor]) => Number(factor) > WORK_FACTOR)) {
        const cause = `its scrypt work factor is over ${WORK_FACTOR}, which no backup has`;
        throw new Failure(EXIT.failed, `${path} is damaged, or was encrypted again: ${cause}.`);
      }
      const decrypter = new Decrypter();
      decrypter.addPassphrase(await askPassphrase());
      const key = await decrypter.decryptHeader(buffer.subarray(0, bytesRead)).catch(() => {
        throw new Failure(
          EXIT.failed,
          `The passphrase does not open ${path}. It is wrong, or the file's start is damaged.`,
        );
      });
      return new Container(file, key);
    } catch (error) {
      await file.close();
      throw error;
    }
  }

  /** Only authentic bytes come out, and it ends only if the file does as it was written. Read each body to its end. */
  async *entries(): AsyncGenerator<Entry> {
    const tar = extract();
    const decrypting = this.#decrypter
      .decrypt(webStreamOf(chunksOf(this.#file)))
      .then((plain) => pipeline(Readable.from(plain), tar as unknown as NodeJS.WritableStream))
      .catch((error: Error) => {
        tar.destroy(error);
        throw error;
      });
    decrypting.catch(() => {});
    try {
      for await (const entry of rethrowing(tar, damaged)) {
        const { name, size, type } = entry.header;
        // The body of a folder, or of a size that is no number, never ends.
        if (type !== 'file' || !Number.isSafeInteger(size))
          throw new DamagedBackup('it has an entry that is not a file');
        yield { name, size, body: rethrowing(entry as AsyncIterable<Uint8Array>, damaged) };
      }
      await decrypting.catch(damaged);
    } finally {
      tar.destroy();
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#file.close();
  }
}

function damaged(cause: NodeJS.ErrnoException): never {
  throw new DamagedBackup(cause.syscall ? cause.message : 'it was cut short or altered', { cause });
}
