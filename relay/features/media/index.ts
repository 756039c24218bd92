import { mediaTables } from '../../../subsystems/media/index.ts';
import type { Feature } from '../../core/feature.ts';
import { addMediaCommands } from './cli.ts';
import { collectMedia } from './keep.ts';
import { MEDIA_METHODS } from './methods.ts';
import { addMediaRoutes } from './routes.ts';

export const media: Feature<typeof MEDIA_METHODS> = {
  name: 'media',
  tables: mediaTables,
  tasks: ({ pod: { blobs } }) => (blobs ? [{ everyMs: 1000, onShard: (shard) => collectMedia(shard, blobs) }] : []),
  methods: MEDIA_METHODS,
  routes: addMediaRoutes,
  cli: addMediaCommands,
};
