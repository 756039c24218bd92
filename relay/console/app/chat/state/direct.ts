import { computed, signal } from '@preact/signals';
import { tagValues } from '../../../../../schema/event.ts';
import { Kind } from '../../../../../schema/kinds.ts';
import { openDirect as findDirect } from '../../../../client/channels.ts';
import { randomHex } from '../../../../client/http.ts';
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

/** A command is carried out once, so the same one twice in a second needs a nonce. */
const command = async (kind: number, tags: string[][]): Promise<string> =>
  client.send(await client.sign({ kind, tags: [...tags, ['nonce', randomHex(4)]] }));

/** Goes to the direct channel with these people, which the relay finds or makes. */
export async function openDirect(keys: readonly string[]): Promise<void> {
  const id = await findDirect(client, keys);
  await refresh();
  go(href(['channels', id]));
}

export const closeDirect = (id: string): Promise<string> => command(Kind.hideDirect, [['h', id]]);
