import type { Feature } from '../../core/feature.ts';
import { SyncSessions } from './sessions.ts';

export const sync: Feature = {
  name: 'sync',
  verbs: { names: ['NEG-OPEN', 'NEG-MSG', 'NEG-CLOSE'], open: (client, limiter) => new SyncSessions(client, limiter) },
};
