import type { Feature } from '../../core/feature.ts';

export const groups: Feature = {
  name: 'groups',
};
