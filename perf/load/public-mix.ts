import { randomBytes } from 'node:crypto';
import { type EventTemplate, type NostrEvent, nowSeconds, type Tag } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import { pickDistinct, seededRandom } from './random.ts';
import { createSigner, type Key, throwawayKeys } from './signer.ts';
import { OPEN_NOTES, writeNote } from './traffic.ts';

export const PUBLIC_CONNECTIONS = 2000;
const AUTHORS = 50_000;
const TOPICS = 1000;
const FOLLOWS = 200;
/** Replies, reactions and reposts are for one of the newest so many notes. */
const RECENT_NOTES = 10_000;
const TWO_DAYS = 2 * 86_400;
const KINDS = { profile: 0, follows: 3, relayList: 10_002, giftWrap: 1059, ephemeral: 20_100 };
const RELAYS = ['wss://relay.example.com', 'wss://nostr.example.org', 'wss://inbox.example.net'];

/**
 * What a public relay is sent. An author keeps to one connection, so versions and deletions arrive in order, and a relay
 * must accept every event.
 */
export class PublicMix {
  readonly #seed = randomBytes(8).toString('hex');
  readonly #random = seededRandom(this.#seed);
  readonly #sign = createSigner(this.#seed);
  readonly #newKeys = throwawayKeys(this.#seed);
  readonly #authors = Array.from({ length: AUTHORS }, () => this.#newKeys.next().value);
  readonly #recent: NostrEvent[] = [];
  #notes = 0;
  /** By connection: its newest reaction, which nothing else refers to. */
  readonly #deletable = new Map<number, { key: Key; id: string }>();
  readonly #lastVersionAt = new Map<Key, number>();
  /** Each entry is one event in a hundred. */
  readonly #makers = (
    [
      [35, (key) => this.#note(key)],
      [35, (key, connection) => this.#reaction(key, connection)],
      [8, (key) => this.#repost(key)],
      [8, () => this.#giftWrap()],
      [4, (key) => this.#profile(key)],
      [3, (key) => this.#relayList(key)],
      [1, (key) => this.#follows(key)],
      [1, (key, connection) => this.#deletion(key, connection)],
      [5, (key) => this.#event(key, KINDS.ephemeral, [['p', this.#someone()]], this.#text())],
    ] satisfies [number, (key: Key, connection: number) => NostrEvent][]
  ).flatMap(([percent, make]) => Array.from({ length: percent }, () => make));

  constructor() {
    this.#note(this.#authors[0]);
  }

  /** The event that this connection sends next. */
  next(connection: number): NostrEvent {
    const key = this.#authors[connection + PUBLIC_CONNECTIONS * this.#random(AUTHORS / PUBLIC_CONNECTIONS)];
    return this.#makers[this.#random(this.#makers.length)](key, connection);
  }

  #event(key: Key, kind: number, tags: Tag[], content: string, created_at = nowSeconds()): NostrEvent {
    return this.#sign(key, { kind, tags, content, created_at });
  }

  #someone(): string {
    return this.#authors[this.#random(AUTHORS)].pubkey;
  }

  #recentNote(): NostrEvent {
    return this.#recent[this.#random(this.#recent.length)];
  }

  #template(replyTo?: NostrEvent): EventTemplate {
    const topic = `public-${this.#random(TOPICS)}`;
    return writeNote(OPEN_NOTES, this.#random, { topic, createdAt: nowSeconds(), replyTo });
  }

  #text(): string {
    return this.#template().content;
  }

  #note(key: Key): NostrEvent {
    const note = this.#sign(key, this.#template(this.#random(3) === 0 ? this.#recentNote() : undefined));
    this.#recent[this.#notes++ % RECENT_NOTES] = note;
    return note;
  }

  #about(key: Key, kind: number, contentOf: (note: NostrEvent) => string): NostrEvent {
    const note = this.#recentNote();
    const tags = [
      ['e', note.id, RELAYS[0]],
      ['p', note.pubkey],
    ];
    return this.#event(key, kind, tags, contentOf(note));
  }

  #reaction(key: Key, connection: number): NostrEvent {
    const reaction = this.#about(key, Kind.reaction, () => '+');
    this.#deletable.set(connection, { key, id: reaction.id });
    return reaction;
  }

  #repost(key: Key): NostrEvent {
    return this.#about(key, Kind.repost, (note) => JSON.stringify(note));
  }

  #giftWrap(): NostrEvent {
    const content = randomBytes(600 + this.#random(600)).toString('base64');
    const createdAt = nowSeconds() - this.#random(TWO_DAYS);
    return this.#event(this.#newKeys.next().value, KINDS.giftWrap, [['p', this.#someone()]], content, createdAt);
  }

  #version(key: Key, kind: number, tags: Tag[], content = ''): NostrEvent {
    const createdAt = Math.max(nowSeconds(), (this.#lastVersionAt.get(key) ?? 0) + 1);
    this.#lastVersionAt.set(key, createdAt);
    return this.#event(key, kind, tags, content, createdAt);
  }

  #profile(key: Key): NostrEvent {
    const name = key.pubkey.slice(0, 8);
    const profile = { name, about: this.#text(), picture: `https://example.com/${key.pubkey}.jpg` };
    return this.#version(key, KINDS.profile, [], JSON.stringify(profile));
  }

  #relayList(key: Key): NostrEvent {
    const tags = RELAYS.map((url) => ['r', url]);
    return this.#version(key, KINDS.relayList, tags);
  }

  #follows(key: Key): NostrEvent {
    const tags = pickDistinct(this.#random, FOLLOWS, AUTHORS).map((author) => ['p', this.#authors[author].pubkey]);
    return this.#version(key, KINDS.follows, tags);
  }

  /** A connection that has not reacted yet deletes an event that the relay never saw. */
  #deletion(fallback: Key, connection: number): NostrEvent {
    const { key, id } = this.#deletable.get(connection) ?? { key: fallback, id: randomBytes(32).toString('hex') };
    this.#deletable.delete(connection);
    return this.#event(key, Kind.deletion, [['e', id]], '');
  }
}
