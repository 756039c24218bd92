import { unescape as decodePath } from 'node:querystring';
import { huddleTables } from '../../../subsystems/huddle/index.ts';
import type { Feature } from '../../core/feature.ts';
import { freeAbandonedSeats } from './announcements.ts';
import { HuddlePeer } from './peer.ts';

export const huddles: Feature = {
  name: 'huddles',
  tables: huddleTables,
  socket: {
    path: /^\/huddle\/([^/?]+)\/audio(\?|$)/,
    accept: (socket, binding, [, channel]) => new HuddlePeer(binding, socket, decodePath(channel)),
  },
  tasks: (tenants) => [{ everyMs: 2000, onShard: (shard) => freeAbandonedSeats(shard, tenants) }],
};
