import { expect, test } from 'vitest';
import { sha256 } from '../../media/blossom.ts';
import { refused } from '../../support/acceptance.ts';
import type { Deployment } from '../../support/deployment.ts';
import { valuesOf } from '../../workspace/team.ts';
import { type App, expectPlainDownload, expiresIn, kindsOf, MODES, PNG, stage } from './app.ts';

const CHAT = [5, 9, 11, 1111, 9000, 9001, 9002, 9003, 9005, 9009, 9021, 9022];

async function create(app: App, id: string, ...flags: string[]) {
  await app.post(9007, [['h', id]]);
  expect(await app.read({ kinds: [39_000], '#d': [id] })).toHaveLength(1);
  await app.post(9002, [['h', id], ['name', id], ...flags.map((flag) => [flag])]);
}

/** It keeps one subscription of each sort for all its groups on a relay. */
async function follow(app: App, ids: string[], since: number) {
  const me = { '#p': [app.pubkey] };
  await app.watch('added', { kinds: [9000, 39_002], ...me, since }, { kinds: [39_002], ...me });
  await app.watch('chat', { kinds: CHAT, '#h': ids, since });
  await app.watch('reactions', { kinds: [7, 9321], '#h': ids, since });
  await app.watch('deleted', { kinds: [9008], '#h': ids, since });
  return app.watch('state', { kinds: [39_000, 39_001, 39_002, 39_004], '#d': ids });
}

export function nostrord(deployment: Deployment) {
  test.each(MODES)('joins a group in a community that is %s, and chats and starts a thread', async (mode) => {
    const { ann, bob, url, since } = await stage(deployment, mode);
    await create(ann, 'garden');
    expect(await bob.read({ ids: ['0'.repeat(64)], limit: 1 })).toEqual([]);
    expect((await bob.read({ kinds: [39_000] })).flatMap((event) => valuesOf(event, 'name'))).toEqual(['garden']);
    await bob.post(9021, [['h', 'garden']], '/join');
    expect((await bob.send(9021, [['h', 'garden']], '/join')).message).toMatch(/already.*member/);
    expect(await bob.read({ kinds: [9000], '#h': ['garden'], '#p': [bob.pubkey], limit: 1 })).toHaveLength(1);
    expect(kindsOf(await follow(bob, ['garden'], since))).toEqual([39_000, 39_001, 39_002]);

    const h = ['h', 'garden', url];
    const message = await ann.post(9, [['h', 'garden']], 'Roses');
    expect(await bob.hears('chat', 9)).toEqual(message);
    await bob.post(
      9,
      [
        ['h', 'garden'],
        ['q', message.id],
        ['p', ann.pubkey],
      ],
      'Red ones',
    );
    const like = await ann.post(7, [h, ['e', message.id, '', '', ann.pubkey], ['p', ann.pubkey]], '+');
    expect(await bob.hears('reactions', 7)).toEqual(like);

    const root = await ann.post(11, [h, ['title', 'Soil'], ['subject', 'Soil']], 'Clay?');
    // A direct reply names only the root.
    const inThread = [h, ['E', root.id, url, ann.pubkey], ['K', '11'], ['P', ann.pubkey]];
    const reply = await bob.post(1111, inThread, 'Loam');
    const nested = await ann.post(
      1111,
      [...inThread, ['e', reply.id, url, bob.pubkey], ['k', '1111'], ['p', bob.pubkey]],
      'Thanks',
    );
    const replies = { kinds: [1111], '#h': ['garden'], '#K': ['11'], '#E': [root.id], limit: 500 };
    expect(await bob.read(replies)).toEqual([nested, reply]);
  });

  test.each(MODES)(
    'goes on with its other groups in a community that is %s, when one is private or is deleted',
    async (mode) => {
      const { ann, bob, since } = await stage(deployment, mode);
      const ids = ['kept', 'doomed', 'secret'];
      for (const id of ids) await create(ann, id, ...(id === 'secret' ? ['private', 'hidden'] : []));
      await follow(bob, ids, since);
      await ann.post(9008, [['h', 'doomed']]);
      expect(valuesOf(await bob.hears('deleted', 9008), 'h')).toEqual(['doomed']);
      await ann.post(9, [['h', 'secret']]);
      const message = await ann.post(9, [['h', 'kept']]);
      expect(await bob.hears('chat', 9)).toEqual(message);
      expect(new Set((await follow(bob, ids, since)).flatMap((event) => valuesOf(event, 'd')))).toEqual(
        new Set(['kept']),
      );
    },
  );

  test.each(MODES)(
    'turns down a request, withdraws an invite and removes a member, in a community that is %s',
    async (mode) => {
      const { ann, bob, manage } = await stage(deployment, mode);
      const h = ['h', 'club'];
      await create(ann, 'club', 'closed', 'restricted');
      expect(await bob.send(9021, [h], '/join')).toEqual(refused('restricted', 'pending'));
      const [request] = await ann.read({ kinds: [9021, 9022], '#h': ['club'], limit: 500 });
      await ann.post(9005, [h, ['e', request.id]]);
      expect(await manage('listjoinrequests', 'club')).toEqual([]);

      const withdrawn = await ann.post(9009, [h, ['code', 'AAAA2222']]);
      await ann.post(9005, [h, ['e', withdrawn.id]]);
      expect(await bob.send(9021, [h, ['code', 'AAAA2222']], '/join')).toEqual(refused('restricted'));
      await ann.post(9009, [h, ['code', 'BBBB3333']]);
      await bob.post(9021, [h, ['code', 'BBBB3333']], '/join');

      const rude = await bob.post(9, [h], 'Rude');
      await ann.post(9005, [h, ['e', rude.id]]);
      await ann.post(9001, [h, ['p', bob.pubkey]]);
      expect(await ann.read({ ids: [rude.id], '#h': ['club'] })).toEqual([]);
      expect(await bob.send(9, [h])).toEqual(refused('restricted'));
    },
  );

  test.each(MODES)('checks an upload to a community that is %s and makes it, with one token', async (mode) => {
    const place = await stage(deployment, mode);
    const { ann, http } = place;
    const authorization = ann.token(24_242, [['t', 'upload'], ['x', sha256(PNG)], expiresIn(600)], 'Upload');
    const headers = { authorization, 'x-sha-256': sha256(PNG) };
    const check = { ...headers, 'x-content-type': 'image/png', 'x-content-length': PNG.length };
    expect((await http('HEAD', '/upload', check)).status).toBe(200);
    const { json } = await http('PUT', '/upload', { ...headers, 'content-type': 'image/png' }, PNG);
    await expectPlainDownload(place, mode, json.url);
  });
}
