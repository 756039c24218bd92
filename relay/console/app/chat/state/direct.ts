import { computed, signal } from '@preact/signals';
import { tagValues } from '../../../../../schema/event.ts';
import { Kind } from '../../../../../schema/kinds.ts';
import { openDirect as findDirect } from '../../../../client/channels.ts';
import { command } from '../../channel/join.tsx';
import { channels } from '../../client/channels.ts';
import { refresh } from '../../client/community.ts';
import { client } from '../../client/http.ts';
import { go, href } from '../../client/router.ts';

/** The direct channels that the signed-in key has put away. */
export const putAway = signal<ReadonlySet<string>>(new Set());

export const directs = computed(() => channels.value.value?.filter(({ direct }) => direct) ?? []);

export function followPutAway(key: string): () => void {
  putAway.value = new Set();
  return client.subscribe([{ kinds: [Kind.hiddenDirects], '#p': [key] }], {
    event: (event) => (putAway.value = new Set(tagValues(event, 'h'))),
  });
}

/** Goes to the direct channel with these people, which the relay finds or makes. */
export async function openDirect(keys: readonly string[]): Promise<void> {
  const id = await findDirect(client, keys);
  await refresh();
  go(href(['channels', id]));
}

export const closeDirect = (id: string): Promise<void> => command(Kind.hideDirect, id);
