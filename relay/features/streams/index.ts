import type { Feature } from '../../core/feature.ts';

export const streams: Feature = {
  name: 'streams',
};
