import type { Feature } from '../../core/feature.ts';

export const sync: Feature = {
  name: 'sync',
};
