import type { Feature } from '../../core/feature.ts';
import { collectMedia } from './keep.ts';

export const media: Feature = {
  name: 'media',
  tasks: ({ pod: { blobs } }) => (blobs ? [{ everyMs: 1000, onShard: (shard) => collectMedia(shard, blobs) }] : []),
};
