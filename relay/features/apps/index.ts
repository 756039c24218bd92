import type { Feature } from '../../core/feature.ts';

export const apps: Feature = {
  name: 'apps',
};
