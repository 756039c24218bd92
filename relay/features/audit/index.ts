import { auditConsumer, auditTables } from '../../../subsystems/audit/index.ts';
import type { Feature } from '../../core/feature.ts';
import { addAuditCommands } from './cli.ts';
import { AUDIT_METHODS } from './methods.ts';

declare module '../../core/management/methods.ts' {
  interface Methods extends Readonly<typeof AUDIT_METHODS> {}
}

export const audit: Feature = {
  name: 'audit',
  tables: auditTables,
  consumers: ({ auditSeconds }) => [auditConsumer(auditSeconds)],
  methods: AUDIT_METHODS,
  cli: addAuditCommands,
};
