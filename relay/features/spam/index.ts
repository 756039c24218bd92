import type { Feature } from '../../core/feature.ts';
import { spamRule } from './rule.ts';
import { namesSlowChannel, SLOW_MODE_METHODS } from './slow-mode.ts';

export const spam: Feature<typeof SLOW_MODE_METHODS> = {
  name: 'spam',
  rules: [namesSlowChannel],
  verifiedRule: (access, { settings, ttlStore }, holder) =>
    settings.rateLimits && ttlStore && holder ? spamRule(access, ttlStore, holder) : undefined,
  methods: SLOW_MODE_METHODS,
};
