import type { Feature } from '../../core/feature.ts';

export const media: Feature = {
  name: 'media',
};
