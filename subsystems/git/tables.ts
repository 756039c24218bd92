import { buffer } from 'node:stream/consumers';
import type { Bucket } from '../../schema/blobs.ts';
import type { Queries } from '../../schema/sql.ts';
import { type NamedObject, type TableSet, table } from '../../schema/tables.ts';
import { objectName, readManifest } from './manifest.ts';

async function* packObjects(sql: Queries, community: number, bucket: () => Bucket): AsyncGenerator<NamedObject> {
  const rows = await sql<{ manifest: string }[]>`select manifest from repositories where community = ${community}`;
  for (const { manifest } of rows) {
    const stream = await bucket().get(manifest);
    const bytes = stream && (await buffer(stream));
    yield { name: manifest, size: bytes?.length ?? 0 };
    for (const { id, files } of bytes ? readManifest(bytes.toString()).packs : []) {
      for (const [extension, size] of Object.entries(files)) yield { name: objectName(id, extension), size };
    }
  }
}

export const gitTables: TableSet = {
  copied: [table('repositories', 'owner name manifest scope label stated_at abandoned bytes', { counted: true })],
  leftOut: { git_litter: 'names objects that are not copied' },
  objectNames: 'select community, manifest as name from repositories',
  objects: packObjects,
};
