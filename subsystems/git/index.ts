import { text } from 'node:stream/consumers';
import { LRUCache } from 'lru-cache';
import type { BlobOwner, Blobs } from '../../schema/blobs.ts';
import type { Payer } from '../../schema/budget.ts';
import type { Querier } from '../../schema/sql.ts';
import { Cache } from './cache.ts';
import { type Manifest, readManifest } from './manifest.ts';
import { RepositoryStore, sweepLitter } from './repository-store.ts';
import { type GitSession, gitSession, readObject } from './session.ts';

export type { BareRepository } from './bare-repository.ts';
export * from './browse.ts';
export * from './manifest.ts';
export { type Pointer, type RepositoryId, RepositoryStore } from './repository-store.ts';
export type { GitSession } from './session.ts';
export { gitTables } from './tables.ts';
export * from './wire.ts';

export interface GitSettings {
  readonly folder: string;
  readonly cacheBytes: number;
  /** How many requests may be running git at once. */
  readonly processes: number;
}

const MANIFEST_CACHE_BYTES = 16 * 1024 * 1024;

/**
 * Repositories as immutable packs and manifests in the object store, with one pointer each in Postgres. It decides
 * nothing about who may read or move a ref. An expected failure is thrown as a `Refusal`.
 */
export class GitStore {
  readonly #tables: (community: number) => Querier;
  readonly #blobs: Blobs;
  readonly #cache: Cache;
  readonly #manifests = new LRUCache<string, Manifest>({ maxSize: MANIFEST_CACHE_BYTES });
  readonly #turns = new Map<string, Promise<unknown>>();

  constructor(settings: GitSettings, blobs: Blobs, tables: (community: number) => Querier) {
    this.#tables = tables;
    this.#blobs = blobs;
    this.#cache = new Cache(settings.folder, settings.cacheBytes);
  }

  catalogue(community: number): RepositoryStore {
    return new RepositoryStore(this.#tables(community), community);
  }

  async manifest(community: BlobOwner, name: string): Promise<Manifest> {
    const key = `${community.id}:${name}`;
    let manifest = this.#manifests.get(key);
    if (!manifest) {
      const json = await text(readObject(this.#blobs.of(community), name));
      manifest = readManifest(json);
      this.#manifests.set(key, manifest, { size: json.length });
    }
    return manifest;
  }

  /** The caller closes the session, which then calls `release`. */
  session(community: BlobOwner, payer: Payer, release: () => void): GitSession {
    const bucket = this.#blobs.of(community);
    const catalogue = this.catalogue(community.id);
    return gitSession({ community: community.id, bucket, cache: this.#cache, catalogue, payer, release });
  }

  /** Runs this process's swaps of one repository one by one, so that they race only with other pods'. */
  inTurn<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
    const turn = (this.#turns.get(key) ?? Promise.resolve()).then(work, work);
    this.#turns.set(key, turn);
    return turn.finally(() => this.#turns.get(key) === turn && this.#turns.delete(key));
  }

  /** Sweeps the litter that one database lists. */
  sweep(sql: Querier): Promise<boolean> {
    return sweepLitter(sql, (community, name) => this.#blobs.of(community).delete(name));
  }

  close(): Promise<void> {
    return this.#cache.close();
  }
}
