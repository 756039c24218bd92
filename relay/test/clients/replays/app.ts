import { expect } from 'vitest';
import type { Mode } from '../../../../schema/community.ts';
import { type NostrEvent, nowSeconds, type Tag } from '../../../../schema/event.ts';
import { blossom } from '../../media/blossom.ts';
import type { Client } from '../../support/client.ts';
import type { Deployment } from '../../support/deployment.ts';
import { type Key, newKey } from '../../support/keys.ts';
import { team } from '../../workspace/team.ts';

export const MODES = ['open', 'members'] as const;
/** One white pixel. */
export const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==',
  'base64',
);

export const expiresIn = (seconds: number): Tag => ['expiration', String(nowSeconds() + seconds)];
export const kindsOf = (events: NostrEvent[]) => [...new Set(events.map(({ kind }) => kind))].sort((a, b) => a - b);

/** A user of an app. Unlike a `Person`, it adds no tag and asks for no hints, so the relay gets what the app sends. */
export class App {
  readonly key: Key;
  readonly pubkey: string;
  readonly client: Client;
  readonly #tick: () => number;

  constructor(key: Key, client: Client, tick: () => number) {
    this.key = key;
    this.pubkey = key.pubkey;
    this.client = client;
    this.#tick = tick;
  }

  sign(kind: number, tags: Tag[] = [], content = '') {
    return this.key.sign({ kind, tags, content, created_at: this.#tick() });
  }

  /** Returns the relay's answer. */
  send(kind: number, tags?: Tag[], content?: string) {
    return this.client.publish(this.sign(kind, tags, content));
  }

  /** Expects the event to be accepted, and returns it. */
  async post(kind: number, tags?: Tag[], content?: string) {
    const event = this.sign(kind, tags, content);
    expect(await this.client.publish(event), `kind ${kind}`).toMatchObject({ ok: true });
    return event;
  }

  read(...filters: object[]) {
    return this.client.query(...filters);
  }

  /** Expects the subscription to stay open, and returns its history. */
  async watch(id: string, ...filters: object[]) {
    const { events, closed } = await this.client.subscribe(id, ...filters);
    expect(closed).toBeUndefined();
    return events;
  }

  /** The subscription's next event of this kind. */
  async hears(id: string, kind: number): Promise<NostrEvent> {
    return (await this.client.take(([verb, sub, event]) => verb === 'EVENT' && sub === id && event.kind === kind))[2];
  }

  /** The ids that the relay lists to a NIP-77 client that has nothing. There must be fewer than 128. */
  async missing(filter: object): Promise<string[]> {
    this.client.send('NEG-OPEN', 'sync', filter, '6100000200');
    const [verb, , message] = await this.client.take(([, id]) => id === 'sync');
    expect(verb, message).toBe('NEG-MSG');
    this.client.send('NEG-CLOSE', 'sync');
    return message.slice(10).match(/.{64}/g) ?? [];
  }

  /** An Authorization header, in standard base64 with padding. */
  token(kind: number, tags: Tag[], content = '') {
    return `Nostr ${Buffer.from(JSON.stringify(this.key.sign({ kind, tags, content }))).toString('base64')}`;
  }
}

/** A community in which `owner`, `ann` and `bob` are members and have authenticated. */
export async function stage(deployment: Deployment, mode: Mode) {
  const people = await team(deployment, mode);
  const { community } = people;
  const url = `ws://${community.host}/`;
  // Each event is a second after the last, as a person's are, and none is in the future.
  let clock = nowSeconds() - 100;
  const anonymous = async (key = newKey()) => new App(key, await community.connect([], { path: '/' }), () => clock++);
  async function signedIn(key = newKey()) {
    const app = await anonymous(key);
    expect(await app.client.auth(key, url)).toMatchObject({ ok: true });
    return app;
  }
  const [owner, ann, bob] = await Promise.all([people.owner, people.ann, people.bob].map(({ key }) => signedIn(key)));
  return {
    community,
    url,
    since: clock,
    owner,
    ann,
    bob,
    anonymous,
    signedIn,
    /** The owner's NIP-86 calls, to see what an app has done. */
    manage: (method: string, ...params: unknown[]) => people.owner.call(method, ...params),
    info: async () => (await community.call('/', { headers: { accept: 'application/nostr+json' } })).json,
    http: blossom(deployment.relay.port, community).send,
  };
}

/** Fetches an uploaded `PNG` with no token, which a `members` community allows only once its links last. */
export async function expectPlainDownload(place: Awaited<ReturnType<typeof stage>>, mode: Mode, url: string) {
  if (mode === 'members') {
    expect((await place.http('GET', url)).status).toBe(401);
    await place.manage('setlastinglinks', true);
  }
  expect((await place.http('GET', url)).body).toEqual(PNG);
}
