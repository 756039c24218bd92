import { randomUUID } from 'node:crypto';
import { mkdir, open, opendir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Readable } from 'node:stream';
import type { BlobEntry, ByteRange } from '../../schema/blobs.ts';
import type { Backend } from './backend.ts';

const DRAFTS = 'drafts/';
/** The embedded database shares the disk, and its commits wait behind whatever is being flushed. */
const FLUSH_BYTES = 1024 * 1024;
/** A draft that nobody has written to for this long has lost its writer. */
const ABANDONED_MS = 3_600_000;

function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
}

async function syncFolder(path: string): Promise<void> {
  await using folder = await open(path);
  await folder.sync();
}

async function writeDurably(path: string, chunks: Iterable<Uint8Array> | AsyncIterable<Uint8Array>): Promise<void> {
  await using file = await open(path, 'wx', 0o600);
  let unflushed = 0;
  for await (const chunk of chunks) {
    await file.appendFile(chunk);
    unflushed += chunk.length;
    if (unflushed < FLUSH_BYTES) continue;
    await file.datasync();
    unflushed = 0;
  }
  await file.sync();
}

/** A file for each object. It is written as a draft, flushed, and then renamed. */
export class Files implements Backend {
  readonly #root: string;

  constructor(root: string) {
    this.#root = root;
  }

  async put(key: string, body: Uint8Array | AsyncIterable<Uint8Array>): Promise<void> {
    const [draft, path] = [join(this.#root, DRAFTS, randomUUID()), join(this.#root, key)];
    await mkdir(dirname(draft), { recursive: true, mode: 0o700 });
    try {
      await writeDurably(draft, body instanceof Uint8Array ? [body] : body);
      await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      await rename(draft, path);
    } catch (error) {
      await rm(draft, { force: true });
      throw error;
    }
    // Any of the folders may be new, perhaps by a `put` that has not flushed it yet.
    for (let folder = path; folder !== dirname(this.#root); ) {
      folder = dirname(folder);
      await syncFolder(folder);
    }
  }

  async get(key: string, range?: ByteRange): Promise<Readable | undefined> {
    const handle = await open(join(this.#root, key)).catch(unlessMissing);
    return handle?.createReadStream({ start: range?.start, end: range?.end });
  }

  delete(key: string): Promise<void> {
    return rm(join(this.#root, key), { force: true });
  }

  async *list(prefix: string): AsyncGenerator<BlobEntry> {
    const folder = prefix.slice(0, prefix.lastIndexOf('/') + 1);
    for await (const entry of (await opendir(join(this.#root, folder)).catch(unlessMissing)) ?? []) {
      const name = folder + entry.name;
      if (!name.startsWith(prefix)) continue;
      const found = await stat(join(this.#root, name)).catch(unlessMissing);
      if (found?.isDirectory()) yield* this.list(`${name}/`);
      else if (found) yield { name, size: found.size, modified: found.mtime };
    }
  }

  deleteFolder(folder: string): Promise<void> {
    return rm(join(this.#root, folder), { recursive: true, force: true });
  }

  async tidy(): Promise<void> {
    for await (const { name, modified } of this.list(DRAFTS)) {
      if (Date.now() - modified.getTime() > ABANDONED_MS) await this.delete(name);
    }
  }
}
