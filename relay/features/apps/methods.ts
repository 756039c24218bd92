import { z } from 'zod';
import { COMMUNITY, type Grant, type NewGrant } from '../../../schema/grants.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { grantRole, need, type RoleChange, revoke } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import { method, reading } from '../../core/management/method.ts';
import { key, kind, NO_CHANNEL, optional, text, time } from '../../core/management/params.ts';
import { accessNamed, channelAccess, listGrants, putRow, withChannelRows } from '../members/index.ts';

export const kinds = z.array(kind).max(1000);
/** Null lifts a bound, since leaving it out keeps it. */
const interest = z
  .strictObject({ kinds: kinds.min(1).nullable(), channels: z.array(z.string()).min(1).max(1000).nullable() })
  .partial();
const installation = optional({
  interest,
  access: channelAccess.nullable(),
  kinds,
  since: time,
  until: time.nullable(),
  justification: text,
});

const NOT_AN_APP = invalid('that key is not an installed app');
const A_PERSON = invalid('that key has another role here; an app needs a key of its own');

function isApp({ view, subject }: RoleChange): boolean {
  return (
    view.standing(subject).role?.role === 'app' ||
    listGrants(view, { keys: [subject] }).some(({ role }) => role === 'app')
  );
}

/** Whether its access has only ever been set by the channels of its interest, or not at all. */
function followsInterest(view: AccessView, before: Grant | undefined): boolean {
  if (!before?.access) return true;
  const { read, write } = before.access;
  const followed = new Set(before.interest?.channels?.map((id) => view.channel(id)?.number));
  return (
    read.length === 0 &&
    write.length > 0 &&
    followed.size === write.length &&
    write.every((scope) => followed.has(scope))
  );
}

/** What an install leaves out stays as the last one had it, also after that has expired. A removal clears it. */
export async function install(
  community: CommunityAccess,
  request: RoleChange,
  given: z.output<typeof installation>,
): Promise<NewGrant[] | Refusal> {
  const { view, actor, subject } = request;
  const refusal =
    need(view, actor, 'manage') ??
    (view.standing(subject).role && !isApp(request) ? A_PERSON : undefined) ??
    (given.interest?.channels?.some((id) => !view.channel(id)) ? NO_CHANNEL : undefined);
  if (refusal) return refusal;
  const last = view.rowsOf(subject).findLast(({ scope, role }) => scope === COMMUNITY && /^(app|removed)$/.test(role));
  const before = last?.role === 'app' ? last : undefined;
  const { since = before?.since, until = before?.until, kinds = before?.kinds ?? [] } = given;
  // Access that is named anew bounds the feed by itself, and an older list would hide the channels that it adds.
  const {
    kinds: reads = before?.interest?.kinds,
    channels = given.access === undefined ? before?.interest?.channels : null,
  } = given.interest ?? {};
  const followed = followsInterest(view, before) ? given.interest?.channels : undefined;
  const { access: named = followed && { write: followed } } = given;
  const access = named && accessNamed(view, actor, named);
  if (access instanceof Refusal) return access;
  const interest = { kinds: reads ?? undefined, channels: channels ?? undefined };
  const granted = grantRole(request, 'app', { since, until, kinds, interest, access });
  if (granted instanceof Refusal) return granted;
  // An interest has never let an app into a private channel, so only `access` does.
  return withChannelRows(community, request, granted, given.access ? before?.access : granted.access);
}

const uninstall = (request: RoleChange): NewGrant | Refusal =>
  need(request.view, request.actor, 'manage') ?? (isApp(request) ? revoke(request) : NOT_AN_APP);

export const APP_METHODS = {
  /**
   * Installs a key as an [app](apps.md), or changes the terms that it names.
   * @params key terms
   * @who Admins
   */
  installapp: method(z.tuple([key, installation]), (call, subject, options) =>
    putRow(call, subject, options, (request) => install(call.access, request, options)),
  ),
  /** Lists the grants of the installed apps. */
  listapps: reading('manage', ({ access }) => listGrants(access.view, {}).filter(({ role }) => role === 'app')),
  /**
   * Removes an app.
   * @params key options
   * @who Admins
   */
  removeapp: method(z.tuple([key, optional({ justification: text })]), (call, subject, options) =>
    putRow(call, subject, options, uninstall),
  ),
};
