import { DELETION_JOB } from '../../../subsystems/cleanup/index.ts';
import type { Feature } from '../../core/feature.ts';
import { addCleanupCommands } from './cli.ts';
import { deletionHandler } from './deletion.ts';
import { CLEANUP_METHODS } from './methods.ts';

declare module '../../core/management/methods.ts' {
  interface Methods extends Readonly<typeof CLEANUP_METHODS> {}
}

export const cleanup: Feature = {
  name: 'cleanup',
  methods: CLEANUP_METHODS,
  jobs: (tenants) => ({ [DELETION_JOB]: deletionHandler(tenants) }),
  cli: addCleanupCommands,
};
