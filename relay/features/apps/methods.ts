import { z } from 'zod';
import { COMMUNITY, type NewGrant } from '../../../schema/grants.ts';
import { invalid, type Refusal } from '../../../schema/reasons.ts';
import type { GrantTerms } from '../../core/access/delegation.ts';
import { grantRole, need, type RoleChange, revoke } from '../../core/access/roles.ts';
import { method, reading } from '../../core/management/method.ts';
import { key, kind, NO_CHANNEL, optional, text, time } from '../../core/management/params.ts';
import { listGrants, putRow } from '../members/index.ts';

const kinds = z.array(kind).max(1000);
/** Null lifts a bound, since leaving it out keeps it. */
const interest = z
  .strictObject({ kinds: kinds.min(1).nullable(), channels: z.array(z.string()).min(1).max(1000).nullable() })
  .partial();
const installation = optional({ interest, kinds, since: time, until: time.nullable(), justification: text });

const NOT_AN_APP = invalid('that key is not an installed app');
const A_PERSON = invalid('that key has another role here; an app needs a key of its own');

function isApp({ view, subject }: RoleChange): boolean {
  return (
    view.standing(subject).role?.role === 'app' ||
    listGrants(view, { keys: [subject] }).some(({ role }) => role === 'app')
  );
}

/** What an install leaves out stays as the last one had it, also after that has expired. A removal clears it. */
function termsOf({ view, subject }: RoleChange, given: z.output<typeof installation>): GrantTerms {
  const last = view.rowsOf(subject).findLast(({ scope, role }) => scope === COMMUNITY && /^(app|removed)$/.test(role));
  const before = last?.role === 'app' ? last : undefined;
  const { since = before?.since, until = before?.until, kinds = before?.kinds ?? [] } = given;
  const { kinds: reads = before?.interest?.kinds, channels = before?.interest?.channels } = given.interest ?? {};
  return { since, until, kinds, interest: { kinds: reads ?? undefined, channels: channels ?? undefined } };
}

const uninstall = (request: RoleChange): NewGrant | Refusal =>
  need(request.view, request.actor, 'manage') ?? (isApp(request) ? revoke(request) : NOT_AN_APP);

export const APP_METHODS = {
  installapp: method(z.tuple([key, installation]), (call, subject, options) =>
    putRow(call, subject, options, (request) => {
      const { view, actor } = request;
      return (
        need(view, actor, 'manage') ??
        (view.standing(subject).role && !isApp(request) ? A_PERSON : undefined) ??
        (options.interest?.channels?.some((id) => !view.channel(id)) ? NO_CHANNEL : undefined) ??
        grantRole(request, 'app', termsOf(request, options))
      );
    }),
  ),
  listapps: reading('manage', ({ access }) => listGrants(access.view, {}).filter(({ role }) => role === 'app')),
  removeapp: method(z.tuple([key, optional({ justification: text })]), (call, subject, options) =>
    putRow(call, subject, options, uninstall),
  ),
};
