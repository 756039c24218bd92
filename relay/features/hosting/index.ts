import type { Feature } from '../../core/feature.ts';

export const hosting: Feature = {
  name: 'hosting',
};
