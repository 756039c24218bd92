import { LRUCache } from 'lru-cache';
import { hasTag, type NostrEvent, tagValue, tagValues } from '../../../schema/event.ts';
import { npubOf } from '../../../schema/keys.ts';
import { isWorkflowOutput, Kind, MESSAGE_KINDS, targetOf } from '../../../schema/kinds.ts';
import { threadOf } from '../../../schema/threads.ts';
import { isByProgram, isWriting, TURN_TAG } from '../../client/answers.ts';
import { type Channel, getChannel } from '../../client/channels.ts';
import { mentionsIn } from '../../client/compose.ts';
import { getPeople } from '../../client/people.ts';
import type { Member } from './member.ts';
import type { AgentOptions } from './options.ts';

/** A message that starts a turn. */
export interface Trigger {
  readonly event: NostrEvent;
  readonly seq: number;
  readonly text: string;
  readonly channel: Channel;
  /** The thread that the answer goes in. In a direct channel, a message that is no reply is answered with none. */
  readonly root: string | undefined;
  /** Its turns take place one after another, in one session. */
  readonly conversation: string;
  readonly author: Author;
  /** The number of the message before it in the conversation, apart from the agent's own, if this run saw that. */
  readonly previous: number | undefined;
}

interface Author {
  readonly role?: string;
  readonly name?: string;
  readonly isProgram: boolean;
}

/** Kind 1 is left out: a public relay has far more of those than of chat. */
export const FOLLOWED_KINDS = [...[...MESSAGE_KINDS].filter((kind) => kind !== 1), Kind.edit];

const REMEMBERED = { max: 5000, ttl: 60_000 };
const STREAK_SECONDS = 3600;
const MOST_STREAKS = 1000;

/** Decides which messages start a turn. */
export function triggerFinder(member: Member, options: AgentOptions) {
  /** By conversation, the number of its latest message. */
  const latest = new LRUCache<string, number>({ max: REMEMBERED.max });
  const { client, information, pubkey, owner, state } = member;
  const channels: LRUCache<string, Channel> = new LRUCache({
    ...REMEMBERED,
    fetchMethod: (id) => getChannel(client, id),
  });
  const authors: LRUCache<string, Author> = new LRUCache<string, Author>({
    ...REMEMBERED,
    async fetchMethod(key) {
      const [[held], people] = await Promise.all([client.manage('getroles', [key]), getPeople(client, [key])]);
      const role = key === information.self ? 'workflow' : held?.role;
      const { name, bot = false } = people.get(key) ?? {};
      return { role, name, isProgram: bot || ['agent', 'app', 'workflow'].includes(role ?? '') };
    },
  });

  function mayAsk(key: string, role: string | undefined): boolean {
    const { from } = options;
    // Where strangers may write, they can make themselves guests by opening a channel.
    const isMember = role !== undefined && (role !== 'guest' || information.limitation.auth_required);
    if (from === 'anyone' || key === owner || (from === 'members' && isMember)) return true;
    console.error(`No answer to ${npubOf(key)}, since --from is ${from}.`);
    return false;
  }

  return {
    async of(event: NostrEvent, seq: number): Promise<Trigger | undefined> {
      const id = tagValue(event, 'h');
      if (id === undefined || event.pubkey === pubkey || event.created_at < state.value.since) return undefined;
      const place = `${threadOf(event)?.root ?? ''}:${id}`;
      const previous = latest.get(place);
      latest.set(place, seq);
      if (isWriting(event) || hasTag(event, 'approval') || hasTag(event, 'outcome')) return undefined;
      // Of edits, only the one that completes another agent's answer counts.
      if (event.kind === Kind.edit && !hasTag(event, TURN_TAG)) return undefined;
      if (event.pubkey === information.self && !isWorkflowOutput(event)) return undefined;
      const channel = await channels.fetch(id);
      const named = [...tagValues(event, 'p'), ...mentionsIn(event.content)].includes(pubkey);
      if (!channel || !(named || channel.people.length === 2)) return undefined;
      const known = (await authors.fetch(event.pubkey)) as Author;
      if (!mayAsk(event.pubkey, known.role)) return undefined;
      const message =
        event.kind === Kind.edit ? (await client.query({ ids: [targetOf(event) ?? ''] })).events[0] : event;
      if (!message) return undefined;
      const root = threadOf(message)?.root ?? (channel.people.length > 0 ? undefined : message.id);
      const author = { ...known, isProgram: known.isProgram || isByProgram(event) };
      const conversation = `${root ?? ''}:${id}`;
      latest.set(conversation, seq);
      return { event: message, seq, text: event.content, channel, root, conversation, author, previous };
    },

    /**
     * Counts a turn, and says how far past the limit it is. One that is not taken ends a loop, since the other side then has
     * nothing to answer. A thread's count ends only with a person's message, and an author's also after an hour.
     */
    count({ event, conversation, author }: Trigger): number {
      const { streaks } = state.value;
      if (!author.isProgram) {
        for (const name of Object.keys(streaks)) if (name === conversation || !name.includes(':')) delete streaks[name];
        return 0;
      }
      const at = Math.min(event.created_at, client.now());
      if (at - (streaks[event.pubkey]?.at ?? at) > STREAK_SECONDS) delete streaks[event.pubkey];
      const excess = [event.pubkey, conversation].map((name) => {
        const before = streaks[name];
        const count = (before?.count ?? 0) + 1;
        delete streaks[name];
        streaks[name] = { count, at: count > options.programTurns ? (before?.at ?? at) : at };
        return count - options.programTurns;
      });
      for (const name of Object.keys(streaks).slice(0, -MOST_STREAKS)) delete streaks[name];
      return Math.max(0, ...excess);
    },
  };
}
