import type { Feature } from '../../core/feature.ts';

export const huddles: Feature = {
  name: 'huddles',
};
