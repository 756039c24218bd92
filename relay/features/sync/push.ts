import { hasTag, nowSeconds } from '../../../schema/event.ts';
import { matches } from '../../../schema/filter.ts';
import { bodyJson } from '../../../schema/messages.ts';
import type { StoredEvent } from '../../../subsystems/store/index.ts';
import { asFiltered } from '../../core/access/accepted-event.ts';
import { lookUp } from '../../core/query/look-up.ts';
import { inBatches } from './compare.ts';
import type { SyncLink } from './link.ts';
import type { Peer } from './peer.ts';

const BATCH = 200;
/** Refusals that are about the event itself. After any other, the same event may be taken later. */
const FINAL = new Set(['invalid', 'blocked', 'pow', 'mute', 'unsupported']);

/** Offers the events that may leave as of now, and returns those that are still owed. */
async function offer(link: SyncLink, peer: Peer, events: readonly StoredEvent[]): Promise<StoredEvent[]> {
  const { policy, counts } = link;
  await link.options.keeper?.holder.queue(0);
  await link.confirm();
  // NIP-70: only its author may hand a protected event to a relay.
  const leaving = events.filter((event) => policy.sees(event, event.entry.audience) && !hasTag(event, '-'));
  const answers = await Promise.all(leaving.map(({ id, body }) => peer.publish(id, bodyJson(body).toString())));
  return leaving.filter(({ id }, i) => {
    const refusal = answers[i];
    counts[refusal ? 'refused' : 'sent']++;
    if (refusal) link.complain(`event ${id} was refused`, refusal.reason);
    return refusal && !FINAL.has(refusal.prefix);
  });
}

export async function pushIds(link: SyncLink, peer: Peer, lists: readonly Buffer[]): Promise<void> {
  for (const ids of inBatches(lists, BATCH)) {
    const events = await lookUp(
      link.access,
      { ids, limit: ids.size },
      { reader: link.policy, cancelled: false, holder: link.options.keeper?.holder },
    );
    await offer(link, peer, events.reverse());
  }
}

/**
 * Gives the function that pushes the community's log up to its present end. It goes in the order of the commits, so
 * that no event is passed over for its date. Only a walk that began at the cursor may `save` its progress there.
 */
export function logPusher(link: SyncLink, peer: Peer, after: number, save: boolean): () => Promise<void> {
  const { options, access, received, policy } = link;
  const isDue = (event: StoredEvent): boolean =>
    !received.has(event.id) && matches(options.filter, asFiltered(event, event.entry.audience, access.view));
  return async () => {
    await link.confirm();
    for (const head = access.confirmed; after < head; ) {
      peer.ended.throwIfAborted();
      const entries = await access.store.readLog(after, head, BATCH);
      const now = nowSeconds();
      const shown = entries.filter((entry) => entry.expiry > now && policy.precheck(entry));
      const owed: StoredEvent[] = [];
      for await (const page of access.store.open(shown)) owed.push(...(await offer(link, peer, page.filter(isDue))));
      after = entries.length < BATCH ? head : entries[BATCH - 1].seq;
      // The cursor stays before the first event that is still owed.
      if (save) await link.cursors.move(link.name, 'pushed', owed[0] ? owed[0].entry.seq - 1 : after);
      save &&= owed.length === 0;
    }
  };
}
