import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { link, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { BlobStoreError, type Bucket } from '../../schema/blobs.ts';
import type { Payer } from '../../schema/budget.ts';
import { BareRepository } from './bare-repository.ts';
import { type Cache, remove } from './cache.ts';
import { bytesOf, type Manifest, objectName, objectsOf, type Pack } from './manifest.ts';
import type { RepositoryStore } from './repository-store.ts';

/** What a pack costs the cache at least, so that the number of its files is bounded too. */
const LEAST_BYTES = 16 * 1024;

/** A stream that breaks off is a failure of the store too. */
export async function* readObject(bucket: Bucket, name: string): AsyncGenerator<Uint8Array> {
  const stream = await bucket.get(name);
  if (!stream) throw new BlobStoreError(new Error(`${name} is missing`));
  try {
    yield* stream;
  } catch (error) {
    throw new BlobStoreError(error);
  }
}

export type GitSession = ReturnType<typeof gitSession>;

export interface SessionParts {
  readonly community: number;
  readonly bucket: Bucket;
  readonly cache: Cache;
  readonly catalogue: RepositoryStore;
  readonly payer: Payer;
  readonly release: () => void;
}

/** One turn at running git, one command at a time, with the folders that it makes and the objects that it writes. */
export function gitSession({ community, bucket, cache, catalogue, payer, release }: SessionParts) {
  const folders: string[] = [];
  const written: string[] = [];

  function expect(names: readonly string[]): Promise<void> {
    written.push(...names);
    return catalogue.expect(names);
  }

  function lend(pack: Pack, fill: FileStep, use?: FileStep): Promise<void> {
    const eachFile = (step: FileStep | undefined) => async (folder: string) => {
      for (const extension of Object.keys(pack.files)) await step?.(extension, join(folder, extension));
    };
    const key = `${community}:${pack.id}`;
    return cache.lend(key, Math.max(bytesOf([pack]), LEAST_BYTES), eachFile(fill), eachFile(use));
  }

  async function download({ id, files }: Pack, extension: string, path: string): Promise<void> {
    const name = objectName(id, extension);
    await writeFile(path, readObject(bucket, name));
    if ((await stat(path)).size !== files[extension]) throw new BlobStoreError(new Error(`${name} has the wrong size`));
  }

  return {
    /** Aborts when its client leaves, or its turn is taken back. */
    signal: payer.signal,

    /** Its packs are hard links into the cache, which may therefore drop them while they are in use. */
    async open(manifest: Manifest): Promise<BareRepository> {
      const folder = await cache.scratch();
      folders.push(folder);
      const workspace = new BareRepository(folder, payer);
      await workspace.lay(manifest);
      for (const pack of manifest.packs) {
        payer.signal.throwIfAborted();
        await lend(
          pack,
          (extension, path) => download(pack, extension, path),
          (extension, path) => link(path, workspace.pathOf(pack.id, extension)),
        );
      }
      return workspace;
    },

    /** Puts a bare repository's new pack in the object store, and in the cache. */
    async storePack(workspace: BareRepository, pack: Pack): Promise<void> {
      await expect(objectsOf([pack]));
      for (const [extension, size] of Object.entries(pack.files)) {
        const file = createReadStream(workspace.pathOf(pack.id, extension));
        await bucket.put(objectName(pack.id, extension), file, size).finally(() => file.destroy());
      }
      await lend(pack, (extension, path) => link(workspace.pathOf(pack.id, extension), path));
    },

    /** Returns its name. */
    async storeManifest(manifest: Manifest): Promise<string> {
      const name = objectName(randomUUID(), 'json');
      const bytes = Buffer.from(JSON.stringify(manifest));
      await expect([name]);
      await bucket.put(name, bytes, bytes.length);
      return name;
    },

    /** What it wrote and no swap took is left for the next sweep. */
    async close(): Promise<void> {
      await Promise.all(folders.map(remove)).finally(release);
      if (written.length > 0) await catalogue.giveUp(written);
    },
  };
}

type FileStep = (extension: string, path: string) => Promise<void>;
