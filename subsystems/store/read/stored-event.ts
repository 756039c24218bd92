import type { NostrEvent, Tag } from '../../../schema/event.ts';
import type { Matchable } from '../../../schema/filter.ts';
import type { IndexEntry } from '../../../schema/index-entry.ts';
import { bodyJson } from '../../../schema/messages.ts';

/** Where `serializeEvent` puts them. */
const ID_AT = 7;
const PUBKEY_AT = 83;

/** An event read through its index entry and body, which is parsed only if its tags or content are asked for. */
export class StoredEvent implements Matchable {
  readonly entry: IndexEntry;
  readonly body: Uint8Array;
  #parsed: NostrEvent | undefined;

  constructor(entry: IndexEntry, body: Uint8Array) {
    this.entry = entry;
    this.body = body;
  }

  get id(): string {
    return this.#hexAt(ID_AT);
  }

  get pubkey(): string {
    return this.#hexAt(PUBKEY_AT);
  }

  get kind(): number {
    return this.entry.kind;
  }

  get created_at(): number {
    return this.entry.createdAt;
  }

  get tags(): Tag[] {
    return this.parse().tags;
  }

  get content(): string {
    return this.parse().content;
  }

  parse(): NostrEvent {
    this.#parsed ??= JSON.parse(bodyJson(this.body).toString()) as NostrEvent;
    return this.#parsed;
  }

  #hexAt(at: number): string {
    return Buffer.from(this.body.buffer, this.body.byteOffset + at, 64).toString('latin1');
  }
}
