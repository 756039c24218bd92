import { spawnSync } from 'node:child_process';
import { gitTables } from '../../../subsystems/git/index.ts';
import { warn } from '../../core/command-line/finding.ts';
import type { Feature } from '../../core/feature.ts';
import { showRefusalToGit } from './refusals.ts';
import { gitStoreOf } from './repository.ts';
import { addGitRoutes } from './routes.ts';
import { RULES } from './rules.ts';
import { UPKEEP } from './swap.ts';
import { upkeep } from './upkeep.ts';

export const git: Feature = {
  name: 'git',
  tables: gitTables,
  rules: RULES,
  jobs: (tenants) => (tenants.pod.blobs ? { [UPKEEP]: upkeep(tenants) } : undefined),
  tasks: ({ pod }) => [{ everyMs: 1000, onShard: (shard) => gitStoreOf(pod)?.sweep(shard.tables) }],
  close: (pod) => gitStoreOf(pod)?.close(),
  routes: (app, { pod }) => addGitRoutes(app, pod.errors),
  information: (_, { blobs }) => blobs && { supported_nips: [34] },
  rewriteError: showRefusalToGit,
  unmet: ({ blobs }) =>
    blobs && spawnSync('git', ['--version']).status !== 0
      ? warn('There is no git on PATH, so repositories cannot be served.', 'Install git.')
      : undefined,
};
