// What passes between an agent and its owner. The relay cannot read it, and checks only who sends it to whom.
import { tagValue, tagValues } from '../../../schema/event.ts';
import { Kind } from '../../../schema/kinds.ts';
import { KEPT_TURNS } from '../../../schema/observer.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { CLIENTS, type Rule } from '../../core/admission/rule.ts';

const NOT_ITS_OWNER = new Refusal('restricted', 'only its owner may control an agent');
const SLOTS = new Set(Array.from({ length: KEPT_TURNS }, (_, slot) => String(slot)));

const controlByOwner: Rule = {
  sources: CLIENTS,
  kinds: [Kind.observerFrame],
  check({ event, view }) {
    if (tagValue(event, 'frame') !== 'control') return undefined;
    const grants = tagValues(event, 'p').map((key) => view.standing(key).role);
    return grants.some((grant) => grant?.role === 'agent' && grant.sponsor !== event.pubkey)
      ? NOT_ITS_OWNER
      : undefined;
  },
};

/** An agent needs no grant for these, so they must not be a way to store without bound. */
const turnsAreBounded: Rule = {
  sources: CLIENTS,
  kinds: [Kind.turnRecord],
  check: ({ event }) =>
    SLOTS.has(tagValue(event, 'd') ?? '') ? undefined : invalid(`a turn's d tag is a number below ${KEPT_TURNS}`),
};

export const OBSERVER_RULES = [controlByOwner, turnsAreBounded];
