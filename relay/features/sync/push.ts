import { nowSeconds } from '../../../schema/event.ts';
import { matches } from '../../../schema/filter.ts';
import { bodyJson } from '../../../schema/messages.ts';
import type { StoredEvent } from '../../../subsystems/store/index.ts';
import { asFiltered } from '../../core/access/accepted-event.ts';
import { lookUp } from '../../core/query/look-up.ts';
import { inBatches } from './compare.ts';
import type { SyncLink } from './link.ts';
import type { Peer } from './peer.ts';
import { isProtected } from './policy.ts';

const BATCH = 200;
/** Refusals that are about the event itself. After any other, the same event may be taken later. */
const FINAL = new Set(['invalid', 'blocked', 'pow', 'mute', 'unsupported']);

/** Offers the events that may leave as of now, and returns those that are still owed. */
async function offer(link: SyncLink, peer: Peer, events: readonly StoredEvent[]): Promise<StoredEvent[]> {
  const { policy, counts } = link;
  await link.confirm();
  const leaving = events.filter((event) => policy.sees(event, event.entry.audience) && !isProtected(event));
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
    const events = await lookUp(link.access, { ids, limit: ids.size }, { reader: link.policy, cancelled: false });
    await offer(link, peer, events.reverse());
  }
}

/** Pushes the community's log in the order of its commits, so that no event is passed over for its date. */
export class LogPusher {
  readonly #link: SyncLink;
  readonly #peer: Peer;
  #after: number;
  /** The cursor stays before the first event that is still owed. */
  #saving: boolean;

  /** Only a walk that began at the cursor may `save` its progress there. */
  constructor(link: SyncLink, peer: Peer, after: number, save: boolean) {
    this.#link = link;
    this.#peer = peer;
    this.#after = after;
    this.#saving = save;
  }

  /** Pushes up to the log's present end. */
  async catchUp(): Promise<void> {
    const link = this.#link;
    const { store } = link.access;
    await link.confirm();
    for (const head = link.access.confirmed; this.#after < head; ) {
      this.#peer.ended.throwIfAborted();
      const entries = await store.readLog(this.#after, head, BATCH);
      const now = nowSeconds();
      const shown = entries.filter((entry) => entry.expiry > now && link.policy.precheck(entry));
      const owed: StoredEvent[] = [];
      for await (const page of store.open(shown))
        owed.push(...(await offer(link, this.#peer, page.filter(this.#isDue))));
      this.#after = entries.length < BATCH ? head : entries[BATCH - 1].seq;
      if (this.#saving) await link.cursors.move(link.name, 'pushed', owed[0] ? owed[0].entry.seq - 1 : this.#after);
      this.#saving &&= owed.length === 0;
    }
  }

  readonly #isDue = (event: StoredEvent): boolean => {
    const { options, access, received } = this.#link;
    return !received.has(event.id) && matches(options.filter, asFiltered(event, event.entry.audience, access.view));
  };
}
