import { Kind } from '../../../schema/kinds.ts';
import type { Feature } from '../../core/feature.ts';
import { ROLE_METHODS } from './methods.ts';
import { OBSERVER_RULES } from './observer.ts';

export const agents: Feature<typeof ROLE_METHODS> = {
  name: 'agents',
  kinds: { [Kind.observerFrame]: { forOwner: true }, [Kind.turnRecord]: { forOwner: true, local: true } },
  rules: OBSERVER_RULES,
  methods: ROLE_METHODS,
};
