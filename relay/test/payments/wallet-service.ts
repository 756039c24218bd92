import { hash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { matchFilters } from 'nostr-tools/filter';
import * as nip04 from 'nostr-tools/nip04';
import * as nip44 from 'nostr-tools/nip44';
import { verifyEvent } from 'nostr-tools/pure';
import { WebSocketServer } from 'ws';
import { nowSeconds, tagValue } from '../../../schema/event.ts';
import { newKey } from '../support/keys.ts';

/** A NIP-47 wallet service behind a relay of its own, on loopback. A `legacy` one has NIP-04, and no `state`. */
export async function startWallet({ legacy = false } = {}) {
  const [service, client] = [newKey(), newKey()];
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  const secret = Buffer.from(client.secret).toString('hex');
  const key = nip44.getConversationKey(service.secret, client.pubkey);
  const info = service.sign({
    kind: 13_194,
    tags: legacy ? [] : [['encryption', 'nip44_v2']],
    content: 'make_invoice lookup_invoice',
  });
  const invoices = [];
  const find = (bolt11: string) => invoices.find(({ invoice }) => invoice === bolt11);
  const wallet = {
    secret,
    port,
    pubkey: service.pubkey,
    uri: `nostr+walletconnect://${service.pubkey}?relay=${encodeURIComponent(`ws://127.0.0.1:${port}`)}&secret=${secret}`,
    invoices,
    connections: 0,
    lookUps: 0,
    /** The methods that it answers with an error. */
    refusing: [] as string[],
    /** Its relay answers each look-up itself, with "settled" under a signature that does not hold. */
    forging: false,
    /** An answer to a look-up waits for this. */
    held: undefined as Promise<unknown> | undefined,
    pay: (bolt11: string) => Object.assign(find(bolt11), { state: 'settled', settled_at: nowSeconds() }),
    expire: (bolt11: string) => Object.assign(find(bolt11), { state: 'expired', expires_at: nowSeconds() - 100 }),
    close() {
      for (const socket of server.clients) socket.terminate();
      server.close();
    },
  };

  function carryOut({ method, params }) {
    if (wallet.refusing.includes(method)) return { error: { code: 'RESTRICTED', message: 'not allowed' } };
    if (method === 'make_invoice') {
      const preimage = randomBytes(32);
      invoices.push({
        type: 'incoming',
        state: 'pending',
        invoice: `lnbcrt${params.amount * 10}p1${randomBytes(150).toString('hex')}`,
        description: params.description,
        preimage: preimage.toString('hex'),
        payment_hash: hash('sha256', preimage),
        amount: params.amount,
        created_at: nowSeconds(),
        expires_at: nowSeconds() + params.expiry,
        settled_at: null,
      });
    }
    const found = invoices.findLast((each) => method === 'make_invoice' || each.payment_hash === params.payment_hash);
    if (!found) return { error: { code: 'NOT_FOUND', message: 'no such invoice' } };
    return { error: null, result: { ...found, state: legacy ? undefined : wallet.forging ? 'settled' : found.state } };
  }

  server.on('connection', (socket) => {
    wallet.connections++;
    const subscriptions = new Map();
    const send = (...message: unknown[]) => socket.send(JSON.stringify(message));
    socket.on('error', () => {});
    socket.on('message', async (data) => {
      const [verb, subject, ...filters] = JSON.parse(data.toString());
      if (verb === 'REQ') {
        subscriptions.set(subject, filters);
        if (matchFilters(filters, info)) send('EVENT', subject, info);
        return send('EOSE', subject);
      }
      const addressed = subject.kind === 23_194 && tagValue(subject, 'p') === service.pubkey;
      const encrypted = tagValue(subject, 'encryption') === (legacy ? undefined : 'nip44_v2');
      const valid = addressed && encrypted && subject.pubkey === client.pubkey && verifyEvent(subject);
      send('OK', subject.id, valid, valid ? '' : 'invalid: no request of this connection');
      if (!valid) return;
      const { content } = subject;
      const request = JSON.parse(
        legacy ? nip04.decrypt(service.secret, client.pubkey, content) : nip44.decrypt(content, key),
      );
      if (request.method === 'lookup_invoice') {
        wallet.lookUps++;
        await wallet.held;
      }
      const text = JSON.stringify({ result_type: request.method, ...carryOut(request) });
      const response = service.sign({
        kind: 23_195,
        tags: [
          ['p', client.pubkey],
          ['e', subject.id],
        ],
        content: legacy ? nip04.encrypt(service.secret, client.pubkey, text) : nip44.encrypt(text, key),
      });
      if (wallet.forging) response.sig = info.sig;
      for (const [id, own] of subscriptions) if (matchFilters(own, response)) send('EVENT', id, response);
    });
  });
  return wallet;
}
