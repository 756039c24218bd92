import { Audience, scopeOf } from '../../../schema/audience.ts';
import type { Channel } from '../../../schema/channel.ts';
import { isHex, type NostrEvent, nowSeconds, tagValue } from '../../../schema/event.ts';
import { addressOf, isEphemeral, Kind, targetOf } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { followedTargetsOf, takesTargetsChannel, targetsOf } from '../../../schema/targets.ts';
import { threadOf } from '../../../schema/threads.ts';
import type { AcceptedEvent, IndexEntry, StoredEvent } from '../../../subsystems/store/index.ts';
import { type ChannelRepositories, readChannelRepositories } from '../../features/git/channel-repositories.ts';
import { readBlocks } from '../../features/members/blocks.ts';
import { membersOf } from '../access/can.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import { everGranted } from '../access/history.ts';
import type { AccessView } from '../access/view.ts';
import { confirmFor } from '../query/index-entries.ts';

export interface Known {
  readonly event: Pick<NostrEvent, 'id' | 'pubkey' | 'kind' | 'tags'>;
  readonly channel: Channel | undefined;
  readonly audience: number;
}

/** Archived events by their numbers. One that has been erased has none. */
export type Fetched = ReadonlyMap<number, StoredEvent | undefined>;

const MOST_PREVIOUS = 50;

function previousOf({ tags }: NostrEvent): string[] {
  return tags.flatMap((tag) => (tag[0] === 'previous' ? tag.slice(1) : []));
}

/** The events that deciding this one has to read. Of its other targets it takes only the kind and the audience. */
function referredIds(event: NostrEvent): string[] {
  const { kind } = event;
  if (kind === Kind.reaction || kind === Kind.edit || kind === Kind.vote) return [targetOf(event) ?? ''];
  const thread = tagValue(event, 'h') === undefined ? undefined : threadOf(event);
  return thread ? [thread.root, thread.parent] : [];
}

/** A deleted channel does not say any more whether it was private. */
export const isGated = (channel: Channel): boolean => channel.private || channel.deleted;

function directChannelOf(event: NostrEvent, view: AccessView): Channel | undefined {
  const channel = view.channel(tagValue(event, 'h') ?? '');
  return channel?.type === 'dm' ? channel : undefined;
}

/** Whether deciding an event takes a look at others. A plain message, and anything where there are no channels, does not. */
export function needsReferences(event: NostrEvent, view: AccessView): boolean {
  // Where reports are confidential, so is taking one back.
  if (event.kind === Kind.deletion && view.community.mode === 'members') return true;
  if (view.channels.length === 0 || isEphemeral(event.kind)) return false;
  if (event.kind === Kind.repository || event.kind === Kind.deleteEvent) return true;
  if (referredIds(event).length > 0 || directChannelOf(event, view)) return true;
  if (targetsOf(event).length > 0 && (followedTargetsOf(event).length > 0 || view.hasGatedChannels)) return true;
  return tagValue(event, 'previous') !== undefined && tagValue(event, 'h') !== undefined;
}

/** NIP-29: every `previous` reference must be to an event that this community has had. */
export function checkPrevious(event: NostrEvent, references: References): Refusal | undefined {
  const prefixes = previousOf(event);
  if (prefixes.length > MOST_PREVIOUS) return new Refusal('invalid', `previous may hold ${MOST_PREVIOUS} references`);
  const unknown = prefixes.find((prefix) => !references.hasPrefix(prefix));
  return unknown === undefined
    ? undefined
    : new Refusal('invalid', `previous names ${unknown.slice(0, 8)}, which is not here`);
}

/** What a batch's events refer to, read in one go. Each event that is then accepted is added, for those behind it. */
export class References {
  repositories: ChannelRepositories | undefined;
  readonly #view: AccessView;
  readonly #events = new Map<string, Known>();
  /** Every stored target, whether it was read or not. */
  readonly #stored = new Map<string, Pick<IndexEntry, 'kind' | 'audience'>>();
  readonly #unfetched = new Map<string, IndexEntry>();
  /** The id of the newest version at each address, which may have been removed. */
  #versions = new Map<string, string>();
  /** By the id of a target that has been removed. */
  readonly #formerChannels = new Map<string, Channel | undefined>();
  #granted = new Set<string>();
  #prefixes = new Set<string>();
  #blocks = new Map<string, Set<string>>();

  private constructor(view: AccessView) {
    this.#view = view;
  }

  /** What was `fetched` is not read again. With `hotOnly`, `unfetched` says which events still need the archive. */
  static async read(
    access: CommunityAccess,
    events: readonly NostrEvent[],
    fetched?: Fetched,
    hotOnly = false,
  ): Promise<References> {
    const { view, store } = access;
    const references = new References(view);
    const prefixes = new Set(
      events.flatMap((event) => previousOf(event).slice(0, MOST_PREVIOUS)).filter((p) => isHex(p, 8)),
    );
    const directs = new Set(events.flatMap((event) => directChannelOf(event, view) ?? []));
    const addresses = new Set(events.flatMap(targetsOf).filter((target) => !isHex(target, 64)));
    if (addresses.size > 0) references.#versions = await store.newestIds([...addresses]);
    const targetIds = (event: NostrEvent): string[] => targetsOf(event).map((target) => references.#idOf(target));
    const [, known, blocks, repositories] = await Promise.all([
      references.#find(access, new Set(events.flatMap(referredIds)), events.flatMap(targetIds), fetched, hotOnly),
      prefixes.size > 0 ? store.workspace.knownPrefixes([...prefixes]) : prefixes,
      readBlocks(
        access,
        [...directs].flatMap(({ number }) => [...view.subjectsOf(number)]),
      ),
      readChannelRepositories(access, events),
    ]);
    references.repositories = repositories;
    const deleters = events.flatMap(({ kind, pubkey }) => (kind === Kind.deletion ? pubkey : []));
    if (view.community.mode === 'members') references.#granted = await everGranted(access, deleters);
    references.#prefixes = known;
    references.#blocks = blocks;
    const missing = events
      .filter(takesTargetsChannel)
      .flatMap(targetIds)
      .filter((id) => isHex(id, 64) && !references.has(id));
    for (const { id, audience } of missing.length > 0 ? await store.workspace.formerAudiences(missing) : [])
      references.#formerChannels.set(id, view.channelAt(scopeOf(audience)));
    return references;
  }

  add({ event, audience }: { event: Known['event'] } & Pick<AcceptedEvent, 'audience'>): void {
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

  event(id: string): Known | undefined {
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
  target(event: NostrEvent): Known | undefined {
    return this.event(targetOf(event) ?? '');
  }

  /** In a `members` community, whether the author of one of the deletions has ever had a grant. */
  wasGranted(key: string): boolean {
    return this.#granted.has(key);
  }

  hasPrefix(prefix: string): boolean {
    return this.#prefixes.has(prefix);
  }

  /** Whether this is a direct channel in which everyone else has blocked the key. */
  blockedIn(channel: Channel, key: string): boolean {
    if (channel.type !== 'dm') return false;
    const others = membersOf(this.#view, channel.number).filter(({ subject }) => subject !== key);
    return others.length > 0 && others.every(({ subject }) => this.#blocks.get(subject)?.has(key));
  }

  async #find(
    access: CommunityAccess,
    toRead: Set<string>,
    others: readonly string[],
    fetched: Fetched | undefined,
    hotOnly: boolean,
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
      const event = fetched?.get(entry.seq);
      if (event) events.push(event);
      else if (!archived || !hotOnly) entries.push(entry);
      else if (!fetched?.has(entry.seq)) this.#unfetched.set(id, entry);
    }
    for await (const page of access.store.open(entries)) events.push(...page);
    for (const event of events) this.add({ event, audience: event.entry.audience });
  }

  #idOf(target: string): string {
    return this.#versions.get(target) ?? target;
  }
}
