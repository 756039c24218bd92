import { z } from 'zod';
import { scopeOf } from '../../../schema/audience.ts';
import type { Channel } from '../../../schema/channel.ts';
import { COMMUNITY } from '../../../schema/grants.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { grantRole, need, planOf } from '../../core/access/roles.ts';
import { listEntry, listLive } from '../../core/management/live-marks.ts';
import { changing, type MethodCall, method, Page, reading } from '../../core/management/method.ts';
import { channelNamed, eventId, key, NO_CHANNEL, text } from '../../core/management/params.ts';
import { lookUpIds } from '../../core/query/look-up.ts';
import { settleReports } from '../members/index.ts';
import { checkErasable } from './erasable.ts';
import { joinRequestKey, settledRequest } from './joining.ts';
import { MOST_LISTED_MEMBERS, membersAfter } from './member-lists.ts';

async function checkBannable({ access, actor }: MethodCall, id: string): Promise<Refusal | undefined> {
  const [event] = await lookUpIds(access, [id]);
  if (!event) return undefined;
  const { audience } = event.entry;
  return checkErasable(access, actor, { event, audience, channel: access.view.channelAt(scopeOf(audience)) });
}

function decideEvent(ban: boolean) {
  return changing('moderate', z.tuple([eventId, text.optional()]), async (call, id, why) => {
    const refusal = ban ? await checkBannable(call, id) : undefined;
    const marked = refusal ?? listEntry(call.access.view, 'banned-event', id, ban ? why : null);
    if (marked instanceof Refusal) return marked;
    const erase = ban ? [id] : [];
    return { marks: [...(marked.marks ?? []), ...(await settleReports(call.access, call.actor, id))], erase };
  });
}

function decideJoin(approve: boolean) {
  return method(z.tuple([z.string(), key, text.optional()]), ({ access, actor, act }, id, subject, justification) =>
    act(async () => {
      const { view, store } = access;
      const channel = view.channel(id);
      if (!channel) return NO_CHANNEL;
      const request = joinRequestKey(channel, subject);
      const refusal = need(view, actor, 'moderate', channel);
      if (refusal) return refusal;
      if (!(await store.workspace.mark('join-request', request))) return invalid('that key has no pending request');
      const rows = approve ? [grantRole({ view, actor, subject, channel, justification }, 'member')] : [];
      return planOf(rows, true, { marks: [settledRequest(channel, subject)] });
    }),
  );
}

export const GROUP_METHODS = {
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
  listjoinrequests: method(z.tuple([z.string().optional()]), (call, id) => {
    const { access, actor } = call;
    const { view } = access;
    const channel = channelNamed(access, id);
    const refusal = channel instanceof Refusal ? channel : need(view, actor, 'moderate', channel);
    if (refusal) return refusal;
    const prefix = channel ? joinRequestKey(channel as Channel, '') : '';
    return listLive(call, 'join-request', prefix, (marks) =>
      marks.flatMap(({ detail }) => {
        const asked = view.channelAt(detail.channel);
        const pending = asked && !asked.deleted && view.holdingIn(detail.pubkey, asked.number)?.state !== 'held';
        return pending ? { ...detail, channel: asked.id } : [];
      }),
    );
  }),
  approvejoinrequest: decideJoin(true),
  denyjoinrequest: decideJoin(false),
  banevent: decideEvent(true),
  allowevent: decideEvent(false),
  listbannedevents: reading('moderate', ({ access: { view } }) =>
    [...view.marks['banned-event']].map(([id, why]) => ({ id, reason: why })),
  ),
};
