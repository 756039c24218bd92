// What a backup holds: the rows of every declared table, and the objects that they name.

import type { Bucket } from '../../../schema/blobs.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import type { Queries } from '../../../schema/sql.ts';
import { copiedIn, type NamedObject } from '../../../schema/tables.ts';
import { FEATURES } from '../../relay.ts';
import { tableSetsOf } from '../../runtime/database.ts';

export const TABLE_SETS = tableSetsOf(FEATURES);
export const TABLES = copiedIn(TABLE_SETS);
export const COUNTED = TABLES.filter(({ counted }) => counted).map(({ name }) => name);

/** Objects up to this size are held in memory, several at a time, to hide the store's latency. */
export const SMALL_BYTES = 1024 * 1024;
export const AT_ONCE = 8;

/** The objects that a community's rows name. */
export async function* namedObjects(
  sql: Queries,
  community: number,
  bucket: () => Bucket,
): AsyncGenerator<NamedObject> {
  for (const { objects } of TABLE_SETS) if (objects) yield* objects(sql, community, bucket);
}

export function noBucket(): never {
  throw new Failure(
    EXIT.config,
    'The community has media, repositories or an archive. Set MERIDIAN_S3_BUCKET for them.',
  );
}
