import type { Feature } from '../../core/feature.ts';

export const members: Feature = {
  name: 'members',
};
