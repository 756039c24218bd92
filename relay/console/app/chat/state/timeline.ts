import { signal } from '@preact/signals';
import { Kind, TIMELINE_KINDS } from '../../../../../schema/kinds.ts';
import { isTopLevel } from '../../../../../schema/threads.ts';
import type { Filter, Numbered } from '../../../../client/client.ts';
import { AUX_KINDS, Conversation, type Message } from '../../../../client/conversation.ts';
import { asError } from '../../../../client/refused.ts';
import { retrying } from '../../../../client/retry.ts';
import { client } from '../../client/http.ts';

const PAGE = 50;
/** It holds no more rows than this, however far the reader scrolls. */
const MOST_ROWS = 200;
/** Of each of edits, reactions and replies, for one message. */
const MOST_AUX = 2000;
const END = Number.POSITIVE_INFINITY;
const kinds = [...TIMELINE_KINDS];

interface Page {
  /** With their edits, reactions and replies. */
  readonly events: readonly Numbered[];
  /** The number of the furthest row, if there are more beyond it. */
  readonly edge: number | undefined;
}

export interface View {
  readonly messages?: readonly Message[];
  /** A thread's first message, unless that is gone. */
  readonly first?: Message;
  readonly older?: boolean;
  readonly newer?: boolean;
  readonly error?: Error;
}

/** The stored matches, in the order of acceptance. It waits out a refusal that will pass. */
export const queryOrdered: typeof client.queryOrdered = (...filters) => retrying(() => client.queryOrdered(...filters));

/**
 * A window on a channel's top-level messages, or on one thread. It has every row numbered from `#from` to `#to`, and
 * with `#to` at the end, takes new ones as they come. One load runs at a time.
 */
export class Timeline {
  readonly view = signal<View>({});
  /** Whether the reader is at the newest message. If not, rows that do not fit are left for later. */
  following = true;
  readonly #channel: string;
  readonly #root: string | undefined;
  #conversation = new Conversation();
  #from = END;
  #to = END;
  #loading: Promise<void> = Promise.resolve();
  #loads = 0;
  /** What came live while the window is read afresh. */
  #meanwhile: Numbered[] | undefined;
  #showing: number | undefined;
  #start: number | undefined;

  /** It opens around the message with the number `start`, or else at the newest. */
  constructor(channel: string, root?: string, start?: number) {
    this.#channel = channel;
    this.#root = root;
    this.#start = start;
  }

  /** Each new connection reads the same window again, since anything in it may have changed. */
  follow(): () => void {
    const all = [...kinds, ...AUX_KINDS, Kind.removalNotice];
    return client.subscribe([{ '#h': [this.#channel], kinds: all, order: 'accepted', limit: 0 }], {
      event: (event, position) => {
        this.#meanwhile?.push({ event, seq: position?.seq ?? 0 });
        this.#conversation.add(event, position?.seq ?? 0);
        this.#showing ??= window.setTimeout(() => this.#show());
      },
      ended: () => void this.reload(),
      closed: (error) => {
        if (error.retryMs !== undefined) return;
        [this.#conversation, this.#from, this.#to] = [new Conversation(), END, END];
        this.view.value = { error };
      },
    });
  }

  reload(): Promise<void> {
    return this.#afresh(async () => {
      if (this.#from === END) return this.#around(this.#start);
      const page = await this.#page({ after: Math.max(0, this.#from - 1) }, MOST_ROWS + PAGE);
      return [[page], this.#from, Math.min(page.edge ?? END, this.#to)];
    });
  }

  /** Moves the window to the message with this number, or to the newest. */
  jump(seq?: number): Promise<void> {
    this.#start = seq;
    const held = seq === undefined ? this.#to === END : seq >= this.#from && seq <= this.#to;
    return held ? this.#loading : this.#afresh(() => this.#around(seq));
  }

  /** Adds a page at one end, and gives up rows at the other. */
  extend(end: 'older' | 'newer'): void {
    if (this.#loads > 0 || !this.view.peek()[end] || this.view.peek().error) return;
    void this.#load(async () => {
      const { events, edge } = await this.#page(end === 'older' ? { before: this.#from } : { after: this.#to });
      for (const { event, seq } of events) this.#conversation.add(event, seq);
      if (end === 'older') this.#from = edge ?? 0;
      else this.#to = edge ?? END;
      this.#trim(end === 'older' ? 'newer' : 'older');
    });
  }

  async #around(seq: number | undefined): Promise<[Page[], number, number]> {
    const [older, newer] = await Promise.all([
      this.#page(seq === undefined ? {} : { before: seq }),
      seq === undefined ? { events: [], edge: undefined } : this.#page({ after: seq - 1 }),
    ]);
    return [[older, newer], older.edge ?? 0, newer.edge ?? END];
  }

  #afresh(read: () => Promise<[pages: Page[], from: number, to: number]>): Promise<void> {
    return this.#load(async () => {
      const live: Numbered[] = [];
      this.#meanwhile = live;
      const [[pages, from, to], first] = await Promise.all([read(), this.#first()]);
      [this.#conversation, this.#from, this.#to] = [new Conversation(), from, to];
      for (const { event, seq } of [...first, ...pages.flatMap(({ events }) => events), ...live])
        this.#conversation.add(event, seq);
    });
  }

  #load(work: () => Promise<void>): Promise<void> {
    this.#loads++;
    this.#loading = this.#loading.then(async () => {
      const error = await work().then(() => undefined, asError);
      this.#meanwhile = undefined;
      this.#loads--;
      if (error) this.view.value = { ...this.view.peek(), error };
      else this.#show(true);
    });
    return this.#loading;
  }

  async #first(): Promise<Numbered[]> {
    if (!this.#root) return [];
    const [{ numbered }, aux] = await Promise.all([
      queryOrdered({ ids: [this.#root], '#h': [this.#channel] }),
      this.#aux([this.#root]),
    ]);
    return [...numbered, ...aux];
  }

  async #page(range: Pick<Filter, 'after' | 'before'>, limit = PAGE): Promise<Page> {
    const root = this.#root;
    const parts: Filter[] = root ? [{ '#e': [root] }, { '#E': [root] }] : [{ top_level: true }];
    const pages = await Promise.all(
      parts.map((part) => queryOrdered({ ...part, ...range, '#h': [this.#channel], kinds, limit })),
    );
    const edges = pages.flatMap(({ numbered, more }) => (more ? numbered[numbered.length - 1].seq : []));
    const rows = pages.flatMap(({ numbered }) => numbered);
    const aux = await this.#aux(rows.map(({ event }) => event.id));
    const nearest = range.after === undefined ? Math.max : Math.min;
    return { events: [...rows, ...aux], edge: edges.length > 0 ? nearest(...edges) : undefined };
  }

  /** Each sort has a limit of its own, so that reactions crowd out no edit. */
  async #aux(ids: string[]): Promise<Numbered[]> {
    if (ids.length === 0) return [];
    const sorts = [[Kind.edit], [Kind.reaction], ...(this.#root ? [] : [kinds])];
    return (await Promise.all(sorts.map((sort) => this.#aimedAt(ids, sort)))).flat();
  }

  /** What is older than one answer holds is asked for by halves of the messages, so that one of them crowds out no other. */
  async #aimedAt(ids: string[], sort: number[], before?: number): Promise<Numbered[]> {
    const filter = { kinds: sort, '#e': ids, '#h': [this.#channel], before, limit: MOST_AUX };
    const { numbered, more } = await queryOrdered(filter);
    if (!more || ids.length === 1) return numbered;
    const [half, oldest] = [Math.ceil(ids.length / 2), numbered[numbered.length - 1].seq];
    for (const part of [ids.slice(0, half), ids.slice(half)])
      numbered.push(...(await this.#aimedAt(part, sort, oldest)));
    return numbered;
  }

  #rows(): Message[] {
    const isRow = ({ event, root }: Message): boolean => (this.#root ? root === this.#root : isTopLevel(event));
    return this.#conversation
      .messages()
      .filter((each) => each.seq >= this.#from && each.seq <= this.#to && isRow(each));
  }

  #trim(end: 'older' | 'newer'): void {
    const rows = this.#rows();
    if (rows.length <= MOST_ROWS) return;
    if (end === 'older') this.#from = rows[rows.length - MOST_ROWS].seq;
    else this.#to = rows[MOST_ROWS - 1].seq;
  }

  #show(loaded = false): void {
    clearTimeout(this.#showing);
    this.#showing = undefined;
    if (this.#from === END) return;
    // A load under way counts on the window's ends, and on what has come live since it asked.
    const idle = this.#loads === 0;
    if (idle) this.#trim(this.following && this.#to === END ? 'older' : 'newer');
    const messages = this.#rows();
    if (idle) this.#conversation.keepOnly([this.#root ?? '', ...messages.map(({ event }) => event.id)], !this.#root);
    const first = this.#conversation.get(this.#root ?? '');
    const error = loaded ? undefined : this.view.peek().error;
    this.view.value = { messages, first, older: this.#from > 0, newer: this.#to < END, error };
  }
}
