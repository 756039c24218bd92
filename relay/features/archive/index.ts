import { archiveTables, failingArchives } from '../../../subsystems/archive/index.ts';
import { fail } from '../../core/command-line/finding.ts';
import type { Feature } from '../../core/feature.ts';
import { keyringOf } from '../../runtime/archive/keyring.ts';
import { addArchiveCommands } from './cli.ts';
import { ARCHIVE_METHODS } from './methods.ts';
import { runArchives } from './upkeep.ts';

export const archive: Feature<typeof ARCHIVE_METHODS> = {
  name: 'archive',
  tables: archiveTables,
  // It goes by age and not by the log, so a community without an archive costs it nothing.
  workers: [{ name: 'archive', run: runArchives }],
  purge: ({ settings }, shard, community) => keyringOf(settings).purge(shard, community),
  failing: async (sql) =>
    (await failingArchives(sql)).map(({ host, count }) =>
      fail(`Archives that keep failing: ${count}.`, `\`meridian archive show --host ${host}\` has the first error.`),
    ),
  methods: ARCHIVE_METHODS,
  cli: addArchiveCommands,
};
