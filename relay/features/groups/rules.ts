// A channel's own rules for what is posted in it.
import type { Channel } from '../../../schema/channel.ts';
import { type NostrEvent, tagValue } from '../../../schema/event.ts';
import { COMMUNITY, definitionOf } from '../../../schema/grants.ts';
import { isEphemeral, isGroupCommand, Kind } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { threadOf } from '../../../schema/threads.ts';
import { StoredEvent } from '../../../subsystems/store/index.ts';
import { membersOf } from '../../core/access/can.ts';
import { held, holdingOf } from '../../core/access/rows.ts';
import type { AccessView } from '../../core/access/view.ts';
import { ELSEWHERE } from '../../core/admission/placement.ts';
import { type Lookup, MOST_PREVIOUS, previousOf, type Target } from '../../core/admission/references.ts';
import { CLIENTS, type Rule, TRANSFERS, WRITERS } from '../../core/admission/rule.ts';
import { checkRecent } from '../../core/admission/rules.ts';
import { readBlocks } from '../members/index.ts';

const TARGET_OUTSIDE = invalid('its e tag must name an event in this channel');

const channelTakesKind: Rule = {
  sources: [...WRITERS, 'sync'],
  skips: ['sync'],
  check({ event: { kind }, channel }) {
    const refused = channel?.kinds && !channel.kinds.includes(kind) && kind !== Kind.deletion && !isEphemeral(kind);
    return refused ? new Refusal('blocked', `this channel does not take kind ${kind}`) : undefined;
  },
};

const postIsRecent: Rule = { sources: CLIENTS, check: (candidate) => candidate.channel && checkRecent(candidate) };

/** Whether its author is this key's agent, and was when the event came in. */
function wroteAsAgentOf(view: AccessView, event: Target['event'], owner: string): boolean {
  if (view.standing(event.pubkey).role?.sponsor !== owner) return false;
  if (!(event instanceof StoredEvent)) return true;
  const removed = view.removalOf(event.pubkey, COMMUNITY)?.seq ?? 0;
  const before = view
    .rowsOf(event.pubkey)
    .filter(({ scope, seq }) => scope === COMMUNITY && seq > removed && seq < event.entry.seq);
  const then = Math.max(event.created_at * 1000, before.at(-1)?.recorded ?? 0);
  const roles = before.filter(({ scope, role }) => definitionOf(scope, role));
  return held(holdingOf(roles, then))?.sponsor === owner;
}

/** Clients trust that an edit is by the message's author or an agent's owner, and another relay may not have checked. */
const editByAuthor: Rule = {
  sources: [...WRITERS, ...TRANSFERS],
  skips: ['sync'],
  kinds: [Kind.edit],
  check({ event, actor, view, channel, references }) {
    if (!channel || !references) return undefined;
    const target = references.target(event);
    if (target?.channel?.number !== channel.number) return TARGET_OUTSIDE;
    return target.event.pubkey === actor || wroteAsAgentOf(view, target.event, actor)
      ? undefined
      : new Refusal('restricted', 'only its author may edit a message');
  },
};

/** An import keeps a vote whose target has been deleted. */
const voteHasTarget: Rule = {
  sources: [...WRITERS, 'sync'],
  skips: ['sync'],
  kinds: [Kind.vote],
  check({ event, channel, references }) {
    if (!channel || !references) return undefined;
    if (references.target(event)?.channel?.number !== channel.number) return TARGET_OUTSIDE;
    return event.content === '+' || event.content === '-' ? undefined : invalid('a vote is + or -');
  },
};

/** A reply to an unknown event is let in, since that may have been deleted. One to a known event must fit it. */
const inItsThread: Rule = {
  sources: WRITERS,
  check({ event, channel, references }) {
    const thread = channel && references && threadOf(event);
    if (!thread) return undefined;
    const [parent, root] = [references.event(thread.parent), references.event(thread.root)];
    if ([parent, root].some((known) => known?.channel && known.channel.number !== channel.number)) return ELSEWHERE;
    const expected = parent?.channel && (threadOf(parent.event)?.root ?? thread.parent);
    return expected && expected !== thread.root ? invalid(`its root marker must name ${expected}`) : undefined;
  },
};

function directChannelOf(event: NostrEvent, view: AccessView): Channel | undefined {
  const channel = view.channels.length > 0 ? view.channel(tagValue(event, 'h') ?? '') : undefined;
  return channel?.type === 'dm' ? channel : undefined;
}

/** For each person in the batch's direct channels, whom they have blocked. */
const blocks: Lookup<Awaited<ReturnType<typeof readBlocks>>> = {
  isNeeded: (event, view) => directChannelOf(event, view) !== undefined,
  read(access, events) {
    const channels = new Set(events.flatMap((event) => directChannelOf(event, access.view) ?? []));
    const people = [...channels].flatMap(({ number }) => [...access.view.subjectsOf(number)]);
    return readBlocks(access, people);
  },
};

/** Nobody posts in a direct channel in which everyone else has blocked them. */
const notBlocked: Rule = {
  sources: [...WRITERS, 'sync'],
  skips: ['sync'],
  lookup: blocks,
  check({ event, actor, view, channel, references }) {
    if (channel?.type !== 'dm' || !references || event.kind === Kind.deletion) return undefined;
    const others = membersOf(view, channel.number).filter(({ subject }) => subject !== actor);
    return others.length > 0 && others.every(({ subject }) => references.found(blocks).get(subject)?.has(actor))
      ? new Refusal('blocked', 'the other person has blocked you')
      : undefined;
  },
};

/** NIP-29: every `previous` reference must be to an event that this community has had. */
const previousIsKnown: Rule = {
  sources: WRITERS,
  check({ event, channel, references }) {
    if (!references || !(channel || isGroupCommand(event.kind))) return undefined;
    const prefixes = previousOf(event);
    if (prefixes.length > MOST_PREVIOUS) return invalid(`previous may hold ${MOST_PREVIOUS} references`);
    const unknown = prefixes.find((prefix) => !references.hasPrefix(prefix));
    return unknown === undefined ? undefined : invalid(`previous names ${unknown.slice(0, 8)}, which is not here`);
  },
};

export const RULES = [
  channelTakesKind,
  postIsRecent,
  editByAuthor,
  voteHasTarget,
  inItsThread,
  notBlocked,
  previousIsKnown,
];
