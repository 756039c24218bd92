import type { Feature } from '../../core/feature.ts';

export const archive: Feature = {
  name: 'archive',
};
