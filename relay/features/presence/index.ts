import { Kind } from '../../../schema/kinds.ts';
import type { Feature } from '../../core/feature.ts';
import { presenceOf } from './presence.ts';
import { PRESENCE_VIEWS } from './views.ts';

export const presence: Feature = {
  name: 'presence',
  kinds: { [Kind.presence]: { forGuests: true } },
  onEphemeral: (tenant, live) => presenceOf(tenant).pass(live),
  views: PRESENCE_VIEWS,
};
