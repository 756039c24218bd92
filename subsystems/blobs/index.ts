import type { BlobOwner, Blobs } from '../../schema/blobs.ts';
import { uniqueNameOf } from '../../schema/community.ts';
import type { Backend } from './backend.ts';
import { folderBucket, storeFailed } from './bucket.ts';
import { Files } from './files.ts';
import type { S3Settings } from './s3.ts';

export type { S3Settings };

/** An S3 bucket, or a folder of this machine. */
export type BlobSettings = S3Settings | { readonly folder: string };

/** With part of its key, so that a new database on an old bucket neither reads nor purges the old one's objects. */
const folderOf = (community: BlobOwner): string => `${uniqueNameOf(community)}/`;

/** Touches neither the disk nor the network. The S3 SDK is loaded only if it is needed. */
export async function openBlobs(settings: BlobSettings): Promise<Blobs> {
  const backend: Backend =
    'folder' in settings ? new Files(settings.folder) : new (await import('./s3.ts')).S3(settings);
  return {
    of: (community) => folderBucket(backend, folderOf(community)),
    purge: (community) => backend.deleteFolder(folderOf(community)).catch(storeFailed),
    tidy: async () => backend.tidy?.().catch(storeFailed),
    close: () => backend.close?.(),
  };
}
