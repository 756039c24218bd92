import { z } from 'zod';
import type { Channel } from '../../../schema/channel.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Invite } from '../../../schema/workspace.ts';
import { need } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import { listLive } from '../../core/management/live-marks.ts';
import { method, reading } from '../../core/management/method.ts';
import { key, kind, NO_CHANNEL, optional, text, time } from '../../core/management/params.ts';
import { claimOwner } from './first-owner.ts';
import { checkUsable, createInvite, INVITE_CLASSES, inviteId } from './invites.ts';

const YEAR_SECONDS = 366 * 86_400;

const inviteTerms = optional({
  class: z.enum(INVITE_CLASSES),
  channels: z.array(z.string()).max(1000),
  ttl_secs: z.int().min(1).max(YEAR_SECONDS),
  max_uses: z.int().min(1).nullable(),
  until: time,
  kinds: z.array(kind).max(1000),
  owner: key,
  justification: text,
});

/** Its times are in Unix seconds. */
function showInvite(view: AccessView, id: string, { role, channels, creator, expires, until, maxUses, uses }: Invite) {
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

export const INVITE_METHODS = {
  claimowner: claimOwner,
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
  listinvites: reading('manage', (call) =>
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
      if (refusal || !(await store.workspace.mark('invite', id))) return refusal ?? invalid('there is no such invite');
      return { marks: [{ type: 'invite', key: id, detail: null }], result: true };
    }),
  ),
};
