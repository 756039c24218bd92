import type { Feature } from '../../core/feature.ts';

export const git: Feature = {
  name: 'git',
};
