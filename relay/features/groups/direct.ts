import { hash } from 'node:crypto';
import { type Channel, SEALED } from '../../../schema/channel.ts';
import { splitSalt } from '../../../schema/community.ts';
import { nowSeconds, tagValues } from '../../../schema/event.ts';
import { Kind } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { AcceptedEvent } from '../../../subsystems/store/index.ts';
import { barrier, membersOf, roleIn, shareChannel } from '../../core/access/can.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { need, row } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import { nextChannel } from '../../core/admission/placement.ts';
import {
  type ChannelCommand,
  type Command,
  type CommandContext,
  type Planned,
  subjectsOf,
} from '../../core/commands/command.ts';
import { lookUp } from '../../core/query/look-up.ts';
import { isBlockedByAny } from '../members/index.ts';

type Opener = Pick<CommandContext, 'tenant' | 'view' | 'actor'>;

const MOST_OTHERS = 8;
const UNREACHABLE = new Refusal('restricted', 'one of those keys is not someone you can reach here');

/** The same people always get the same id. It is salted, so nobody can work it out, or take it first. */
export function directId(view: AccessView, people: readonly string[]): string {
  const hex = hash('sha256', `${splitSalt(view.community.salt)[0]}direct:${people.toSorted()}`, 'hex');
  return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, '$1-$2-4$3-8$4-$5');
}

/** The viewer's relay-signed list of hidden direct channels, if this changes it. */
async function setHidden({ tenant, actor }: Opener, id: string, hidden: boolean): Promise<AcceptedEvent[]> {
  const filter = { kinds: new Set([Kind.hiddenDirects]), tags: [{ name: 'd', values: new Set([actor]) }], limit: 1 };
  const [list] = await lookUp(tenant, filter, [actor]);
  const before = list ? tagValues(list, 'h') : [];
  if (before.includes(id) === hidden) return [];
  const ids = hidden ? [...before, id] : before.filter((other) => other !== id);
  const tags = [['d', actor], ['p', actor], ...ids.map((each) => ['h', each])];
  const created_at = Math.max(nowSeconds(), (list?.created_at ?? 0) + 1);
  return [await tenant.signToStore({ kind: Kind.hiddenDirects, created_at, tags, content: '' })];
}

/** A guest knows only the people in their channels, and is put in touch with no others. */
function checkReachable(view: AccessView, actor: string, others: readonly string[]): Refusal | undefined {
  const guest = view.standing(actor).class === 'guest' && view.community.mode === 'members';
  // A direct channel is beyond the bounds of an agent's grant. Its kinds say whether it may open one.
  const isAgent = view.standing(actor).role?.role === 'agent';
  const refusal = guest
    ? undefined
    : isAgent
      ? barrier(view, actor, 'write')?.refusal
      : need(view, actor, 'create-channel');
  const reachable = (key: string): boolean => !barrier(view, key, 'read') && (!guest || shareChannel(view, actor, key));
  return refusal ?? (others.every(reachable) ? undefined : UNREACHABLE);
}

/** Whether a key may open a direct channel with these others. */
export async function checkDirect(
  access: CommunityAccess,
  actor: string,
  others: readonly string[],
): Promise<Refusal | undefined> {
  const refusal = checkReachable(access.view, actor, others);
  if (refusal || !(await isBlockedByAny(access, actor, others))) return refusal;
  return new Refusal('blocked', 'one of those keys has blocked you');
}

export async function openWith(context: Opener, named: readonly string[]): Promise<Planned> {
  const { tenant, view, actor } = context;
  const people = [...new Set([actor, ...named])];
  const others = people.slice(1);
  if (others.length > MOST_OTHERS) return invalid(`a direct channel holds ${MOST_OTHERS + 1} people at most`);
  const refusal = await checkDirect(tenant, actor, others);
  if (refusal) return refusal;
  const id = directId(view, people);
  const existing = view.channel(id);
  const channel: Channel | Refusal = existing ?? nextChannel(view, id, { type: 'dm', workspace: true, ...SEALED });
  if (channel instanceof Refusal) return channel;
  const absent = people.filter((key) => !roleIn(view, key, channel.number));
  const grants = absent.map((subject) => row({ subject, channel, justification: 'direct channel' }, 'member'));
  const events = existing ? await setHidden(context, id, false) : [];
  const result = `response:${JSON.stringify({ channel_id: id, created: !existing })}`;
  return { channels: existing ? [] : [channel], grants, events, quiet: grants.length + events.length === 0, result };
}

function checkInside({ view, actor }: CommandContext, channel: Channel): Refusal | undefined {
  return (
    need(view, actor, 'read', channel) ?? (channel.type === 'dm' ? undefined : invalid('that is no direct channel'))
  );
}

export const openDirect: Command = (context) => {
  const named = subjectsOf(context.event, MOST_OTHERS);
  return named instanceof Refusal ? named : openWith(context, named);
};

/** More people means another channel, so that newcomers read nothing that was said without them. */
export const widenDirect: ChannelCommand = (context, channel) => {
  const named = checkInside(context, channel) ?? subjectsOf(context.event, MOST_OTHERS);
  if (named instanceof Refusal) return named;
  return openWith(context, [...membersOf(context.view, channel.number).map(({ subject }) => subject), ...named]);
};

export const hideDirect: ChannelCommand = async (context, channel) =>
  checkInside(context, channel) ?? { events: await setHidden(context, channel.id, true), result: '' };
