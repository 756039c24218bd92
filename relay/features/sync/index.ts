import { syncTables } from '../../../subsystems/sync/index.ts';
import type { Feature } from '../../core/feature.ts';
import { addSyncCommand } from './cli.ts';
import { mayBePulled } from './policy.ts';
import { SyncSessions } from './sessions.ts';

export { loadSync, syncKeyOf, urlArgument, withSyncOptions } from './cli.ts';
export type { Keeper, SyncCounts } from './link.ts';
export type { Peer } from './peer.ts';
export { checkNamed, GATED_NAME, SyncPolicy } from './policy.ts';
export { readSyncFilter } from './sessions.ts';

export const sync: Feature = {
  name: 'sync',
  tables: syncTables,
  rules: [mayBePulled],
  verbs: { names: ['NEG-OPEN', 'NEG-MSG', 'NEG-CLOSE'], open: (client, limiter) => new SyncSessions(client, limiter) },
  information: () => ({ supported_nips: [77] }),
  cli: addSyncCommand,
};
