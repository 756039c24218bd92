import { z } from 'zod';
import { COMMUNITY } from '../../../schema/grants.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { need } from '../../core/access/roles.ts';
import { Page } from '../../core/management/page.ts';
import { channelNamed, type Method, method, NO_CHANNEL } from '../../core/management/params.ts';
import { MOST_LISTED_MEMBERS, membersAfter } from './member-lists.ts';

export const MEMBER_METHODS: Record<string, Method> = {
  /** For whoever may read the signed list, which in a large scope is partial. */
  listmembers: method(z.tuple([z.string().optional()]), async ({ access, actor, after = '' }, id) => {
    const { view } = access;
    const channel = channelNamed(access, id);
    if (channel instanceof Refusal || (channel && need(view, actor, 'find', channel))) return NO_CHANNEL;
    const refusal = need(view, actor, 'read', channel);
    if (refusal) return refusal;
    const found = channel?.deleted
      ? []
      : await membersAfter(view, channel?.number ?? COMMUNITY, after, MOST_LISTED_MEMBERS + 1);
    const items = found.slice(0, MOST_LISTED_MEMBERS).map(({ subject, role }) => ({ pubkey: subject, role }));
    return new Page(items, found.length > items.length ? items.at(-1)?.pubkey : undefined);
  }),
};
