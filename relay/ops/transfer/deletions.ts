import { scopeOf } from '../../../schema/audience.ts';
import type { Channel } from '../../../schema/channel.ts';
import { idsIn } from '../../../schema/deletion.ts';
import { type NostrEvent, tagValue } from '../../../schema/event.ts';
import { authorOf, Kind } from '../../../schema/kinds.ts';
import { can } from '../../core/access/can.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { lookUp, lookUpIds } from '../../core/query/look-up.ts';
import type { SourceEvidence } from '../../core/transfer/source.ts';
import { BANNED } from './records.ts';

type Request = Pick<NostrEvent, 'id' | 'pubkey' | 'tags'>;
type Target = Pick<NostrEvent, 'id' | 'pubkey' | 'kind' | 'tags'>;

const MOST_REQUESTS = 10_000;

/**
 * Carries out the deletions in a dump that are not their targets' authors' own kind 5: moderators' 9005s, and an
 * export's records. Whoever may delete an event here is obeyed. The source's word reaches what this import brings, and
 * what earlier ones brought to a channel that was made from the same source.
 */
export class Deletions {
  /** Events that were here and are erased, and those that stay although the source has deleted them. */
  readonly counts = { erased: 0, spared: 0 };
  readonly #access: CommunityAccess;
  readonly #source: SourceEvidence;
  readonly #trusted: boolean;
  /** The log's head when the import began. */
  readonly #start: number;
  /** The stored 9005s that name the events of one batch, by target. */
  #requests = new Map<string, Request[]>();
  #anyRequests: boolean | undefined;
  /** What `forbids` has kept out, and `flush` is to keep out for good. */
  readonly #barred: string[] = [];

  /** With `trusted`, the source's word reaches every event. */
  constructor(access: CommunityAccess, source: SourceEvidence, trusted: boolean) {
    this.#access = access;
    this.#source = source;
    this.#trusted = trusted;
    this.#start = access.confirmed;
  }

  /** Applies a record as it is read. What it spares is counted when it is applied again, after all other deletions. */
  async applyRecord(record: NostrEvent, again: boolean): Promise<void> {
    const { view } = this.#access;
    const { spared } = this.counts;
    const own = record.pubkey === view.community.self;
    // A ban of this community's own can be lifted, and may have been since.
    const tags = record.tags.filter(
      ([, id, , marker]) => !view.marks['banned-event'].has(id) && !(own && marker === BANNED),
    );
    const ids = new Set(idsIn({ ...record, tags }));
    const here = await lookUpIds(this.#access, [...ids]);
    const copied = here.filter(({ entry }) => this.#channelOf(entry)?.source === record.pubkey).map(({ id }) => id);
    for (const id of copied) ids.delete(id);
    await this.#bar(copied, 0);
    // A community that was restored from an older backup still has the key that signed it.
    await this.#bar([...ids], own ? undefined : this.#start);
    if (!again) this.counts.spared = spared;
  }

  /** Carries out 9005s on the events that are here. */
  async applyRequests(events: readonly NostrEvent[]): Promise<void> {
    const requests = await this.#byTarget(events);
    const [entitled, copied, others]: string[][] = [[], [], []];
    for (const target of await lookUpIds(this.#access, [...requests.keys()])) {
      const channel = this.#channelOf(target.entry);
      const right = channel && this.#rightOver(target, channel, requests);
      if (right) (right === 'here' ? entitled : this.#isCopy(channel) ? copied : others).push(target.id);
    }
    await this.#bar(entitled);
    await this.#bar(copied, 0);
    await this.#bar(others, this.#start);
  }

  /** Reads what `forbids` needs to know about these events. Call it once the dump's 9005s are stored. */
  async prepare(events: readonly NostrEvent[]): Promise<void> {
    const kinds = new Set([Kind.deleteEvent]);
    this.#anyRequests ??= (await lookUp(this.#access, { kinds, limit: 1 })).length > 0;
    if (!this.#anyRequests) return;
    const tags = [{ name: 'e', values: new Set(events.map(({ id }) => id)) }];
    this.#requests = await this.#byTarget(await lookUp(this.#access, { kinds, tags, limit: MOST_REQUESTS }));
  }

  /** Whether a 9005 keeps an event out. */
  forbids(event: NostrEvent, channel: Channel): boolean {
    const right = this.#rightOver(event, channel, this.#requests);
    if (right === 'here' || (right && this.#isCopy(channel))) this.#barred.push(event.id);
    return right !== undefined;
  }

  async flush(): Promise<void> {
    await this.#access.store.deletions.bar(this.#barred.splice(0), this.#start);
  }

  /** A command that this community has refused stays refused. */
  async #byTarget(events: readonly Request[]): Promise<Map<string, Request[]>> {
    const requests = new Map<string, Request[]>();
    for (const request of events) {
      if ((await this.#access.store.workspace.earlier(request.id))?.refused) continue;
      for (const id of idsIn(request)) requests.set(id, [...(requests.get(id) ?? []), request]);
    }
    return requests;
  }

  /** Where the sender of a request for this event has the right to it, if anywhere. */
  #rightOver(target: Target, channel: Channel, requests: Map<string, Request[]>): 'here' | 'source' | undefined {
    const { view } = this.#access;
    const inside = requests.get(target.id)?.filter((request) => tagValue(request, 'h') === channel.id) ?? [];
    const senders = inside.map(({ pubkey }) => pubkey);
    if (senders.length === 0) return undefined;
    const author = authorOf(target, view.community.self);
    if (senders.includes(author)) return 'here';
    // A channel's moderator may be the one whom a report accuses.
    if (author === view.community.self || target.kind === Kind.report) return undefined;
    if (senders.some((key) => !can(view, key, 'moderate', channel).refusal)) return 'here';
    return senders.some((key) => this.#source.moderates(key, channel.id)) ? 'source' : undefined;
  }

  #isCopy({ id, source }: Channel): boolean {
    return source !== undefined && source === this.#source.authority(id);
  }

  #channelOf({ audience }: { audience: number }): Channel | undefined {
    return this.#access.view.channelAt(scopeOf(audience));
  }

  async #bar(ids: readonly string[], after?: number): Promise<void> {
    const { erased, spared } = await this.#access.store.deletions.bar(ids, this.#trusted ? undefined : after);
    this.counts.erased += erased;
    this.counts.spared += spared;
  }
}
