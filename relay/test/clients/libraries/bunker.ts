import { randomUUID } from 'node:crypto';
import { decrypt, encrypt, getConversationKey } from 'nostr-tools/nip44';
import type { Client } from '../../support/client.ts';
import { type Key, newKey } from '../../support/keys.ts';
import type { Bunker } from './adapter.ts';

/** A NIP-46 signer for `user`. As real ones do, it talks with a key of its own, which belongs to no member. */
export async function startBunker(client: Client, url: string, user: Key): Promise<Bunker> {
  const [key, secret] = [newKey(), randomUUID()];
  const methods = {
    connect: (_: string, given: string) => (given === secret ? 'ack' : undefined),
    get_public_key: () => user.pubkey,
    switch_relays: () => 'null',
    sign_event: (event: string) => JSON.stringify(user.sign(JSON.parse(event))),
  };
  client.socket.on('message', (data) => {
    const [verb, , request] = JSON.parse(data.toString());
    if (verb !== 'EVENT') return;
    const shared = getConversationKey(key.secret, request.pubkey);
    const { id, method, params } = JSON.parse(decrypt(request.content, shared));
    const content = encrypt(JSON.stringify({ id, result: methods[method](...params) }), shared);
    client.send('EVENT', key.sign({ kind: 24_133, tags: [['p', request.pubkey]], content }));
  });
  const { closed } = await client.subscribe('requests', { kinds: [24_133], '#p': [key.pubkey] });
  if (closed) throw new Error(closed);
  return { pubkey: key.pubkey, secret, uri: `bunker://${key.pubkey}?${new URLSearchParams({ relay: url, secret })}` };
}
