import { z } from 'zod';
import { scopeOf } from '../../../schema/audience.ts';
import type { Channel } from '../../../schema/channel.ts';
import { COMMUNITY } from '../../../schema/grants.ts';
import { authorOf, Kind } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { MarkSubject } from '../../../schema/workspace.ts';
import { isDirect } from '../../core/access/can.ts';
import { grantRole, need, planOf } from '../../core/access/roles.ts';
import { listEntry, listLive } from '../../core/management/live-marks.ts';
import { changing, type MethodCall, method, Page, reading } from '../../core/management/method.ts';
import { channelNamed, eventId, key, NO_CHANNEL, text } from '../../core/management/params.ts';
import { lookUpIds } from '../../core/query/look-up.ts';
import { settleReports } from '../members/index.ts';
import { checkErasable } from './erasable.ts';
import { joinRequestKey, settledRequest } from './joining.ts';
import { MOST_LISTED_MEMBERS, membersAfter } from './member-lists.ts';

/** What the log says of an event that is to be banned, if it may be. It names no reporter, and nobody in a direct channel. */
async function aboutBanned({ access, actor }: MethodCall, id: string): Promise<MarkSubject | Refusal> {
  const { view } = access;
  const [event] = await lookUpIds(access, [id]);
  if (!event) return { event: id };
  const { audience } = event.entry;
  const channel = view.channelAt(scopeOf(audience));
  const refusal = await checkErasable(access, actor, { event, audience, channel });
  const confidential = event.kind === Kind.report || audience < 0 || (channel && isDirect(view, channel));
  if (refusal || confidential) return refusal ?? {};
  return { event: id, subject: authorOf(event, view.community.self), scope: channel?.number };
}

function decideEvent(ban: boolean) {
  return changing('moderate', z.tuple([eventId, text.optional()]), async (call, id, why) => {
    const about = ban ? await aboutBanned(call, id) : {};
    if (about instanceof Refusal) return about;
    const marked = listEntry(call.access.view, 'banned-event', id, ban ? why : null);
    if (marked instanceof Refusal) return marked;
    const marks = (marked.marks ?? []).map((mark) => ({ ...mark, about }));
    return { marks: [...marks, ...(await settleReports(call.access, call.actor, id))], erase: ban ? [id] : [] };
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
      return planOf(rows, true, { marks: [settledRequest(channel, subject, approve ? 'approved' : 'denied')] });
    }),
  );
}

export const GROUP_METHODS = {
  /**
   * Lists all the members of a channel, or of the community, even where the signed list is partial.
   * @params channel
   * @who Whoever may read the signed list
   */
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
  /**
   * Lists the requests to join that are waiting, for one channel or for all.
   * @params channel
   * @who The moderators of the channel or of the community
   */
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
  /**
   * Says whether the caller's own request to join a channel is waiting.
   * @params channel
   * @who Whoever can find the channel
   */
  myjoinrequest: method(z.tuple([z.string()]), async ({ access: { view, store }, actor }, id) => {
    const channel = view.channel(id);
    if (!channel || need(view, actor, 'find', channel)) return NO_CHANNEL;
    return (await store.workspace.mark('join-request', joinRequestKey(channel, actor))) !== undefined;
  }),
  /**
   * Admits a key that has asked to join a channel.
   * @params channel key reason
   * @who The channel's moderators
   */
  approvejoinrequest: decideJoin(true),
  /**
   * Declines a request to join a channel.
   * @params channel key reason
   * @who The channel's moderators
   */
  denyjoinrequest: decideJoin(false),
  /** Erases an event and [its copies](erasure.md), and refuses it from then on. @params id reason */
  banevent: decideEvent(true),
  /** Lifts an event's ban, and settles the reports about it. @params id reason */
  allowevent: decideEvent(false),
  /** Lists the ids of the banned events. */
  listbannedevents: reading('moderate', ({ access: { view } }) =>
    [...view.marks['banned-event']].map(([id, why]) => ({ id, reason: why })),
  ),
};
