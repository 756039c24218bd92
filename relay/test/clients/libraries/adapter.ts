import type { Filter } from 'nostr-tools/filter';
import { type EventTemplate, type NostrEvent, nowSeconds } from '../../../../schema/event.ts';
import type { Key } from '../../support/keys.ts';

export type { EventTemplate, Filter, NostrEvent };

export const PATIENCE_MS = 15_000;

export const template = (kind: number, tags: string[][] = [], content = ''): EventTemplate => ({
  kind,
  tags,
  content,
  created_at: nowSeconds(),
});

export interface DirectMessage {
  from: string;
  text: string;
}

/** The ids that only the client has, and those that only the relay has. */
export interface Difference {
  have: string[];
  need: string[];
}

/** Where a NIP-46 signer listens, as a URL and in parts. */
export interface Bunker {
  uri: string;
  pubkey: string;
  secret: string;
}

/**
 * One user of one library, on one relay. It signs, connects and answers AUTH as the library's documentation says.
 * An adapter leaves out what its library does not offer, and that scenario is not run for it.
 * NIP-29 is sent as plain events, unless an adapter overrides a step with its library's helper.
 */
export abstract class Adapter {
  /** Whether the library can be given events of its own to reconcile. */
  static readonly holdsEvents: boolean = true;
  readonly url: string;
  readonly key: Key;
  protected readonly resources: (() => unknown)[] = [];

  constructor(url: string, key: Key) {
    this.url = url;
    this.key = key;
  }

  protected get secretHex(): string {
    return Buffer.from(this.key.secret).toString('hex');
  }

  /** Rejects with the relay's reason. */
  abstract publish(event: EventTemplate): Promise<NostrEvent>;
  abstract query(filter: Filter): Promise<NostrEvent[]>;
  /** Resolves at EOSE, and stays open. */
  abstract subscribe(filter: Filter, onEvent: (event: NostrEvent) => void): Promise<void>;
  count?(filter: Filter): Promise<number>;
  sendMessage?(to: string, text: string): Promise<unknown>;
  openMessage?(wrap: NostrEvent): Promise<DirectMessage>;
  /** Connects to the signer with a throwaway key, on a connection of its own. */
  signRemotely?(bunker: Bunker, event: EventTemplate): Promise<NostrEvent>;
  reconcile?(filter: Filter, held: NostrEvent[]): Promise<Difference>;

  async connect(): Promise<void> {}

  async close(): Promise<void> {
    for (const release of this.resources.reverse()) await release();
  }

  createGroup(id: string): Promise<unknown> {
    return this.publish(template(9007, [['h', id]]));
  }

  nameGroup(id: string, name: string): Promise<unknown> {
    return this.#inGroup(9002, id, ['name', name]);
  }

  joinGroup(id: string): Promise<unknown> {
    return this.#inGroup(9021, id);
  }

  removeFromGroup(id: string, pubkey: string): Promise<unknown> {
    return this.#inGroup(9001, id, ['p', pubkey]);
  }

  async readGroup(id: string): Promise<{ name?: string; members: string[] }> {
    const state = await this.query({ kinds: [39_000, 39_002], '#d': [id] });
    const values = (name: string) =>
      state.flatMap(({ tags }) => tags.filter((tag) => tag[0] === name).map((tag) => tag[1]));
    return { name: values('name')[0], members: values('p') };
  }

  #inGroup(kind: number, id: string, ...tags: string[][]) {
    return this.publish(template(kind, [['h', id], ...tags]));
  }
}
