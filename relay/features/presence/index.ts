import type { Feature } from '../../core/feature.ts';
import { presenceOf } from './presence.ts';

export const presence: Feature = {
  name: 'presence',
  onEphemeral: (tenant, accepted, live) => presenceOf(tenant).pass(accepted, live),
};
