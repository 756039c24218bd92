import type { Feature } from '../../core/feature.ts';
import { workflowConsumer } from './consumer.ts';
import { workflowJobs } from './jobs.ts';

export const workflows: Feature = {
  name: 'workflows',
  consumers: () => [workflowConsumer()],
  jobs: workflowJobs,
};
