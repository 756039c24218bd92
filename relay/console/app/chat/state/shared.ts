import { signal } from '@preact/signals';
import { useEffect } from 'preact/hooks';
import { type NostrEvent, tagValue } from '../../../../../schema/event.ts';
import type { Channel } from '../../client/channels.ts';
import { revision } from '../../client/community.ts';
import { manage, type Result } from '../../client/http.ts';
import { me } from '../../client/session.ts';

type Shared = Result<'getsharedchannel'>;
export type PeerAuthor = Shared['authors'][number];

/** The relay learns an author's name just after their first message, so it is asked twice. */
const ASK_AFTER_MS = [100, 2000];

/** By id, the shared channels among those that have been opened. */
const shared = signal<ReadonlyMap<string, { peers: Shared['peers']; authors: Map<string, PeerAuthor> }>>(new Map());
const asked = new Set<string>();
const due = new Set<string>();

/** A channel that cannot be asked about is shown as any other. */
async function load(id: string): Promise<void> {
  const found = await manage('getsharedchannel', id).catch(() => undefined);
  if (!found?.peers.length) return;
  const authors = new Map(found.authors.map((author) => [author.pubkey, author]));
  shared.value = new Map(shared.value).set(id, { peers: found.peers, authors });
}

/** The hosts of the communities that a channel is shared with now. */
export function usePeers({ id, direct }: Channel): string[] {
  useEffect(() => void (me.value && !direct && load(id)), [id, me.value, revision.value]);
  return shared.value.get(id)?.peers.flatMap(({ host, ended }) => (ended ? [] : host)) ?? [];
}

/** Where an event's author is from, if that is another community. */
export function peerAuthorOf(event: NostrEvent): PeerAuthor | undefined {
  const id = tagValue(event, 'h') ?? '';
  const channel = shared.value.get(id);
  if (!channel) return undefined;
  const author = channel.authors.get(event.pubkey);
  const name = `${event.pubkey} ${id}`;
  if (!author?.name && !asked.has(name) && !due.has(id)) {
    due.add(id);
    setTimeout(() => due.delete(id), ASK_AFTER_MS[0]);
    for (const ms of ASK_AFTER_MS) setTimeout(load, ms, id);
  }
  asked.add(name);
  return author;
}
