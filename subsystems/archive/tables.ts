import { segmentName } from '../../schema/archive.ts';
import { PURPOSES } from '../../schema/sealed.ts';
import type { Queries } from '../../schema/sql.ts';
import { type NamedObject, type TableSet, table } from '../../schema/tables.ts';
import { readSegments } from './archive-store.ts';

const PAGE = 1000;

async function* segmentObjects(sql: Queries, community: number): AsyncGenerator<NamedObject> {
  const rows = await sql<{ number: number }[]>`
    select number from segments where community = ${community} order by number`;
  const numbers = rows.map(({ number }) => number);
  while (numbers.length > 0) {
    for (const segment of await readSegments(sql, community, numbers.splice(0, PAGE))) {
      yield { name: segmentName(segment.object), size: segment.size, segment };
    }
  }
}

export const archiveTables: TableSet = {
  copied: [
    table('archives', 'horizon last_segment flushed', {
      fresh: ['reached', 'due', 'held_until', 'unfinished', 'error'],
    }),
    table('archive_keys', 'generation sealed', {
      sealed: { column: 'sealed', purpose: (row, { self }) => PURPOSES.archiveKey(self, row.number('generation')) },
    }),
    // A restored copy has its segments in the deployment's store, where it cannot delete its original's.
    table('archive_buckets', 'generation sealed', {
      moveOnly: true,
      sealed: { column: 'sealed', purpose: (row, { self }) => PURPOSES.archiveBucket(self, row.number('generation')) },
    }),
    table('segments', 'number generation object size index_size events bottom top stale'),
    table('segment_keys', 'number keys'),
  ],
  leftOut: { archive_litter: 'names objects that are not copied' },
  objectNames: `select community, '${segmentName('')}' || object as name from segments s
    where not exists (select from archive_buckets where community = s.community and generation = s.generation)`,
  objects: segmentObjects,
};
