import { signal } from '@preact/signals';
import { type NostrEvent, nowSeconds } from '../../../../schema/event.ts';
import { Kind, MESSAGE_KINDS } from '../../../../schema/kinds.ts';
import { asError } from '../client/load.ts';
import { type Filter, publish, query, queryAll, subscribe } from '../client/socket.ts';
import { type Message, messagesOf } from './conversation.ts';

const PAGE = 100;
const IDS_AT_ONCE = 1000;
const kinds = [...MESSAGE_KINDS];
/** The events that change how a message is shown. */
const AUX_KINDS = [Kind.reaction, Kind.edit, Kind.deletion, Kind.deleteEvent];

export interface View {
  readonly messages?: Map<string, Message>;
  /** If there are earlier messages: the time from which none is missing. */
  readonly since?: number;
  readonly error?: Error;
}

/** What has been read of one channel: its newest messages, the pages before them, threads, and whatever comes live. */
export class Timeline {
  readonly view = signal<View>({});
  /** Counts the times that it has started afresh. */
  readonly round = signal(0);
  readonly #channel: string;
  #events = new Map<string, NostrEvent>();
  #oldest: NostrEvent | undefined;
  #lastPosted = 0;
  #showing: number | undefined;

  constructor(channel: string) {
    this.#channel = channel;
  }

  /** Each new connection starts afresh, since any number of messages may have been missed. */
  follow(): () => void {
    const here = { '#h': [this.#channel] };
    let first: NostrEvent[] | undefined;
    const stopAux = subscribe([{ ...here, kinds: AUX_KINDS, limit: 0 }], { event: (event) => this.#add([event]) });
    const stop = subscribe([{ ...here, kinds, limit: PAGE }], {
      began: () => {
        first = [];
      },
      event: (event) => (first ? first.push(event) : this.#add([event])),
      ended: (more) => {
        const page = first ?? [];
        [first, this.#events] = [undefined, new Map()];
        this.round.value++;
        this.#addPage({ events: page, more }).catch((error) => this.#fail(error));
      },
      closed: (error) => this.#fail(error),
    });
    return () => {
      stop();
      stopAux();
    };
  }

  async loadEarlier(): Promise<void> {
    const { created_at: until, id: before_id } = this.#oldest as NostrEvent;
    await this.#addPage(await query({ '#h': [this.#channel], kinds, until, before_id, limit: PAGE }));
  }

  async loadThread(root: string): Promise<true> {
    const parts: Filter[] = [{ ids: [root] }, { '#e': [root] }, { '#E': [root] }];
    const found = await Promise.all(parts.map((part) => queryAll({ ...part, '#h': [this.#channel], kinds })));
    await this.#addWithAux(found.flat());
    return true;
  }

  /** Each is dated after the last, so that two in one second keep their order and the same one can be sent twice. */
  async post(kind: number, content: string, ...tags: string[][]): Promise<void> {
    this.#lastPosted = Math.max(nowSeconds(), this.#lastPosted + 1);
    this.#add([await publish({ kind, content, tags: [['h', this.#channel], ...tags], created_at: this.#lastPosted })]);
  }

  async #addPage({ events, more }: { events: NostrEvent[]; more: boolean }): Promise<void> {
    this.#oldest = more ? events.at(-1) : undefined;
    await this.#addWithAux(events);
  }

  async #addWithAux(events: NostrEvent[]): Promise<void> {
    const ids = [...new Set(events.map(({ id }) => id))];
    const aux: NostrEvent[][] = [];
    for (let at = 0; at < ids.length; at += IDS_AT_ONCE) {
      aux.push(await queryAll({ '#h': [this.#channel], kinds: AUX_KINDS, '#e': ids.slice(at, at + IDS_AT_ONCE) }));
    }
    this.#add([...events, ...aux.flat()]);
  }

  #add(events: readonly NostrEvent[]): void {
    for (const event of events) this.#events.set(event.id, event);
    this.#showing ??= window.setTimeout(() => {
      this.#showing = undefined;
      this.view.value = { messages: messagesOf(this.#events), since: this.#oldest?.created_at };
    });
  }

  #fail(thrown: unknown): void {
    clearTimeout(this.#showing);
    [this.#showing, this.#events] = [undefined, new Map()];
    this.view.value = { error: asError(thrown) };
  }
}
