import type { Feature } from '../../core/feature.ts';

export const workflows: Feature = {
  name: 'workflows',
};
