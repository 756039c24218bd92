import { z } from 'zod';
import { COMMUNITY, type Grant } from '../../../schema/grants.ts';
import { historyOf } from '../../core/access/history.ts';
import { method } from '../../core/management/method.ts';
import { listGrants } from './explain.ts';

const endOf = (grant: Grant | undefined): { until: string | null } | undefined =>
  grant && { until: grant.until === null ? null : new Date(grant.until).toISOString() };

/** Any key may ask where it stands, so that a client can say why it is kept out. A ban's reason is for staff. */
export const myStanding = method(z.tuple([]), async ({ access, actor }) => {
  const { view } = access;
  const { ban, timeout, class: participant } = view.standing(actor);
  // A pod forgets the rows that have ended.
  const { holding } = (participant === 'visitor' ? await historyOf(access, actor) : view).standing(actor);
  const last = !ban && holding?.grant.subject === actor && holding.grant.scope === COMMUNITY ? holding : undefined;
  const grants = ban ? [] : listGrants(view, { keys: [actor] });
  return {
    grants: grants.filter(({ inForce }) => inForce),
    ban: endOf(ban),
    timeout: endOf(timeout),
    removed: last?.state === 'removed',
    /** `signIn` says that it came by staff sign-in, which also renews it. */
    expired:
      last?.state === 'expired'
        ? { ...endOf(last.grant), signIn: last.grant.granter === view.community.self }
        : undefined,
    startsAt: grants.find(({ inForce }) => !inForce)?.since,
  };
});
