import { randomBytes } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Generation } from '../../../schema/archive.ts';
import { BLOBS_OFF, type BlobOwner, type Blobs } from '../../../schema/blobs.ts';
import { PURPOSES } from '../../../schema/sealed.ts';
import { Segments, takeBuckets, type UnsealedGeneration } from '../../../subsystems/archive/index.ts';
import { type BlobSettings, openBlobs, type S3Settings } from '../../../subsystems/blobs/index.ts';
import type { Shard, Store } from '../../../subsystems/store/index.ts';
import { seal, unseal } from '../seal.ts';
import type { Settings } from '../settings.ts';
import { requireMarkedFolder } from './folder.ts';

/** An S3 bucket of a community's own. The deployment's credentials never go to it. */
export type OwnBucket = S3Settings & Required<Pick<S3Settings, 'credentials'>>;

type What = 'archiveKey' | 'archiveBucket';
type Named = Pick<Generation, 'self' | 'generation'>;

const KEY_BYTES = 32;

const purposeOf = (what: What, { self, generation }: Named): string => PURPOSES[what](self, generation);

/** The keys and buckets of communities' archives. A key is unsealed for each use, so no process outlives its row with it. */
export class ArchiveKeyring {
  readonly segments: Segments;
  readonly #shared: BlobSettings | undefined;
  readonly #secret: () => Buffer;
  readonly #vetShared: (() => Promise<void>) | undefined;
  /** By their settings. An idle client holds nothing open for long. */
  readonly #stores = new LRUCache<string, Blobs>({
    max: 256,
    ignoreFetchAbort: true,
    fetchMethod: (settings) => openBlobs(JSON.parse(settings)),
  });

  constructor(
    { blobs, cacheBytes }: Pick<Settings, 'blobs' | 'cacheBytes'>,
    secret: () => Buffer,
    vetShared?: () => Promise<void>,
  ) {
    this.#shared = blobs;
    this.#secret = secret;
    this.#vetShared = vetShared;
    this.segments = new Segments((generation) => this.#open(generation), cacheBytes / 4);
  }

  /** A generation with a new key. */
  mint({ id, self }: BlobOwner, generation: number, bucket: OwnBucket | undefined): Generation {
    const named = { self, generation };
    const sealedKey = seal(this.#secret(), randomBytes(KEY_BYTES), purposeOf('archiveKey', named));
    return { community: id, ...named, sealedKey, sealedBucket: bucket ? this.sealBucket(named, bucket) : null };
  }

  sealBucket(generation: Named, bucket: OwnBucket): Buffer {
    return seal(this.#secret(), Buffer.from(JSON.stringify(bucket)), purposeOf('archiveBucket', generation));
  }

  bucketOf(generation: Named & Pick<Generation, 'sealedBucket'>): OwnBucket | undefined {
    const { sealedBucket } = generation;
    if (!sealedBucket) return undefined;
    return JSON.parse(unseal(this.#secret(), sealedBucket, purposeOf('archiveBucket', generation)).toString());
  }

  /** Tries once to delete what a purged community has in buckets of its own. Its keys are gone either way. */
  async purge(shard: Shard, community: BlobOwner): Promise<void> {
    const emptying = (await takeBuckets(shard.control, community.id)).map(async ({ generation, sealed }) => {
      const bucket = this.bucketOf({ self: community.self, generation, sealedBucket: sealed });
      await (await this.#store(bucket)).purge(community);
    });
    await Promise.all(emptying);
  }

  async #open(generation: Generation): Promise<UnsealedGeneration> {
    if (!generation.sealedKey) throw new Error('Its keys have been destroyed.');
    const key = unseal(this.#secret(), generation.sealedKey, purposeOf('archiveKey', generation));
    const store = await this.#store(this.bucketOf(generation));
    return {
      bucket: store.of({ id: generation.community, self: generation.self }),
      seal: (plain, purpose) => seal(key, plain, purpose),
      unseal: (sealed, purpose) => unseal(key, sealed, purpose),
    };
  }

  async #store(own: OwnBucket | undefined): Promise<Blobs> {
    const settings = own ?? this.#shared;
    if (!settings) throw new Error(BLOBS_OFF.cause);
    if (!own) await this.#vetShared?.();
    return this.#stores.forceFetch(JSON.stringify(settings));
  }
}

/** For a relay, whose settings have the secret. */
export function keyringOf(settings: Settings): ArchiveKeyring {
  return new ArchiveKeyring(settings, () => settings.secret as Buffer);
}

/** For a process that is no pod, and takes events out of Postgres. */
export function standaloneKeyring(settings: Settings, secret: () => Buffer, store: Store): ArchiveKeyring {
  return new ArchiveKeyring(settings, secret, () => requireMarkedFolder(settings, store));
}
