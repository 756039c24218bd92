// The features that clients reach beside the Nostr socket, and those that follow the log.

import { equal } from 'node:assert/strict';
import { createECDH, hash, randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { encrypt, getConversationKey } from 'nostr-tools/nip44';
import { joinHuddle } from '../../relay/test/support/huddle.ts';
import type { FeedPage } from '../../schema/apps.ts';
import { nowSeconds } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import { until } from '../faults/crowd.ts';
import { announce, gitIn } from '../load/git.ts';
import { blossomToken, newcomer, owner, pTags, publish, times, Venue } from '../load/venue.ts';
import type { Feature } from './feature.ts';
import { scratch } from './world.ts';

export const SERVICES: Feature[] = [
  {
    name: 'app-feed',
    about: 'an app reads n notes from its feed',
    n: 1000,
    async run({ world: { stage, name }, n, time }) {
      const [venue, as] = [await Venue.create(stage, `apps-${name}`, 'open'), newcomer()];
      await stage.relay.command('app', 'install', '--host', venue.host, as.pubkey, '--reads', '1');
      await publish(
        await venue.connect(),
        times(n, () => owner.sign()),
      );
      await venue.caughtUp();
      const read = async (after?: number): Promise<number> => {
        const { items, cursor, more } = await venue.call<FeedPage>('/feed', { as, body: { after } });
        return items.length + (more ? await read(cursor) : 0);
      };
      equal(await time(() => read(), 3), n);
    },
  },
  {
    name: 'workflows',
    about: 'n messages are each answered by a workflow',
    n: 20,
    async run({ world, n, time }) {
      const [client, h] = [await (await scratch(world)).connect(owner), ['h', 'workflows']];
      const steps = [{ id: 'reply', action: 'send_message', text: 'Got {{trigger.text}}' }];
      const content = JSON.stringify({ name: 'echo', trigger: { on: 'message_posted' }, steps });
      await publish(client, [
        owner.sign({ kind: Kind.createGroup, tags: [h] }),
        owner.sign({ kind: Kind.workflow, tags: [h, ['d', randomUUID()]], content }),
      ]);
      await client.subscribe('replies', { kinds: [Kind.message], '#h': [h[1]], limit: 0 });
      const messages = times(n, () => owner.sign({ kind: Kind.message, tags: [h] }));
      await time(async () => {
        await publish(client, messages);
        for (let left = 2 * n; left > 0; left--) await client.next('replies');
      });
      equal(await client.count({ kinds: [Kind.message], '#h': [h[1]] }), 2 * n);
    },
  },
  {
    name: 'push',
    about: 'one note wakes the devices of n members',
    n: 20,
    async run({ world: { stage, name }, n, time }) {
      const [venue, members] = [await Venue.create(stage, `push-${name}`, 'open'), times(n, newcomer)];
      const woken = new Set<string | undefined>();
      const service = createServer((request, response) => woken.add(request.url) && response.writeHead(201).end());
      await once(service.listen(0, '127.0.0.1').unref(), 'listening');
      const { push } = await venue.call<{ push: { key_id: string; pubkey: string } }>('/info', {});
      const keys = { p256dh: createECDH('prime256v1').generateKeys('base64url'), auth: 'A'.repeat(22) };
      const tags = Object.entries({ d: 'phone', exec: push.key_id, expiration: String(nowSeconds() + 3600) });
      await publish(await venue.connect(owner), [owner.sign({ kind: Kind.addMember, tags: pTags(members) })]);
      for (const member of members) {
        const lease = {
          ...{ v: 1, origin: `ws://${venue.host}`, generation: 1, active: true, transport: 'webpush', keys },
          endpoint: `http://127.0.0.1:${(service.address() as AddressInfo).port}/${member.pubkey}`,
          subscriptions: [{ filter: { kinds: [1], '#p': [member.pubkey] }, class: 'default' }],
        };
        const content = encrypt(JSON.stringify(lease), getConversationKey(member.secret, push.pubkey));
        await venue.call('/events', { as: member, body: member.sign({ kind: Kind.pushLease, tags, content }) });
      }
      const client = await venue.connect();
      await time(async () => {
        await publish(client, [owner.sign({ tags: pTags(members) })]);
        await until('every device to be woken', () => woken.size === n);
      });
      service.close().closeAllConnections();
    },
  },
  {
    name: 'media',
    about: 'a file of n KB is uploaded and fetched',
    n: 2000,
    async run({ world, n, time }) {
      const [venue, body] = [await scratch(world), randomBytes(500 * n).toString('hex')];
      const x = hash('sha256', body);
      const fetched = await time(async () => {
        await venue.call('/upload', { method: 'PUT', body, headers: blossomToken('upload', x) });
        return venue.text(`/${x}`, { headers: blossomToken('get', x) });
      });
      equal(hash('sha256', fetched), x);
    },
  },
  {
    name: 'git',
    about: 'a repository of n files of 10 KB is pushed and cloned',
    n: 100,
    async run({ world, n, time }) {
      const [venue, cwd] = [await scratch(world), join(world.stage.folder, `git-${world.name}`)];
      const { url, resolve, token } = await announce(venue, 'wide');
      const options = [...resolve, ...token, '-c', 'user.name=Test', '-c', 'user.email=test@example.com'];
      const git = (...args: string[]): Promise<string> => gitIn(cwd)([...options, ...args]);
      mkdirSync(cwd);
      for (let file = 0; file < n; file++) writeFileSync(join(cwd, `${file}`), randomBytes(10_000));
      await git('init', '-b', 'main');
      await git('add', '.');
      await git('commit', '-qm', 'Begin');
      await time(async () => {
        await git('push', url, 'main');
        await git('clone', '--bare', url, 'copy');
      });
      equal(await git('-C', 'copy', 'rev-parse', 'main'), await git('rev-parse', 'main'));
    },
  },
  {
    name: 'huddles',
    about: 'five people join each of n huddles, and hear one of them',
    n: 4,
    async run({ world, n, time }) {
      const [venue, people] = [await scratch(world), times(5, newcomer)];
      const rooms = times(n, (i) => `huddle-${i}`);
      const commands = rooms.flatMap((id) => [
        owner.sign({ kind: Kind.createGroup, tags: [['h', id], ['private']] }),
        owner.sign({ kind: Kind.putUser, tags: [['h', id], ...pTags(people)] }),
      ]);
      await publish(await venue.connect(owner), commands);
      const talk = async (id: string): Promise<void> => {
        const peers = await Promise.all(people.map((key) => joinHuddle(venue.port, venue.host, id, key)));
        peers[0].socket.send(Buffer.alloc(88));
        for (const { socket, heard } of peers.slice(1)) while (heard.length === 0) await once(socket, 'message');
        for (const { socket } of peers) socket.close();
      };
      await time(() => Promise.all(rooms.map(talk)));
    },
  },
];
