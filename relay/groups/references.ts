import { Audience, scopeOf } from '../../schema/audience.ts';
import type { Channel } from '../../schema/channel.ts';
import { isHex, type NostrEvent, tagValue } from '../../schema/event.ts';
import { addressOf, isEphemeral, Kind, targetOf } from '../../schema/kinds.ts';
import { Refusal } from '../../schema/reasons.ts';
import { followedTargetsOf, takesTargetsChannel, targetsOf } from '../../schema/targets.ts';
import { threadOf } from '../../schema/threads.ts';
import type { Draft, StoredEvent } from '../../subsystems/store/index.ts';
import { membersOf } from '../access/can.ts';
import type { AccessView } from '../access/view.ts';
import { readBlocks } from '../members/blocks.ts';
import { lookUp, lookUpIds } from '../query/look-up.ts';
import type { Ledger } from '../tenants/ledger.ts';

export interface Known {
  readonly event: Pick<NostrEvent, 'id' | 'pubkey' | 'kind' | 'tags'>;
  readonly channel: Channel | undefined;
  readonly audience: number;
}

const MOST_PREVIOUS = 50;

function previousOf({ tags }: NostrEvent): string[] {
  return tags.flatMap((tag) => (tag[0] === 'previous' ? tag.slice(1) : []));
}

function referredIds(event: NostrEvent): string[] {
  const { kind, tags } = event;
  if (kind === Kind.deletion || kind === Kind.deleteEvent)
    return tags.flatMap((tag) => (tag[0] === 'e' ? tag.slice(1, 2) : []));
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

export function lookUpEdits(ledger: Ledger, ids: Set<string>): Promise<StoredEvent[]> {
  return lookUp(ledger, { kinds: new Set([Kind.edit]), tags: [{ name: 'e', values: ids }], limit: 10_000 });
}

/** Whether deciding an event takes a look at others. A plain message, and anything where there are no channels, does not. */
export function needsReferences(event: NostrEvent, view: AccessView): boolean {
  // Where reports are confidential, so is taking one back.
  if (event.kind === Kind.deletion && view.community.mode === 'members') return true;
  if (view.channels.length === 0 || isEphemeral(event.kind)) return false;
  if (referredIds(event).length > 0 || directChannelOf(event, view)) return true;
  if (targetsOf(event).length > 0 && (followedTargetsOf(event).length > 0 || view.channels.some(isGated))) return true;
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
  readonly #view: AccessView;
  readonly #events = new Map<string, Known>();
  readonly #edits = new Map<string, Known[]>();
  /** The id of the newest version at each address, which may have been removed. */
  #versions = new Map<string, string>();
  /** By the id of a target that has been removed. */
  readonly #formerChannels = new Map<string, Channel | undefined>();
  #prefixes = new Set<string>();
  #blocks = new Map<string, Set<string>>();

  private constructor(view: AccessView) {
    this.#view = view;
  }

  static async read(ledger: Ledger, events: readonly NostrEvent[]): Promise<References> {
    const { view, store } = ledger;
    const references = new References(view);
    const prefixes = new Set(
      events.flatMap((event) => previousOf(event).slice(0, MOST_PREVIOUS)).filter((p) => isHex(p, 8)),
    );
    const directs = new Set(events.flatMap((event) => directChannelOf(event, view) ?? []));
    const deletions = events.filter(({ kind }) => kind === Kind.deletion || kind === Kind.deleteEvent);
    const deleted = new Set(deletions.flatMap(referredIds));
    const addresses = new Set(events.flatMap(targetsOf).filter((target) => !isHex(target, 64)));
    if (addresses.size > 0) references.#versions = await store.newestIds([...addresses]);
    const targetIds = (event: NostrEvent): string[] => targetsOf(event).map((target) => references.#idOf(target));
    const [found, edits, known, blocks] = await Promise.all([
      lookUpIds(ledger, [...events.flatMap(referredIds), ...events.flatMap(targetIds)]),
      lookUpEdits(ledger, deleted),
      prefixes.size > 0 ? store.workspace.knownPrefixes([...prefixes]) : prefixes,
      readBlocks(
        ledger,
        [...directs].flatMap(({ number }) => [...view.subjectsOf(number)]),
      ),
    ]);
    references.#prefixes = known;
    references.#blocks = blocks;
    for (const event of [...found, ...edits]) references.add({ event, audience: event.card.audience });
    const missing = events
      .filter(takesTargetsChannel)
      .flatMap(targetIds)
      .filter((id) => isHex(id, 64) && !references.event(id));
    for (const { id, audience } of missing.length > 0 ? await store.workspace.formerAudiences(missing) : [])
      references.#formerChannels.set(id, view.channelAt(scopeOf(audience)));
    return references;
  }

  add({ event, audience }: { event: Known['event'] } & Pick<Draft, 'audience'>): void {
    const known = { event, audience, channel: this.#view.channelAt(scopeOf(audience)) };
    this.#events.set(event.id, known);
    const address = addressOf(event);
    if (address) this.#versions.set(address, event.id);
    this.#prefixes.add(event.id.slice(0, 8));
    const edited = event.kind === Kind.edit ? targetOf(event) : undefined;
    if (edited) this.#edits.set(edited, [...this.editsOf(edited), known]);
  }

  event(id: string): Known | undefined {
    return this.#events.get(id);
  }

  /** The channel that the event with this id or address is in, or was in until it was removed. */
  channelOf(target: string): Channel | undefined {
    const id = this.#idOf(target);
    return this.event(id)?.channel ?? this.#formerChannels.get(id);
  }

  has(target: string): boolean {
    return this.#events.has(this.#idOf(target));
  }

  isConfidentialReport(id: string): boolean {
    const known = this.event(id);
    return known?.event.kind === Kind.report && known.audience !== Audience.everyone;
  }

  /** What a reaction, an edit or a vote is aimed at, if that is here. */
  target(event: NostrEvent): Known | undefined {
    return this.event(targetOf(event) ?? '');
  }

  /** An edit repeats its message's text, so it has to go when the message does. */
  editsOf(id: string): Known[] {
    return this.#edits.get(id) ?? [];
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

  #idOf(target: string): string {
    return this.#versions.get(target) ?? target;
  }
}
