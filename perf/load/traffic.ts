import type { EventTemplate, Tag } from '../../schema/event.ts';
import type { Client } from './client.ts';
import type { Connections } from './connections.ts';
import type { Random } from './random.ts';
import type { Key } from './signer.ts';

/** Who is at a connection, and the topics that they use. Without a key, anyone will do. */
export interface Seat {
  key?: Key;
  topics: readonly string[];
}

/** What the traffic looks like. Workloads decide how much of it flows, and between whom. */
export interface Traffic {
  profile: { class: string; authentication: string; stored: boolean };
  kind: number;
  /** The tag that puts an event in a topic. */
  topicTag: string;
  /** Other words than the usual few. */
  vocabulary?: { name: string; word(random: Random): string };
  /** Opens connections that may read and write this traffic. */
  connect(connections: Connections, count: number, identityOf?: (index: number) => Seat): Promise<Client[]>;
}

export const OPEN_NOTES: Traffic = {
  profile: { class: 'kind 1 notes in an open community', authentication: 'none', stored: true },
  kind: 1,
  topicTag: 't',
  connect: (connections, count) => connections.open(count),
};

const WORDS = (
  'the a of to and in is it you that was for on are with they be at one have this from by hot word but what some ' +
  'we can out other were all there when up use your how said each which their time will way about many then them ' +
  'would write like these long make thing relay morning coffee release meeting tomorrow question answer café'
).split(' ');

export interface Note {
  topic: string;
  createdAt: number;
  replyTo?: { id: string; pubkey: string };
}

/** A note of 5 to 50 words. */
export function writeNote(traffic: Traffic, random: Random, { topic, createdAt, replyTo }: Note): EventTemplate {
  const tags: Tag[] = [[traffic.topicTag, topic]];
  if (replyTo) tags.push(['e', replyTo.id], ['p', replyTo.pubkey]);
  const word = (): string => traffic.vocabulary?.word(random) ?? WORDS[random(WORDS.length)];
  let content = word();
  for (let left = 4 + random(46); left > 0; left--) content += ` ${word()}`;
  return { created_at: createdAt, kind: traffic.kind, tags, content };
}

export function topicFilter(traffic: Traffic, topic: string): object {
  return { kinds: [traffic.kind], [`#${traffic.topicTag}`]: [topic] };
}
