import { auditConsumer } from '../../../subsystems/audit/index.ts';
import type { Feature } from '../../core/feature.ts';

export const audit: Feature = {
  name: 'audit',
  consumers: ({ auditSeconds }) => [auditConsumer(auditSeconds)],
};
