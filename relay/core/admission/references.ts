import { Audience, scopeOf } from '../../../schema/audience.ts';
import type { Channel } from '../../../schema/channel.ts';
import { isHex, type NostrEvent, nowSeconds, tagValue } from '../../../schema/event.ts';
import { addressOf, Kind, targetOf } from '../../../schema/kinds.ts';
import { followedTargetsOf, takesTargetsChannel, targetsOf } from '../../../schema/targets.ts';
import { threadOf } from '../../../schema/threads.ts';
import type { AcceptedEvent, IndexEntry, StoredEvent } from '../../../subsystems/store/index.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import { everGranted } from '../access/history.ts';
import type { AccessView } from '../access/view.ts';
import { confirmFor } from '../query/index-entries.ts';

/** An event that another refers to. */
export interface Target {
  readonly event: Pick<NostrEvent, 'id' | 'pubkey' | 'kind' | 'tags'>;
  readonly channel: Channel | undefined;
  readonly audience: number;
}

/** Archived events by their numbers. One that has been erased has none. */
export type Fetched = ReadonlyMap<number, StoredEvent | undefined>;

/** How archived targets are read. What was `fetched` is not read again. With `hotOnly`, `unfetched` lists the rest. */
export interface ArchiveReads {
  readonly fetched: Fetched;
  readonly hotOnly: boolean;
}

/** Something that a rule reads from Postgres, once for a whole batch. It is not read for ephemeral events. */
export interface Lookup<Found> {
  /** It is asked about every event, so it must be cheap. */
  isNeeded(event: NostrEvent, view: AccessView): boolean;
  /** The events may include others, which need something else. */
  read(access: CommunityAccess, events: readonly NostrEvent[]): Promise<Found>;
}

export const MOST_PREVIOUS = 50;

export function previousOf({ tags }: NostrEvent): string[] {
  return tags.flatMap((tag) => (tag[0] === 'previous' ? tag.slice(1) : []));
}

/** The events that deciding this one has to read. Of its other targets it takes only the kind and the audience. */
function referredIds(event: NostrEvent): string[] {
  const { kind } = event;
  if (kind === Kind.reaction || kind === Kind.edit || kind === Kind.vote) return [targetOf(event) ?? ''];
  const thread = tagValue(event, 'h') === undefined ? undefined : threadOf(event);
  return thread ? [thread.root, thread.parent] : [];
}

/** Whether placing or deciding an event takes a look at others. A plain message does not. */
export function refersToOthers(event: NostrEvent, view: AccessView): boolean {
  // Where reports are confidential, so is taking one back.
  if (event.kind === Kind.deletion && view.community.mode === 'members') return true;
  if (view.channels.length === 0) return false;
  if (referredIds(event).length > 0) return true;
  if (targetsOf(event).length > 0 && (followedTargetsOf(event).length > 0 || view.hasGatedChannels)) return true;
  return tagValue(event, 'previous') !== undefined && tagValue(event, 'h') !== undefined;
}

/** What a batch's events refer to, read in one go. Each event that is then accepted is added, for those behind it. */
export class References {
  readonly #view: AccessView;
  readonly #events = new Map<string, Target>();
  /** Every stored target, whether it was read or not. */
  readonly #stored = new Map<string, Pick<IndexEntry, 'kind' | 'audience'>>();
  readonly #unfetched = new Map<string, IndexEntry>();
  /** The id of the newest version at each address, which may have been removed. */
  #versions = new Map<string, string>();
  /** By the id of a target that has been removed. */
  readonly #formerChannels = new Map<string, Channel | undefined>();
  #granted = new Set<string>();
  #prefixes = new Set<string>();
  readonly #found = new Map<Lookup<unknown>, unknown>();

  private constructor(view: AccessView) {
    this.#view = view;
  }

  static async read(
    access: CommunityAccess,
    events: readonly NostrEvent[],
    lookups: readonly Lookup<unknown>[],
    archive: ArchiveReads = { fetched: new Map(), hotOnly: false },
  ): Promise<References> {
    const { view, store } = access;
    const references = new References(view);
    const prefixes = new Set(
      events.flatMap((event) => previousOf(event).slice(0, MOST_PREVIOUS)).filter((p) => isHex(p, 8)),
    );
    const addresses = new Set(events.flatMap(targetsOf).filter((target) => !isHex(target, 64)));
    if (addresses.size > 0) references.#versions = await store.newestIds([...addresses]);
    const targetIds = (event: NostrEvent): string[] => targetsOf(event).map((target) => references.#idOf(target));
    const [known] = await Promise.all([
      prefixes.size > 0 ? store.workspace.knownPrefixes([...prefixes]) : prefixes,
      references.#find(access, new Set(events.flatMap(referredIds)), events.flatMap(targetIds), archive),
      ...lookups.map(async (lookup) => references.#found.set(lookup, await lookup.read(access, events))),
    ]);
    const deleters = events.flatMap(({ kind, pubkey }) => (kind === Kind.deletion ? pubkey : []));
    if (view.community.mode === 'members') references.#granted = await everGranted(access, deleters);
    references.#prefixes = known;
    const missing = events
      .filter(takesTargetsChannel)
      .flatMap(targetIds)
      .filter((id) => isHex(id, 64) && !references.has(id));
    for (const { id, audience } of missing.length > 0 ? await store.workspace.formerAudiences(missing) : [])
      references.#formerChannels.set(id, view.channelAt(scopeOf(audience)));
    return references;
  }

  add({ event, audience }: { event: Target['event'] } & Pick<AcceptedEvent, 'audience'>): void {
    const known = { event, audience, channel: this.#view.channelAt(scopeOf(audience)) };
    this.#events.set(event.id, known);
    this.#stored.set(event.id, { kind: event.kind, audience });
    const address = addressOf(event);
    if (address) this.#versions.set(address, event.id);
    this.#prefixes.add(event.id.slice(0, 8));
  }

  unfetched(event: NostrEvent): IndexEntry[] {
    return this.#unfetched.size === 0 ? [] : referredIds(event).flatMap((id) => this.#unfetched.get(id) ?? []);
  }

  event(id: string): Target | undefined {
    return this.#events.get(id);
  }

  /** The channel that the event with this id or address is in, or was in until it was removed. */
  channelOf(target: string): Channel | undefined {
    const id = this.#idOf(target);
    const stored = this.#stored.get(id);
    return stored ? this.#view.channelAt(scopeOf(stored.audience)) : this.#formerChannels.get(id);
  }

  has(target: string): boolean {
    return this.#stored.has(this.#idOf(target));
  }

  isConfidentialReport(id: string): boolean {
    const stored = this.#stored.get(id);
    return stored?.kind === Kind.report && stored.audience !== Audience.everyone;
  }

  /** What a reaction, an edit or a vote is aimed at, if that is here. */
  target(event: NostrEvent): Target | undefined {
    return this.event(targetOf(event) ?? '');
  }

  /** In a `members` community, whether the author of one of the deletions has ever had a grant. */
  wasGranted(key: string): boolean {
    return this.#granted.has(key);
  }

  hasPrefix(prefix: string): boolean {
    return this.#prefixes.has(prefix);
  }

  found<Found>(lookup: Lookup<Found>): Found {
    return this.#found.get(lookup) as Found;
  }

  async #find(
    access: CommunityAccess,
    toRead: Set<string>,
    others: readonly string[],
    { fetched, hotOnly }: ArchiveReads,
  ): Promise<void> {
    const located = await access.store.locate([...new Set([...toRead, ...others])].filter((id) => isHex(id, 64)));
    await confirmFor(
      access,
      located.map(({ entry }) => entry),
    );
    const entries: IndexEntry[] = [];
    const events: StoredEvent[] = [];
    for (const { id, entry, archived } of located) {
      if (entry.expiry <= nowSeconds()) continue;
      this.#stored.set(id, entry);
      if (!toRead.has(id)) continue;
      const event = fetched.get(entry.seq);
      if (event) events.push(event);
      else if (!archived || !hotOnly) entries.push(entry);
      else if (!fetched.has(entry.seq)) this.#unfetched.set(id, entry);
    }
    for await (const page of access.store.open(entries)) events.push(...page);
    for (const event of events) this.add({ event, audience: event.entry.audience });
  }

  #idOf(target: string): string {
    return this.#versions.get(target) ?? target;
  }
}
