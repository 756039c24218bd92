import type { Feature } from '../../core/feature.ts';

export const presence: Feature = {
  name: 'presence',
};
