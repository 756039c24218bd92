import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import type { Mode } from '../../../schema/community.ts';
import type { NostrEvent, Tag } from '../../../schema/event.ts';
import type { Client } from '../support/client.ts';
import type { Deployment, TestCommunity } from '../support/deployment.ts';
import { type Key, newKey } from '../support/keys.ts';

export const SEALED: Tag[] = [['private'], ['restricted'], ['hidden'], ['closed']];
export const CLOSED_TO_OTHERS: Tag[] = [['private'], ['restricted']];

export const anyId = () => randomBytes(32).toString('hex');
export const valuesOf = (event: NostrEvent, name: string) =>
  event.tags.filter((tag) => tag[0] === name).map((tag) => tag[1]);

/** A key with an authenticated connection of its own. */
export class Person {
  readonly key: Key;
  readonly pubkey: string;
  readonly client: Client;
  readonly #community: TestCommunity;

  constructor(community: TestCommunity, key: Key, client: Client) {
    this.key = key;
    this.pubkey = key.pubkey;
    this.client = client;
    this.#community = community;
  }

  /** With a nonce, so that the same command twice in a second is two events. */
  sign(kind: number, tags: Tag[] = [], content = '', created_at?: number) {
    return this.key.sign({ kind, tags: [...tags, ['salt', anyId()]], content, ...(created_at && { created_at }) });
  }

  /** Returns the relay's answer. */
  try(kind: number, tags: Tag[] = [], content = '') {
    return this.client.publish(this.sign(kind, tags, content));
  }

  /** Expects the event to be accepted, and returns it. */
  async post(kind: number, tags: Tag[] = [], content = '', created_at?: number) {
    const event = this.sign(kind, tags, content, created_at);
    expect(await this.client.publish(event)).toMatchObject({ ok: true });
    return event;
  }

  /** The same two, in a channel. */
  tryIn(id: string, kind: number, ...tags: Tag[]) {
    return this.try(kind, [['h', id], ...tags]);
  }

  postIn(id: string, kind: number, ...tags: Tag[]) {
    return this.post(kind, [['h', id], ...tags]);
  }

  /** Creates a channel with these tags and members. */
  async create(id: string, tags: Tag[] = [], ...members: Person[]) {
    await this.postIn(id, 9007, ...tags);
    if (members.length > 0) await this.postIn(id, 9000, ...members.map(({ pubkey }) => ['p', pubkey]));
  }

  async state(id: string, kind = 39_000) {
    return (await this.client.query({ kinds: [kind], '#d': [id] }))[0];
  }

  /** Each member's role, by key. */
  async roles(id: string) {
    const { tags } = await this.state(id, 39_002);
    return Object.fromEntries(tags.filter(([name]) => name === 'p').map((tag) => [tag[1], tag[3]]));
  }

  messages(id: string) {
    return this.client.query({ kinds: [9], '#h': [id] });
  }

  /** The reason with which a subscription is ended. */
  async closing(subscription: string) {
    return (await this.client.take(([verb, id]) => verb === 'CLOSED' && id === subscription))[2];
  }

  http(path: string, body: unknown) {
    return this.#community.call(path, { as: this.key, body });
  }

  /** NIP-86's answer. */
  async rpc(method: string, ...params: unknown[]) {
    const headers = { 'content-type': 'application/nostr+json+rpc' };
    return (await this.#community.call('/', { as: this.key, body: { method, params }, headers })).json;
  }

  /** Each page of a method's list. */
  async pages(method: string, ...params: unknown[]) {
    const pages = [];
    for (let after: string | undefined; pages.length === 0 || after; ) {
      const { json } = await this.http('/', { method, params, after });
      pages.push(json.result);
      after = json.next;
    }
    return pages;
  }

  /** Expects the method to succeed, and returns its result. */
  async call(method: string, ...params: unknown[]) {
    const { result, error } = await this.rpc(method, ...params);
    expect(error).toBeUndefined();
    return result;
  }
}

/** A community with its owner, three members, and a stranger who has no grant. */
export async function team(deployment: Deployment, mode: Mode = 'members') {
  const community = await deployment.community(mode);
  const person = async (key = newKey()) => new Person(community, key, await community.connect(key));
  const [owner, ann, bob, cat, stranger] = await Promise.all([community.owner, ...Array(4)].map((key) => person(key)));
  await owner.post(
    9030,
    [ann, bob, cat].map(({ pubkey }) => ['p', pubkey]),
  );
  return { community, person, owner, ann, bob, cat, stranger };
}
