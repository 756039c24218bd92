import { z } from 'zod';
import type { Channel } from '../../../schema/channel.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Invite } from '../../../schema/workspace.ts';
import { grantRole, need, planOf } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import { listLive } from '../../core/management/live-marks.ts';
import { channelNamed, key, kind, type Method, method, NO_CHANNEL, text, time } from '../../core/management/params.ts';
import { joinRequestKey } from '../groups/joining.ts';
import { checkUsable, createInvite, INVITE_CLASSES, inviteId } from './invites.ts';

const YEAR_SECONDS = 366 * 86_400;

const inviteTerms = z
  .strictObject({
    class: z.enum(INVITE_CLASSES),
    channels: z.array(z.string()).max(1000),
    ttl_secs: z.int().min(1).max(YEAR_SECONDS),
    max_uses: z.int().min(1).nullable(),
    until: time,
    kinds: z.array(kind).max(1000),
    owner: key,
    justification: text,
  })
  .partial()
  .default({});

export interface ShownInvite {
  readonly id: string;
  readonly class: string | null;
  readonly channels: (string | undefined)[];
  readonly creator: string;
  /** In Unix seconds. */
  readonly expires_at: number | null;
  readonly until: number | null;
  readonly max_uses: number | null;
  readonly uses_remaining: number | null;
}

function showInvite(
  view: AccessView,
  id: string,
  { role, channels, creator, expires, until, maxUses, uses }: Invite,
): ShownInvite {
  const seconds = (ms: number | null): number | null => ms && Math.floor(ms / 1000);
  return {
    id,
    class: role,
    channels: channels.map((scope) => view.channelAt(scope)?.id),
    creator,
    expires_at: seconds(expires),
    until: seconds(until),
    max_uses: maxUses,
    uses_remaining: maxUses && maxUses - uses,
  };
}

function decideJoin(approve: boolean): Method {
  return method(z.tuple([z.string(), key, text.optional()]), ({ access, actor, act }, id, subject, justification) =>
    act(async () => {
      const { view, store } = access;
      const channel = view.channel(id);
      if (!channel) return NO_CHANNEL;
      const request = joinRequestKey(channel, subject);
      const refusal = need(view, actor, 'moderate', channel);
      if (refusal) return refusal;
      if (!(await store.workspace.mark('join-request', request)))
        return new Refusal('invalid', 'that key has no pending request');
      const plan = planOf(approve ? [grantRole({ view, actor, subject, channel, justification }, 'member')] : [], true);
      return plan instanceof Refusal
        ? plan
        : { ...plan, marks: [{ type: 'join-request', key: request, detail: null }] };
    }),
  );
}

export const INVITE_METHODS: Record<string, Method> = {
  createinvite: method(z.tuple([inviteTerms]), async ({ access, actor, act }, terms) => {
    const { view } = access;
    const issued = await act(() => {
      const channels = (terms.channels ?? []).map((id) => view.channel(id));
      if (channels.includes(undefined)) return need(view, actor, 'manage') ?? NO_CHANNEL;
      const limits = { ttlSeconds: terms.ttl_secs, maxUses: terms.max_uses ?? undefined };
      return createInvite(view, actor, { ...terms, ...limits, channels: channels as Channel[] });
    });
    return issued instanceof Refusal ? issued : { code: issued.code, ...showInvite(view, issued.id, issued.invite) };
  }),
  listinvites: method(
    z.tuple([]),
    (call) =>
      need(call.access.view, call.actor, 'manage') ??
      listLive(call, 'invite', '', (marks) =>
        marks
          .filter(({ detail }) => !checkUsable(detail))
          .map(({ key: id, detail }) => showInvite(call.access.view, id, detail)),
      ),
  ),
  /** By its id or its code. */
  revokeinvite: method(z.tuple([z.string().max(200)]), ({ access: { view, store }, actor, act }, named) =>
    act(async () => {
      const id = /^\d+-[0-9a-f]{32}$/.test(named) ? named : inviteId(named);
      const refusal = need(view, actor, 'manage');
      if (refusal || !(await store.workspace.mark('invite', id)))
        return refusal ?? new Refusal('invalid', 'there is no such invite');
      return { marks: [{ type: 'invite', key: id, detail: null }], result: true };
    }),
  ),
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
};
