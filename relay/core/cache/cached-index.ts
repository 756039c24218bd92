import { setTimeout as sleep } from 'node:timers/promises';
import { scopeOf } from '../../../schema/audience.ts';
import { coalesced } from '../../../schema/batcher.ts';
import { IndexEntry } from '../../../schema/index-entry.ts';
import { impliedTags } from '../../../schema/threads.ts';
import { LEASE_MS, type LogSpan, MemoryIndex, StoredEvent } from '../../../subsystems/store/index.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import type { BusLink } from '../cluster/link.ts';
import type { LiveEvent, Span } from '../fanout/live-event.ts';
import type { IndexCache } from './index-cache.ts';

/** A community that is asked for fewer filters than this in a second gains nothing from an index. */
const BUSY_FILTERS = 32;
const FORGET_MS = 5 * 60_000;
/** Older events are loaded for this long after a busy second. */
const LOADING_MS = 10_000;
/** Commits' answers and the bus's messages may overtake each other. So many wait for a gap before them to close. */
const MOST_EARLY = 8;

const PAGE_MS = 2;

const NONE: readonly never[] = [];

interface Community extends Pick<CommunityAccess, 'store' | 'view' | 'confirmed' | 'timeline' | 'lost' | 'confirm'> {
  readonly holder: Holder;
  readonly link: BusLink | undefined;
}

/** One index, from its start to its drop. */
interface Held {
  readonly memory: MemoryIndex;
  readonly timeline: number;
  readonly expiry: NodeJS.Timeout;
  /** It has every event above its floor, as they were at this number of the log. */
  seq: number;
  /** It shows whatever was acknowledged before this time. */
  currentAt: number;
  behind: boolean;
  /** Spans that came before their turn, by the number that they follow. */
  readonly early: Map<number, LogSpan>;
  /** While older events are being loaded: the spans that were taken since the page was asked for. */
  meanwhile: LogSpan[] | undefined;
  busyAt: number;
  /** At and below this sort key, Postgres has no event that it could load. */
  bottom: number;
}

/**
 * Keeps a busy community's index in memory equal to Postgres, and says when it may answer. It takes the log in order,
 * a span at a time: from this pod's commits, from the bus, and from Postgres where those leave a gap.
 *
 * - Absent: Postgres answers. `BUSY_FILTERS` in a second start an empty index, if the pod has room.
 * - Following: it answers a request that came before its last `check` began, which all waiting requests share. While the
 *   pod holds a read lease it answers at once. While it is busy and there is room, it loads older events, newest first.
 * - Behind: a check found more than a page of the log to read. Postgres answers until the rest is in.
 *
 * It is absent again after five quiet minutes, in a new timeline, when the head steps back, and when the pod needs its
 * memory. Each span is taken under a view of access that is at least as new, so no event outruns a removal.
 */
export class CachedIndex {
  readonly #community: Community;
  readonly #cache: IndexCache;
  readonly #checks = coalesced(() => this.#check());
  #held: Held | undefined;
  #filters = 0;
  #countedFrom = 0;
  #renewing = false;

  constructor(community: Community, cache: IndexCache) {
    this.#community = community;
    this.#cache = cache;
  }

  /** The number of the log that it has reached, or 0. */
  get seq(): number {
    return this.#held?.seq ?? 0;
  }

  /** The index, if it is as Postgres was at some moment. */
  get whole(): MemoryIndex | undefined {
    const held = this.#held;
    const { timeline, lost } = this.#community;
    return held && !held.behind && held.timeline === timeline && !lost ? held.memory : undefined;
  }

  /** The index, if it shows all that was acknowledged before the time `since`, and the view of access does too. */
  current(since = Number.POSITIVE_INFINITY): MemoryIndex | undefined {
    const held = this.#held;
    const { store, confirmed } = this.#community;
    if (!held || !this.whole) return undefined;
    if (held.currentAt > since) return held.memory;
    const { left, ownHead } = store.lease;
    if (left <= 0 || held.seq < ownHead || held.seq < confirmed) return undefined;
    if (left < LEASE_MS / 2) this.#renew();
    return held.memory;
  }

  /** Resolves after a look at Postgres that began after this call, and confirms the view. Nothing, if that is no use. */
  check(): Promise<void> | undefined {
    return this.#held && !this.#held.behind ? this.#checks() : undefined;
  }

  /** Counts a filter, by what has answered it. */
  answered(by: keyof IndexCache['answered']): void {
    this.#cache.answered[by]++;
    if (++this.#filters < BUSY_FILTERS) return;
    const now = performance.now();
    if (now - this.#countedFrom < 1000) this.#busy(now);
    this.#filters = 0;
    this.#countedFrom = now;
  }

  /** Takes a commit of this pod's or another's, which did nothing but store these events and remove those. */
  take({ previous, head }: Span, events: readonly LiveEvent[], removed: Iterable<number>): void {
    const held = this.#held;
    // A number of an earlier timeline may have been lost. If it was not, the log brings it.
    if (!held || previous < held.timeline || head <= held.seq || head === previous) return;
    const added: StoredEvent[] = [];
    for (const { seq, event, audience, body } of events) {
      if (seq !== 0) added.push(new StoredEvent(IndexEntry.of(seq, event, audience, body.length), body));
    }
    const span = { previous, head, added, removed, floor: -1 };
    if (previous <= held.seq) this.#advance(held, span);
    else if (held.early.size < MOST_EARLY) held.early.set(previous, span);
  }

  drop(): void {
    const held = this.#held;
    if (!held) return;
    const { store, link } = this.#community;
    this.#held = undefined;
    this.#cache.delete(held.memory);
    clearTimeout(held.expiry);
    store.memory = undefined;
    store.lease.end();
    link?.releaseLog();
  }

  #busy(now: number): void {
    if (!this.#held) this.#begin();
    const held = this.#held;
    if (!held || now - held.busyAt < 100) return;
    held.busyAt = now;
    held.expiry.refresh();
    if (!held.meanwhile && this.#mayLoad(held)) void this.#inBackground(held, this.#loadOlder(held));
  }

  #mayLoad(held: Held): boolean {
    const { memory, bottom, behind, busyAt } = held;
    const wanted = held === this.#held && !behind && performance.now() - busyAt < LOADING_MS;
    return wanted && memory.floor > bottom && this.#cache.hasRoom(memory);
  }

  #begin(): void {
    const { store, link, confirmed, timeline, lost } = this.#community;
    if (lost || !this.#cache.hasRoom()) return;
    const memory = new MemoryIndex();
    this.#held = {
      memory,
      timeline,
      expiry: setTimeout(() => this.drop(), FORGET_MS).unref(),
      seq: confirmed,
      currentAt: Number.NEGATIVE_INFINITY,
      behind: false,
      early: new Map(),
      meanwhile: undefined,
      busyAt: 0,
      bottom: -1,
    };
    store.memory = memory;
    this.#cache.add(memory, this);
    link?.holdLog();
  }

  /** Requests meet the same failure in Postgres, and report it. */
  #inBackground(held: Held, work: Promise<void>): Promise<void> {
    return work.catch(() => {
      if (this.#held === held) this.drop();
    });
  }

  #renew(): void {
    if (this.#renewing) return;
    this.#renewing = true;
    void this.#inBackground(this.#held as Held, this.#checks()).then(() => (this.#renewing = false));
  }

  async #check(): Promise<void> {
    const community = this.#community;
    const held = this.#held;
    const asked = performance.now();
    const before = this.seq;
    await community.confirm();
    const { confirmed, timeline, store } = community;
    if (!held || held !== this.#held || held.behind) return;
    if (held.timeline !== timeline || confirmed < before) return this.drop();
    if (held.seq < confirmed) await this.#readLog(held);
    if (held.behind) void this.#inBackground(held, this.#catchUp(held));
    if (held.behind || held.seq < confirmed || held !== this.#held) return;
    // A lease is worth having once it would have spared a look.
    if (asked - held.currentAt < LEASE_MS) store.lease.seek();
    held.currentAt = asked;
  }

  async #catchUp(held: Held): Promise<void> {
    while (held.behind && held === this.#held) await this.#readLog(held);
  }

  async #readLog(held: Held): Promise<void> {
    const community = this.#community;
    // The floor is about to fall while older events load.
    const page = await community.store.pages.log(held.seq, held.meanwhile ? -1 : held.memory.floor);
    if (page && page.epoch > community.view.epoch) await community.confirm();
    await community.holder.run(() => {
      if (held !== this.#held) return;
      if (!page || page.end < page.previous) return this.drop();
      if (page.head > held.seq) this.#advance(held, page);
      // Short of the page's end, a replaced event may be gone and its successor not there yet.
      held.behind = held.seq < page.end;
    });
  }

  /** A page shows the events as they were at its own head, so it goes in once the index is there, and what followed again. */
  async #loadOlder(held: Held): Promise<void> {
    const { store, holder } = this.#community;
    const { memory } = held;
    held.meanwhile = [];
    let top = memory.floor;
    for (let page = await store.pages.older(top); page; ) {
      const { head, events, floor, last } = page;
      if (held.seq < head) await this.#checks();
      const take = (): boolean => {
        if (held !== this.#held || held.seq < head || memory.floor !== top) return false;
        memory.floor = floor;
        if (last) held.bottom = floor;
        for (const event of events) this.#add(memory, event);
        held.meanwhile = held.meanwhile?.filter((span) => span.head > head);
        for (const span of held.meanwhile ?? NONE) this.#apply(memory, span);
        this.#cache.changed(memory);
        return this.#mayLoad(held);
      };
      // Postgres reads the next page while this one goes in.
      const [next, goesOn] = await Promise.all([
        last ? undefined : store.pages.older(floor),
        holder.queue(PAGE_MS).then(take),
      ]);
      page = goesOn ? next : undefined;
      top = floor;
      // The community's own work outweighs any client's, and this could go on for seconds.
      if (holder.budget.thread.waiting > 0) await sleep(PAGE_MS);
    }
    held.meanwhile = undefined;
  }

  /** The span must begin at or below the number that the index has reached. */
  #advance(held: Held, first: LogSpan): void {
    const { early, memory } = held;
    for (let span: LogSpan | undefined = first; span; span = early.get(held.seq)) {
      this.#apply(memory, span, held.seq);
      held.meanwhile?.push(span);
      held.seq = span.head;
    }
    for (const previous of early.keys()) if (previous < held.seq) early.delete(previous);
    this.#cache.changed(memory);
  }

  #apply(memory: MemoryIndex, { added, removed, floor }: LogSpan, after = 0): void {
    if (floor > memory.floor) memory.raiseFloor(floor);
    for (const event of added) if (event.entry.seq > after) this.#add(memory, event);
    for (const seq of removed) memory.remove(seq);
  }

  #add(memory: MemoryIndex, event: StoredEvent): void {
    const { entry, body } = event;
    const channel = this.#community.view.channelAt(scopeOf(entry.audience));
    memory.add(entry, body, channel ? impliedTags(event, channel.id) : NONE);
  }
}
