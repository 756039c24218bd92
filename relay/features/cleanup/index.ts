import { DELETION_JOB } from '../../../subsystems/cleanup/index.ts';
import type { Feature } from '../../core/feature.ts';
import { addCleanupCommands } from './cli.ts';
import { deletionHandler } from './deletion.ts';
import { CLEANUP_METHODS } from './methods.ts';

export const cleanup: Feature<typeof CLEANUP_METHODS> = {
  name: 'cleanup',
  methods: CLEANUP_METHODS,
  jobs: (tenants) => ({ [DELETION_JOB]: deletionHandler(tenants) }),
  cli: addCleanupCommands,
};
