import { randomUUID } from 'node:crypto';
import { nowSeconds, type Tag } from '../../schema/event.ts';
import { groupBy } from '../../schema/group-by.ts';
import { Kind } from '../../schema/kinds.ts';
import type { OwnRelay } from '../relays/meridian.ts';
import type { Relay } from '../relays/relay.ts';
import type { Client } from './client.ts';
import { Connections } from './connections.ts';
import { encodeMessage } from './frames.ts';
import { createSigner, type Key, throwawayKey } from './signer.ts';
import type { Seat, Traffic } from './traffic.ts';

/** The data set gives each event a second of its own, which reaches further back than a channel takes by default. */
export const BACKDATING = `maxChannelPastSeconds=${365 * 86_400}`;
const KEYS_PER_COMMAND = 800;
/** Join each channel that `connect` makes. With fewer joining, the relay would sign two notices for each, at length. */
const BYSTANDERS = 201;
const COMMANDS_AT_ONCE = 4;
const sign = createSigner(randomUUID());
const people: Key[] = [];

/** The same key for the same number, since making one is slow. */
export function person(index: number): Key {
  people[index] ??= throwawayKey(`person ${index}`);
  return people[index];
}

/** A community is the same relay under another name and address. */
export function communityOf(relay: OwnRelay, name: string): Relay {
  return { ...relay, name, urls: relay.urls.map(({ port }) => new URL(`ws://${name}.localhost:${port}`)) };
}

/** Makes a community as an operator would. */
export async function createCommunity(relay: OwnRelay, name: string, mode: 'open' | 'members'): Promise<Relay> {
  const community = communityOf(relay, name);
  const host = community.urls[0].hostname;
  await relay.command('community', 'create', host, '--mode', mode, '--owner', OWNER.pubkey);
  if (mode === 'members') await relay.command('community', 'set', host, '--limit', BACKDATING);
  return community;
}

export const OWNER = throwawayKey('owner');

export function commandFrame(kind: number, tags: Tag[], by = OWNER): Buffer {
  return encodeMessage('EVENT', sign(by, { kind, tags, content: '', created_at: nowSeconds() }));
}

/** Sends frames over some connections, and waits until all are accepted. */
export async function sendAll(connections: Connections, clients: Client[], frames: Buffer[]): Promise<void> {
  let waiting = frames.length;
  for (const client of clients) client.onAccepted = () => waiting--;
  for (const [index, frame] of frames.entries()) clients[index % clients.length].send(frame);
  await connections.until('OK', () => waiting === 0);
}

export function inPieces(kind: number, tags: Tag[], keys: string[]): Buffer[] {
  const size = Math.ceil(keys.length / Math.ceil(keys.length / KEYS_PER_COMMAND));
  const frames: Buffer[] = [];
  for (let at = 0; at < keys.length; at += size) {
    frames.push(commandFrame(kind, [...tags, ...keys.slice(at, at + size).map((key) => ['p', key])]));
  }
  return frames;
}

/** Chat in a `members` community, where a topic is a private channel. Its owner sets things up with ordinary commands. */
export class Workspace implements Traffic {
  readonly profile = {
    class: 'kind 9 in private channels of a members community',
    authentication: 'NIP-42',
    stored: true,
  };
  readonly kind = 9;
  readonly topicTag = 'h';
  readonly relay: Relay;
  private readonly members = new Set([OWNER.pubkey]);
  private readonly channels = new Map<string, Set<string>>();
  private enrolling = Promise.resolve();

  constructor(relay: Relay) {
    this.relay = relay;
  }

  async connect(
    connections: Connections,
    count: number,
    identityOf = (_index: number): Seat => ({ topics: [] }),
  ): Promise<Client[]> {
    const seats = Array.from({ length: count }, (_, index) => {
      const { key = person(index), topics } = identityOf(index);
      return { key, topics };
    });
    const fresh = [...new Set(seats.flatMap(({ topics }) => topics))].filter((topic) => !this.channels.has(topic));
    await this.enrol([...seats, ...Array.from({ length: BYSTANDERS }, (_, n) => ({ key: person(n), topics: fresh }))]);
    return this.signIn(
      connections,
      seats.map(({ key }) => key),
    );
  }

  /** Makes the members, channels and channel members that these seats lack. */
  enrol(seats: Required<Seat>[]): Promise<void> {
    this.enrolling = this.enrolling.then(() => this.enrolNow(seats));
    return this.enrolling;
  }

  private async enrolNow(seats: Required<Seat>[]): Promise<void> {
    const newcomers: string[] = [];
    const creations: Buffer[] = [];
    const joiners: [topic: string, pubkey: string][] = [];
    for (const {
      key: { pubkey },
      topics,
    } of seats) {
      if (!this.members.has(pubkey)) newcomers.push(pubkey);
      this.members.add(pubkey);
      for (const topic of topics) {
        const inside = this.channels.get(topic) ?? new Set([OWNER.pubkey]);
        if (!this.channels.has(topic))
          creations.push(commandFrame(Kind.createGroup, [['h', topic], ['private'], ['restricted']]));
        if (!inside.has(pubkey)) joiners.push([topic, pubkey]);
        this.channels.set(topic, inside.add(pubkey));
      }
    }
    const puts = [...groupBy(joiners, ([topic]) => topic)].flatMap(([topic, pairs]) =>
      inPieces(
        Kind.putUser,
        [['h', topic]],
        pairs.map(([, pubkey]) => pubkey),
      ),
    );
    using connections = new Connections(this.relay.urls);
    const owners = await this.signIn(connections, new Array(COMMANDS_AT_ONCE).fill(OWNER));
    for (const frames of [inPieces(Kind.addMember, [], newcomers), creations, puts])
      await sendAll(connections, owners, frames);
  }

  private async signIn(connections: Connections, keys: Key[]): Promise<Client[]> {
    const clients = await connections.open(keys.length);
    await connections.until('AUTH', () => clients.every(({ challenge }) => challenge));
    const proofs = clients.map(({ challenge = '' }, index) => {
      const tags = [
        ['relay', this.relay.urls[0].href],
        ['challenge', challenge],
      ];
      return encodeMessage(
        'AUTH',
        sign(keys[index], { kind: Kind.clientAuth, tags, content: '', created_at: nowSeconds() }),
      );
    });
    await sendAll(connections, clients, proofs);
    return clients;
  }
}
