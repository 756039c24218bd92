import { type NostrEvent, serializeEvent } from '../../../schema/event.ts';
import type { Deployment } from './deployment.ts';

/** Straight into the store, since signing thousands would take longer than a test. */
export async function storeUnsigned(
  { store }: Deployment,
  { id }: { id: number },
  audience: number,
  events: NostrEvent[],
) {
  const community = store.of((await store.directory.get(id)) as never);
  for (let at = 0; at < events.length; at += 1000) {
    const drafts = events.slice(at, at + 1000).map((event) => {
      return { event, json: serializeEvent(event), audience, implied: [], deletion: undefined, unkept: false };
    });
    await community.commit(null, drafts);
  }
}
