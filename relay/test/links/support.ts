import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, connect, createServer as createTcpServer, type Socket } from 'node:net';
import { json } from 'node:stream/consumers';
import { matchFilter } from 'nostr-tools/filter';
import { expect, onTestFinished, vi } from 'vitest';
import { WebSocketServer } from 'ws';
import type { Mode } from '../../../schema/community.ts';
import type { NostrEvent } from '../../../schema/event.ts';
import { proveKey } from '../../features/links/greeting.ts';
import { shareKeyOf } from '../../features/links/share.ts';
import type { Deployment, TestCommunity } from '../support/deployment.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { type Person, SEALED, team } from '../workspace/team.ts';

/** Owners' links may reach the loopback addresses that `addressOf` gives out, and no others. */
export const ALLOW = { MERIDIAN_OUTGOING_ALLOW: '127.0.7.0/24' };

/** Like `eventually`, but it asks less often: a link takes a while, and each question is a signed call. */
export const soon = <T>(check: () => T | Promise<T>) => vi.waitFor(check, { timeout: 25_000, interval: 150 });

let addresses = 0;
const nextAddress = () => `127.0.7.${(addresses++ % 250) + 1}`;

/** Gives a community a loopback address as a host, with a proxy there that a test can break. */
async function addressOf({ store }: Pick<Deployment, 'store'>, { id }: { id: number }, port: () => number | undefined) {
  const host = nextAddress();
  await store.directory.change(id, ({ hosts }) => ({ hosts: [...hosts, host] }));
  let open = true;
  const sockets = new Set<Socket>();
  const proxy = createTcpServer({ noDelay: true }, (client) => {
    const target = open ? port() : undefined;
    if (target === undefined) return void client.destroy();
    const upstream = connect({ host: '127.0.0.1', port: target, noDelay: true });
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(from.unref());
      from
        .on('error', () => {})
        .on('close', () => sockets.delete(from) && to.destroy())
        .pipe(to);
    }
  });
  await once(proxy.listen(0, host).unref(), 'listening');
  const address = `${host}:${(proxy.address() as AddressInfo).port}`;
  return {
    url: `ws://${address}/`,
    address,
    cut() {
      open = false;
      for (const socket of sockets) socket.destroy();
    },
    heal() {
      open = true;
    },
  };
}

export type Site = Awaited<ReturnType<typeof site>>;

/** A community with its people, at an address of its own. */
export async function site(deployment: Deployment, mode: Mode = 'members') {
  const people = await team(deployment, mode);
  return { ...people, ...(await addressOf(deployment, people.community, () => deployment.relay.port)) };
}

export const shareAt = async ({ owner }: Pick<Site, 'owner'>, id: string) =>
  (await owner.call('listshares')).find((share) => share.id === id);

export const reaches = (at: Pick<Site, 'owner'>, id: string, state: string) =>
  soon(async () => expect(await shareAt(at, id)).toMatchObject({ state }));

/** Shares a channel, lets the other side's Ann and Bob into it, and waits until both sides are live. */
export async function share(from: Site, to: Site, channel: string, { merge = false, onward = false } = {}) {
  const { id, offer } = await from.owner.call('offershare', channel, to.url, { url: from.url, onward });
  await to.owner.call('acceptshare', offer, { merge });
  if (!merge) await to.owner.postIn(channel, 9000, ['p', to.ann.pubkey], ['p', to.bob.pubkey]);
  await Promise.all([reaches(from, id, 'live'), reaches(to, id, 'live')]);
  return { id, offer };
}

export const makeChannel = ({ owner, ann, bob }: Site, id: string) => owner.create(id, SEALED, ann, bob);

/** Waits until these are all the messages that someone reads in a channel. */
export const shows = (reader: Person, channel: string, ...events: NostrEvent[]) =>
  soon(async () => expect(idsOf(await reader.messages(channel)).sort()).toEqual(idsOf(events).sort()));

/** The key with which a community reads its peer. */
export async function peerKeyOf({ store, env }: Deployment, { id }: TestCommunity, shareId: string) {
  return newKey(shareKeyOf(Buffer.from(env.MERIDIAN_SECRET, 'hex'), await store.directory.get(id), shareId));
}

/**
 * Stands for the other side of a link or a share, until the test ends. It agrees to anything, serves what is in `stored`,
 * and sends what the test tells it to. What it is pushed, it keeps in `taken` and answers with `verdict`. It gives
 * `hooks.request` each request before it ends the answer.
 */
export async function mockPeer(forHost: string, key = newKey(), verdict = [true, '']) {
  const host = nextAddress();
  const server = createServer(async (request, response) => {
    const { params } = (await json(request)) as { params: string[] };
    const { proof } = proveKey(key.secret, params[0], 'accepted');
    const result = { state: 'agreed', side: 'accepted', peer: forHost, key: key.pubkey, proof, onward: true };
    response.setHeader('content-type', 'application/json').end(JSON.stringify({ result }));
  });
  const sockets = new WebSocketServer({ server });
  const [stored, taken]: NostrEvent[][] = [[], []];
  let live: ((event: unknown) => void) | undefined;
  const hooks: { request?(filter, send: (event: unknown) => void): unknown } = {};
  sockets.on('connection', (socket) =>
    socket.on('message', async (data) => {
      const [verb, subject, filter] = JSON.parse(`${data}`);
      const send = (...frame: unknown[]) => socket.send(JSON.stringify(frame));
      if (verb === 'NEG-OPEN') send('NEG-ERR', subject, 'blocked: no');
      if (verb === 'EVENT') taken.push(subject);
      if (verb === 'EVENT') send('OK', subject.id, ...verdict);
      if (verb !== 'REQ') return;
      for (const event of stored) if (matchFilter(filter, event)) send('EVENT', subject, event);
      await hooks.request?.(filter, (event) => send('EVENT', subject, event));
      send('EOSE', subject, ['finish']);
      if (filter.limit === 1 && filter['#h']) live = (event) => send('EVENT', subject, event);
    }),
  );
  await once(server.listen(0, host), 'listening');
  onTestFinished(() => {
    for (const socket of sockets.clients) socket.terminate();
    server.close();
  });
  return {
    key,
    host,
    stored,
    taken,
    hooks,
    sockets,
    url: `ws://${host}:${(server.address() as AddressInfo).port}/`,
    send(...events: unknown[]) {
      for (const event of events) live(event);
    },
  };
}
