import type { Feature } from '../../core/feature.ts';
import { vaultsOf } from '../../runtime/archive/keyring.ts';
import { runArchives } from './upkeep.ts';

export const archive: Feature = {
  name: 'archive',
  // It goes by age and not by the log, so a community without an archive costs it nothing.
  workers: [{ name: 'archive', run: runArchives }],
  purge: ({ settings }, shard, community) => vaultsOf(settings).purge(shard, community),
};
