import type { Feature } from '../../core/feature.ts';

export const links: Feature = {
  name: 'links',
};
