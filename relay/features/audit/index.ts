import { auditConsumer, auditTables } from '../../../subsystems/audit/index.ts';
import type { Feature } from '../../core/feature.ts';
import { addAuditCommands } from './cli.ts';
import { AUDIT_METHODS } from './methods.ts';

export const audit: Feature<typeof AUDIT_METHODS> = {
  name: 'audit',
  tables: auditTables,
  consumers: ({ auditSeconds }) => [auditConsumer(auditSeconds)],
  methods: AUDIT_METHODS,
  cli: addAuditCommands,
};
