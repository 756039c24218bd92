import { hash, randomBytes } from 'node:crypto';
import { splitSalt } from './community.ts';
import type { Tag } from './event.ts';
import { isIndexedTag } from './filter.ts';
import { quote } from './json.ts';

/** Authors and topics come again and again, and a look-up is far cheaper than a hash. */
const RECENT_KEYS = 4096;
/** A mask spares the first four bytes of a key, which in the key of an id are the id's own. */
const MASK_BYTES = 12;
/** Hashing this many takes about a millisecond. */
export const TAGS_PER_PART = 500;
const masked = Buffer.alloc(16);

/**
 * A salt for a copy of a community, and what to XOR into the end of each key to go with it. Keys cannot be hashed again,
 * since a tombstone keeps nothing else. With the mask, a copy shares none with its original, nor with any other community.
 */
export function remask(salt: string): { salt: string; mask: Buffer } {
  const [secret, before] = splitSalt(salt);
  const mask = randomBytes(MASK_BYTES);
  const old = Buffer.from(before, 'hex');
  return { salt: `${secret}.${Buffer.from(mask.map((byte, i) => byte ^ (old[i] ?? 0))).toString('hex')}`, mask };
}

/**
 * The keys of a community's indexes: 128 bits of SHA-256 under its secret salt. A collision would take a break of the
 * hash that event ids rest on too, so an index hit is a match, and no key of one community is a key of another.
 */
export class IndexKeys {
  readonly #salt: string;
  readonly #mask: Buffer;
  readonly #recent = new Map<string, string>();
  readonly #prepared = new WeakMap<readonly Tag[], string[]>();

  constructor(salt: string) {
    const [secret, mask] = splitSalt(salt);
    this.#salt = secret;
    this.#mask = Buffer.from(mask, 'hex');
  }

  /** It begins as the id does, so that NIP-29's short references are a range of the index. */
  id(id: string): string {
    return id.slice(0, 8) + this.#digest(`id:${id}`).slice(8);
  }

  /** What is posted in channels is kept apart by time and by kind, so that a reader of few can pass over the rest. */
  time(inChannel: boolean): string {
    return this.#remembered(inChannel ? 'channel time' : 'time');
  }

  kind(kind: number, inChannel: boolean): string {
    return this.#remembered(inChannel ? `channel kind:${kind}` : `kind:${kind}`);
  }

  author(pubkey: string): string {
    return this.#remembered(pubkey);
  }

  /** Values are quoted as JSON, since UTF-8 would turn every lone surrogate into the same character. */
  tag(name: string, value: string): string {
    const text = `#${name}${quote(value)}`;
    return value.length < 64 ? this.#remembered(text) : this.#digest(text);
  }

  /** The keys of those tags that are indexed. The list is the caller's to change. */
  tags(tags: readonly Tag[]): string[] {
    const prepared = tags.length > TAGS_PER_PART && this.#prepared.get(tags);
    if (prepared && this.#prepared.delete(tags)) return prepared;
    const keys: string[] = [];
    for (const tag of tags) if (tag.length > 1 && isIndexedTag(tag[0])) keys.push(this.tag(tag[0], tag[1]));
    return keys;
  }

  /** Does the work of the next call of `tags` with this long list, a part in each step. */
  *prepareTags(tags: readonly Tag[]): Generator<void, void> {
    const keys: string[] = [];
    for (let at = 0; at < tags.length; at += TAGS_PER_PART) {
      keys.push(...this.tags(tags.slice(at, at + TAGS_PER_PART)));
      yield;
    }
    this.#prepared.set(tags, keys);
  }

  address(address: string): string {
    return this.#digest(`address:${JSON.stringify(address)}`);
  }

  /** Finds an author's replaceable or addressable events of one kind among their many others. */
  authorKind(pubkey: string, kind: number): string {
    return this.#digest(`own:${kind}:${pubkey}`);
  }

  /** Finds the private events that a key is a party to. */
  party(pubkey: string): string {
    return this.#digest(`party:${pubkey}`);
  }

  /** Puts the mask on a key, or takes it off. Segments hold keys without it, so a copy reads its original's as they are. */
  flipMask(key: string): string {
    if (this.#mask.length === 0) return key;
    masked.write(key, 'hex');
    for (let i = 0; i < MASK_BYTES; i++) masked[masked.length - MASK_BYTES + i] ^= this.#mask[i];
    return masked.toString('hex');
  }

  #remembered(text: string): string {
    let term = this.#recent.get(text);
    if (term === undefined) {
      term = this.#digest(text);
      if (this.#recent.size === RECENT_KEYS) this.#recent.clear();
      this.#recent.set(text, term);
    }
    return term;
  }

  #digest(text: string): string {
    return this.flipMask(hash('sha256', this.#salt + text, 'hex').slice(0, 32));
  }
}
