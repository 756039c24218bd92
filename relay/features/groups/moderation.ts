import { scopeOf } from '../../../schema/audience.ts';
import type { Channel } from '../../../schema/channel.ts';
import { hasTag, isHex, type NostrEvent, serializeEvent, tagValue, tagValues } from '../../../schema/event.ts';
import { definitionOf, type NewGrant, rankOfRole } from '../../../schema/grants.ts';
import type { ExtraStatements } from '../../../schema/jobs.ts';
import { authorOf, Kind } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Mark } from '../../../schema/workspace.ts';
import { type AcceptedEvent, recordAct } from '../../../subsystems/store/index.ts';
import { roleIn } from '../../core/access/can.ts';
import { NOT_IN_CHANNEL } from '../../core/access/refusals.ts';
import { grantRole, need, planOf, revoke } from '../../core/access/roles.ts';
import {
  type ChannelCommand,
  type CommandContext,
  type Planned,
  subjectsOf,
  timeIn,
} from '../../core/commands/command.ts';
import { lookUpEntries, lookUpIds } from '../../core/query/look-up.ts';
import { BLOCKED_BY_SUBJECT, inviteId, readBlocks } from '../members/index.ts';
import { checkErasable } from './erasable.ts';
import { settledRequest } from './joining.ts';

const MOST_PINS = 200;
const BAD_PINS = invalid(`pins are up to ${MOST_PINS} e and a tags, each with an id or an address`);

/** Adding or removing someone settles their request to join. */
function membership(
  rows: (NewGrant | Refusal)[],
  subjects: readonly string[],
  channel: Channel,
  outcome: 'approved' | 'denied',
): Planned {
  return planOf(rows, '', { marks: subjects.map((key) => settledRequest(channel, key, outcome)), keepIn: channel });
}

/** Roles come after the key in `p`, or in a `role` tag. Names that mean nothing here are passed over, as NIP-29 allows. */
function namedRoles(event: NostrEvent, { number }: Channel): Map<string, string | undefined> {
  const shared = tagValues(event, 'role');
  const highest = (names: string[]): string | undefined =>
    names.filter((name) => definitionOf(number, name)).sort((a, b) => rankOfRole(number, b) - rankOfRole(number, a))[0];
  return new Map(
    event.tags.filter(([name]) => name === 'p').map(([, key, ...names]) => [key, highest([...names, ...shared])]),
  );
}

export const putUser: ChannelCommand = async ({ tenant, view, event, actor }, channel) => {
  const subjects = need(view, actor, 'moderate', channel) ?? subjectsOf(event);
  if (subjects instanceof Refusal) return subjects;
  const until = timeIn(tagValue(event, 'until'));
  if (until instanceof Refusal) return until;
  const roles = namedRoles(event, channel);
  const blocks = await readBlocks(tenant, subjects);
  const rows = subjects.flatMap((subject) => {
    const [role, current] = [roles.get(subject), roleIn(view, subject, channel.number)];
    if (!current && blocks.get(subject)?.has(actor)) return BLOCKED_BY_SUBJECT;
    // Inviting someone again must not demote them, nor lift their end date.
    const redates = current?.role === 'member' && until !== undefined;
    if (current && role === undefined && !redates) {
      return current.role === 'member' ? [] : invalid(`that key is ${current.role} here; name a role to change it`);
    }
    return grantRole({ view, actor, subject, channel, justification: event.content }, role ?? 'member', { until });
  });
  return membership(rows, subjects, channel, 'approved');
};

export const removeUser: ChannelCommand = ({ view, event, actor }, channel) => {
  const subjects = subjectsOf(event);
  if (subjects instanceof Refusal) return subjects;
  const stranger = subjects.includes(actor) && !roleIn(view, actor, channel.number);
  if (stranger) return NOT_IN_CHANNEL;
  const rows = subjects.map((subject) => revoke({ view, actor, subject, channel, justification: event.content }));
  return membership(rows, subjects, channel, 'denied');
};

/**
 * A deletion in the name of the event's own author, so that it also stays out if it is sent again. It takes nothing
 * that the moderator wrote: that would be copied for each target, and count as the author's own post.
 */
function removalOf({ event }: CommandContext, { id, pubkey }: Pick<NostrEvent, 'id' | 'pubkey'>): AcceptedEvent {
  const request = { ...event, pubkey, tags: [], content: '' };
  const deletion = { ids: [id], addresses: [], everything: false };
  return { event: request, json: serializeEvent(request), audience: 0, implied: [], deletion, unkept: true };
}

async function erase(context: CommandContext, channel: Channel, ids: ReadonlySet<string>): Promise<Planned> {
  const { tenant, view, actor } = context;
  const { self } = view.community;
  const entries = await lookUpEntries(tenant, {
    ids: new Set([...ids].filter((id) => isHex(id, 64))),
    limit: ids.size,
  });
  const inside = entries.filter(({ audience }) => scopeOf(audience) === channel.number);
  const events: AcceptedEvent[] = [];
  const marks: Mark[] = [];
  const erased = new Map<string | undefined, number>();
  let own = 0;
  let kept: Refusal | undefined;
  // No body outlives its page, since there may be thousands of large ones.
  for await (const page of tenant.store.open(inside)) {
    for (const target of page) {
      const author = authorOf(target, self);
      if (author === self) continue;
      if (author === actor) own++;
      kept ??= await checkErasable(tenant, actor, { event: target, channel, audience: target.entry.audience });
      events.push(removalOf(context, target));
      // This is how clients turn down a request to join.
      if (target.kind === Kind.joinGroup) marks.push(settledRequest(channel, author, 'denied'));
      else if (author !== actor) {
        // The log must not name a reporter.
        const subject = target.kind === Kind.report ? undefined : author;
        erased.set(subject, (erased.get(subject) ?? 0) + 1);
      }
    }
  }
  const refusal = need(view, actor, own > 0 && own === ids.size ? 'read' : 'moderate', channel);
  if (refusal) return refusal;
  if (ids.size === 0 || events.length < ids.size) return invalid('its e tags must name events in this channel');
  // The channel is not told that there was a report.
  const keepIn = inside.some(({ kind }) => kind === Kind.report) ? undefined : channel;
  const along: ExtraStatements = (sql) =>
    [...erased].map(([subject, count]) =>
      recordAct(sql, tenant.id, 'events_erased', { actor, subject, scope: channel.number, count }),
    );
  return kept ?? { events, marks, along, keepIn, quiet: true, result: '' };
}

export const deleteEvents: ChannelCommand = (context, channel) =>
  erase(context, channel, new Set(tagValues(context.event, 'e')));

/** Some clients withdraw an invite by a kind 5 that names its code, and not its 9009. */
export const namesOnlyCode = (event: Pick<NostrEvent, 'tags'>): boolean =>
  hasTag(event, 'code') && hasTag(event, 'h') && !hasTag(event, 'e') && !hasTag(event, 'a');

/** The request is not kept, since it would show the channel's readers a code that might be used again. */
export const withdrawInvite: ChannelCommand = async (context, channel) => {
  const { tenant, view, event, actor } = context;
  const refusal = need(view, actor, 'moderate', channel);
  if (refusal) return refusal;
  const invite = await tenant.store.workspace.mark('invite', inviteId(tagValue(event, 'code') ?? '', channel.number));
  const [made] = await lookUpIds(tenant, [invite?.event ?? '']);
  if (!made) return invalid('the channel has no invite with that code');
  const plan = await erase(context, channel, new Set([made.id]));
  return plan instanceof Refusal ? plan : { ...plan, keepIn: undefined };
};

export const setPins: ChannelCommand = ({ view, event, actor }, channel) => {
  const pins = event.tags.filter(([name]) => name === 'e' || name === 'a').map((tag) => tag.slice(0, 2));
  const valid =
    pins.length <= MOST_PINS &&
    pins.every(([name, value]) => (name === 'e' ? isHex(value, 64) : /^\d+:[0-9a-f]{64}:.{0,1024}$/s.test(value)));
  const plan = { channels: [{ ...channel, pins }], keepIn: channel, result: '' };
  return need(view, actor, 'moderate', channel) ?? (valid ? plan : BAD_PINS);
};
