import { z } from 'zod';
import type { Channel } from '../../../schema/channel.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Invite } from '../../../schema/workspace.ts';
import { need } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import { claimOwner } from '../../core/management/first-owner.ts';
import { listLive } from '../../core/management/live-marks.ts';
import { method, reading } from '../../core/management/method.ts';
import { showAccess } from './explain.ts';
import { checkCreator, checkInviter, checkUsable, createInvite, inviteId, inviteTerms } from './invites.ts';

/** Its times are in Unix seconds. */
function showInvite(view: AccessView, id: string, invite: Invite) {
  const { role, channels, access, creator, expires, until, maxUses, uses } = invite;
  const seconds = (ms: number | null): number | null => ms && Math.floor(ms / 1000);
  return {
    id,
    class: role,
    channels: channels.map((scope) => view.channelAt(scope)?.id),
    access: access && showAccess(view, access),
    creator,
    expires_at: seconds(expires),
    until: seconds(until),
    max_uses: maxUses,
    uses_remaining: maxUses && maxUses - uses,
    read_only: invite.readOnly === true,
    /** It does not work while its creator could not make it. */
    in_force: !(role
      ? checkCreator(view, invite)
      : checkInviter(view, creator, view.channelAt(channels[0]) as Channel)),
  };
}

export const INVITE_METHODS = {
  /**
   * Makes the caller the first owner, with the code from the relay's one-time link.
   * @params code
   * @who Any key
   */
  claimowner: claimOwner,
  /**
   * Makes an [invite](access.md#invites), and shows its code this once.
   * @params terms
   * @who Admins, and members for an agent of their own
   */
  createinvite: method(z.tuple([inviteTerms]), async ({ access, actor, act }, terms) => {
    const { view } = access;
    const issued = await act(() => createInvite(view, actor, terms));
    return issued instanceof Refusal ? issued : { code: issued.code, ...showInvite(view, issued.id, issued.invite) };
  }),
  /** Lists the invites that have neither expired nor been used up. */
  listinvites: reading('manage', (call) =>
    listLive(call, 'invite', '', (marks) =>
      marks
        .filter(({ detail }) => !checkUsable(detail))
        .map(({ key: id, detail }) => showInvite(call.access.view, id, detail)),
    ),
  ),
  /**
   * Withdraws an invite, which is named by its id or its code.
   * @params invite
   * @who Admins, and a member who made it for their own agent
   */
  revokeinvite: method(z.tuple([z.string().max(200)]), ({ access: { view, store }, actor, act }, named) =>
    act(async () => {
      const id = /^\d+-[0-9a-f]{32}$/.test(named) ? named : inviteId(named);
      const invite = await store.workspace.mark('invite', id);
      const refusal = invite?.withinOwner && invite.creator === actor ? undefined : need(view, actor, 'manage');
      if (refusal || !invite) return refusal ?? invalid('there is no such invite');
      return { marks: [{ type: 'invite', key: id, detail: null }], result: true };
    }),
  ),
};
