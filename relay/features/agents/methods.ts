import { z } from 'zod';
import { COMMUNITY } from '../../../schema/grants.ts';
import { barrier, isConfined, roleIn, shareChannel } from '../../core/access/can.ts';
import { need } from '../../core/access/roles.ts';
import { method } from '../../core/management/method.ts';
import { key } from '../../core/management/params.ts';

export const ROLE_METHODS = {
  /**
   * Gives the roles of some keys, so that a client can tell people from programs and visitors.
   * @params keys
   * @who Whoever may read the community. A guest learns only of those whom they meet.
   */
  getroles: method(z.tuple([z.array(key).max(1000)]), ({ access: { view }, actor }, keys) => {
    // A confined program has to know who writes to it.
    const refusal = isConfined(view, actor) ? barrier(view, actor, 'read')?.refusal : need(view, actor, 'read');
    if (refusal && view.standing(actor).class !== 'guest') return refusal;
    return keys.flatMap((pubkey) => {
      const meets = (): boolean => pubkey === actor || shareChannel(view, actor, pubkey);
      const guest = view.standing(pubkey).class === 'guest' && meets();
      const role = roleIn(view, pubkey, COMMUNITY)?.role ?? (guest ? 'guest' : undefined);
      return role && (!refusal || meets()) ? { pubkey, role } : [];
    });
  }),
};
