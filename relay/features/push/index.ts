import type { Feature } from '../../core/feature.ts';

export const push: Feature = {
  name: 'push',
};
