import { buffer } from 'node:stream/consumers';
import { type Segment, segmentName } from '../../../schema/archive.ts';
import type { Bucket } from '../../../schema/blobs.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import type { Queries } from '../../../schema/jobs.ts';
import { thumbnailOf } from '../../../schema/media.ts';
import { readSegments } from '../../../subsystems/archive/index.ts';
import { objectName, readManifest } from '../../../subsystems/git/index.ts';

export interface Named {
  readonly name: string;
  readonly size: number;
  /** It is read through the archive, since its bucket may be the community's own. */
  readonly segment?: Segment;
}

/** The bucket is asked for only when there is an object, since a cluster may have none. */
type Source = (sql: Queries, community: number, bucket: () => Bucket) => AsyncIterable<Named>;

/** Objects up to this size are held in memory, several at a time, to hide the store's latency. */
export const SMALL_BYTES = 1024 * 1024;
export const AT_ONCE = 8;
const PAGE = 1000;

async function* uploads(sql: Queries, community: number): AsyncGenerator<Named> {
  type Upload = Record<'sha256' | 'owner' | 'object', string> & { size: number; thumb: number | null };
  for (let last = { sha256: '', owner: '' }; ; ) {
    const page = await sql<Upload[]>`
      select sha256, owner, object, size, thumb_size as thumb from uploads
      where community = ${community} and (sha256, owner) > (${last.sha256}, ${last.owner})
      order by sha256, owner limit ${PAGE}`;
    for (const { object, size, thumb } of page) {
      yield { name: object, size };
      if (thumb !== null) yield { name: thumbnailOf(object), size: thumb };
    }
    if (page.length < PAGE) return;
    last = page[PAGE - 1];
  }
}

async function* repositories(sql: Queries, community: number, bucket: () => Bucket): AsyncGenerator<Named> {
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

async function* segments(sql: Queries, community: number): AsyncGenerator<Named> {
  const rows = await sql<
    { number: number }[]
  >`select number from segments where community = ${community} order by number`;
  const numbers = rows.map(({ number }) => number);
  while (numbers.length > 0) {
    for (const segment of await readSegments(sql, community, numbers.splice(0, PAGE))) {
      yield { name: segmentName(segment.object), size: segment.size, segment };
    }
  }
}

/** A feature whose rows name objects adds its source here. */
const SOURCES: readonly Source[] = [uploads, repositories, segments];

/** The objects that a community's rows name. */
export async function* namedObjects(...where: Parameters<Source>): AsyncGenerator<Named> {
  for (const source of SOURCES) yield* source(...where);
}

export function noBucket(): never {
  throw new Failure(
    EXIT.config,
    'The community has media, repositories or an archive. Set MERIDIAN_S3_BUCKET for them.',
  );
}
