import { LRUCache } from 'lru-cache';
import { hasTag, isRecord, type NostrEvent, readEvent, serializeEvent, tagValue } from '../../../schema/event.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { Kind, partiesOf } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { takesTargetsChannel } from '../../../schema/targets.ts';
import type { Signed } from '../../core/transfer/committer.ts';
import { channelNamed, readersIn } from '../../core/transfer/source.ts';
import type { SyncLink } from './link.ts';
import { Peer, PeerRefusal } from './peer.ts';

const STATE_MS = 60_000;
const REMEMBERED_CHANNELS = 10_000;
/** How many events of one channel, or of none, stand for the rest of them in a batch. */
const SAMPLES = 3;
const IDS_AT_ONCE = 200;
const CHANNELS_A_PAGE = 2000;
/** What a pod keeps, for one connection, of the ids that it asked about and of the state that it was sent. */
const MOST_ASKED_CHARACTERS = 1024 * 1024;
const MOST_STATE_MB = 32;
const FORBIDDEN = ['auth-required', 'restricted', 'blocked'];

/**
 * Finds out who may read, at the other relay, what it shows to this community's key. It asks on connections of its
 * own, since the sync's is not read while events wait to be committed.
 */
export function visibilityProbe(link: SyncLink, peer: Peer) {
  const askedAbout = new LRUCache<string, true>({
    max: REMEMBERED_CHANNELS,
    ttl: STATE_MS,
    maxSize: MOST_ASKED_CHARACTERS,
    sizeCalculation: (_, id) => id.length + 1,
  });
  /** By address, the size of the largest state event so far. */
  const sizes = new Map<string, number>();
  let stateBytes = 0;
  /** Private channels in which this key was not allowed to look. */
  const forbidden = new LRUCache<string, true>({ max: REMEMBERED_CHANNELS, ttl: STATE_MS });
  let listed: Promise<void> | undefined;
  let member: Peer | undefined;
  let stranger: Peer | undefined;

  function note(event: NostrEvent): void {
    const json = serializeEvent(event);
    link.source.note({ event, json });
    const holder = link.options.keeper?.holder;
    const address = `${event.kind}:${event.pubkey}:${tagValue(event, 'd') ?? tagValue(event, 'h')}`;
    const growth = json.length - (sizes.get(address) ?? 0);
    if (!holder || growth <= 0) return;
    sizes.set(address, json.length);
    stateBytes += growth;
    // A parsed event takes more than its text.
    holder.hold(3 * growth);
    if (stateBytes > MOST_STATE_MB * 1024 * 1024)
      peer.close(new Failure(EXIT.tryLater, `${peer.url} sent over ${MOST_STATE_MB} MB of channels' state.`));
  }

  /** Says whether this key was allowed to ask. */
  async function askAsMember(filter: object, receive: (event: NostrEvent) => void): Promise<boolean> {
    member ??= await link.connect(peer.ended);
    const answer = await member.request(filter, (value) => {
      const event = readEvent(value);
      if (!(event instanceof Refusal)) receive(event);
    });
    if (answer instanceof PeerRefusal && !FORBIDDEN.includes(answer.prefix)) throw link.failure(answer);
    return !(answer instanceof PeerRefusal);
  }

  /** Once is enough: a later channel is met through its own events. */
  async function listPrivateChannels(): Promise<void> {
    for (let until = Number.POSITIVE_INFINITY, oldest = until; ; until = oldest) {
      const page = { kinds: [Kind.groupMetadata], limit: CHANNELS_A_PAGE, ...(until < Infinity && { until }) };
      await askAsMember(page, (event) => {
        oldest = Math.min(oldest, event.created_at);
        if (event.kind === Kind.groupMetadata && hasTag(event, 'private')) note(event);
      });
      if (oldest === until) return;
    }
  }

  /** An event with no `h` may outlive the target that put it in a channel. The other relay still finds it under that `h`. */
  async function inPrivateChannels(batch: readonly Signed[]): Promise<Set<string>> {
    const found = new Set<string>();
    const ids = batch.flatMap(({ event }) => (takesTargetsChannel(event) ? event.id : []));
    if (ids.length === 0) return found;
    listed ??= listPrivateChannels();
    await listed;
    const channels = link.source.privateChannels();
    while (ids.length > 0) {
      const some = ids.splice(0, IDS_AT_ONCE);
      const allowed = channels.filter((id) => !forbidden.has(id));
      while (allowed.length > 0) await findIn(allowed.splice(0, IDS_AT_ONCE), some, found);
    }
    return found;
  }

  async function findIn(channels: string[], ids: string[], found: Set<string>): Promise<void> {
    // A relay may cut a page short.
    for (let before = -1; found.size > before; ) {
      before = found.size;
      const wanted = ids.filter((id) => !found.has(id));
      const filter = { ids: wanted, '#h': channels, limit: wanted.length };
      if (wanted.length === 0 || (await askAsMember(filter, ({ id }) => wanted.includes(id) && found.add(id))))
        continue;
      if (channels.length === 1) return void forbidden.set(channels[0], true);
      await findIn(channels.slice(0, channels.length >> 1), ids, found);
      return findIn(channels.slice(channels.length >> 1), ids, found);
    }
  }

  async function shownToStrangers(ids: string[]): Promise<Set<unknown>> {
    const shown = new Set<unknown>();
    while (ids.length > 0) {
      stranger ??= await Peer.connect(peer.url, undefined, peer.ended, link.options.keeper);
      const wanted = new Set<unknown>(ids.splice(0, IDS_AT_ONCE));
      // A relay may cut a page short.
      for (let before = Infinity; wanted.size > 0 && wanted.size < before; ) {
        before = wanted.size;
        const answer = await stranger.request({ ids: [...wanted], limit: wanted.size }, (value) => {
          if (isRecord(value) && wanted.delete(value.id)) shown.add(value.id);
        });
        if (answer instanceof PeerRefusal && !FORBIDDEN.includes(answer.prefix)) throw link.failure(answer);
      }
    }
    return shown;
  }

  return {
    /** The same events, of which those that a stranger cannot get there, or that are in a private channel, say so. */
    async mark(batch: readonly Signed[]): Promise<readonly Signed[]> {
      // What it shows without AUTH, anyone may read.
      if (!peer.authenticated) return batch;
      const { access } = link;
      const open = readersIn(access.view, undefined) === 'anyone';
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
      const shown = await shownToStrangers([...groups.values()].flat());
      const isGated = (signed: Signed): boolean => groups.get(groupOf(signed))?.every((id) => !shown.has(id)) === true;
      const inPrivate = await inPrivateChannels(batch);
      return batch.map((signed) => {
        if (inPrivate.has(signed.event.id)) return { ...signed, readers: 'channel' };
        return isGated(signed) ? { ...signed, readers: 'community' } : signed;
      });
    },

    /** Tells the link's source what the other relay says of these events' channels. */
    async readState(batch: readonly Signed[]): Promise<void> {
      if (!peer.authenticated) return;
      for (const id of batch.flatMap((signed) => channelNamed(signed) ?? [])) {
        if (askedAbout.has(id)) continue;
        // One kind at a time, since a key may be allowed to see a channel and not its members.
        for (const kind of [Kind.groupMetadata, Kind.groupMembers]) {
          await askAsMember({ kinds: [kind], '#d': [id], limit: SAMPLES }, (event) => {
            if (event.kind === kind) note(event);
          });
        }
        askedAbout.set(id, true);
      }
    },
  };
}
