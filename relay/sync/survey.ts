import { LRUCache } from 'lru-cache';
import { isRecord, readEvent, serializeEvent } from '../../schema/event.ts';
import { Kind, partiesOf } from '../../schema/kinds.ts';
import { Refusal } from '../../schema/reasons.ts';
import { takesTargetsChannel } from '../../schema/targets.ts';
import type { Signed } from '../transfer/committer.ts';
import { readersIn } from '../transfer/readers.ts';
import { channelNamed } from '../transfer/source.ts';
import type { Link } from './link.ts';
import { Declined, Peer } from './peer.ts';

const STATE_MS = 60_000;
const REMEMBERED_CHANNELS = 10_000;
/** How many events of one channel, or of none, stand for the rest of them in a batch. */
const SAMPLES = 3;
const IDS_AT_ONCE = 200;
const FORBIDDEN = ['auth-required', 'restricted', 'blocked'];

/**
 * Finds out who may read, at the other relay, what it shows to this community's key. It asks on connections of its
 * own, since the sync's is not read while events wait to be committed.
 */
export class Survey {
  readonly #link: Link;
  readonly #peer: Peer;
  readonly #asked = new LRUCache<string, true>({ max: REMEMBERED_CHANNELS, ttl: STATE_MS });
  #member: Peer | undefined;
  #stranger: Peer | undefined;

  constructor(link: Link, peer: Peer) {
    this.#link = link;
    this.#peer = peer;
  }

  /** The same events, of which those that a stranger cannot get there say so. */
  async mark(batch: readonly Signed[]): Promise<readonly Signed[]> {
    // What it shows without AUTH, anyone may read.
    if (!this.#peer.authenticated) return batch;
    const { ledger } = this.#link;
    const open = readersIn(ledger.view, undefined) === 'anyone';
    const asked = batch.filter(({ event }) => open && !partiesOf(event));
    // One that takes its target's channel, and a report, may have other readers than its neighbours.
    const groupOf = (signed: Signed): string => {
      const { event } = signed;
      const apart = takesTargetsChannel(event) || event.kind === Kind.report;
      return apart ? event.id : JSON.stringify([channelNamed(signed)]);
    };
    const groups = new Map<string, string[]>();
    for (const signed of asked) {
      const ids = groups.get(groupOf(signed)) ?? [];
      if (ids.length < SAMPLES) groups.set(groupOf(signed), [...ids, signed.event.id]);
    }
    const shown = await this.#shownToStrangers([...groups.values()].flat());
    const isGated = (signed: Signed): boolean => groups.get(groupOf(signed))?.every((id) => !shown.has(id)) === true;
    return batch.map((signed) => (isGated(signed) ? { ...signed, readers: 'community' } : signed));
  }

  /** Tells the link's source what the other relay says of these events' channels. */
  async readState(batch: readonly Signed[]): Promise<void> {
    const link = this.#link;
    if (!this.#peer.authenticated) return;
    for (const id of batch.flatMap((signed) => channelNamed(signed) ?? [])) {
      if (this.#asked.has(id)) continue;
      this.#member ??= await link.connect(this.#peer.ended);
      // One kind at a time, since a key may be allowed to see a channel and not its members.
      for (const kind of [Kind.groupMetadata, Kind.groupMembers]) {
        const answer = await this.#member.request({ kinds: [kind], '#d': [id], limit: SAMPLES }, (value) => {
          const event = readEvent(value);
          if (!(event instanceof Refusal) && event.kind === kind)
            link.source.note({ event, json: serializeEvent(event) });
        });
        if (answer instanceof Declined && !FORBIDDEN.includes(answer.prefix)) throw link.failure(answer);
      }
      this.#asked.set(id, true);
    }
  }

  async #shownToStrangers(ids: string[]): Promise<Set<unknown>> {
    const shown = new Set<unknown>();
    while (ids.length > 0) {
      this.#stranger ??= await Peer.connect(this.#peer.url, undefined, this.#peer.ended);
      const wanted = new Set<unknown>(ids.splice(0, IDS_AT_ONCE));
      // A relay may cut a page short.
      for (let before = Infinity; wanted.size > 0 && wanted.size < before; ) {
        before = wanted.size;
        const answer = await this.#stranger.request({ ids: [...wanted], limit: wanted.size }, (value) => {
          if (isRecord(value) && wanted.delete(value.id)) shown.add(value.id);
        });
        if (answer instanceof Declined && !FORBIDDEN.includes(answer.prefix)) throw this.#link.failure(answer);
      }
    }
    return shown;
  }
}
