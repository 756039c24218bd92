import { expect, test } from 'vitest';
import { nowSeconds } from '../../../../schema/event.ts';
import { sha256 } from '../../media/blossom.ts';
import { refused } from '../../support/acceptance.ts';
import type { Deployment } from '../../support/deployment.ts';
import { idsOf } from '../../support/keys.ts';
import { valuesOf } from '../../workspace/team.ts';
import { type App, expiresIn, kindsOf, MODES, PNG, stage } from './app.ts';

const SPACE = [
  { kinds: [13_534] },
  { kinds: [39_001, 39_002] },
  { kinds: [39_000, 9008], limit: 1000 },
  { kinds: [9000, 9001] },
  { kinds: [8000, 8001] },
  ...[9041, 31_923, 11, 9].map((kind) => ({ kinds: [kind] })),
  { kinds: [1111], '#K': ['9041', '31923', '11'] },
  { kinds: [1984, 5, 7, 9735], limit: 0 },
];

/** Saving a room is the same three events, whether it is new or not. Only refusals that say "already" are passed over. */
async function saveRoom(app: App, id: string, ...tags: string[][]) {
  const done = async (kind: number) => {
    const { ok, message } = await app.send(kind, [['h', id]]);
    if (!ok) expect(message).toContain('already');
  };
  await done(9007);
  await app.post(9002, [['h', id], ...tags]);
  await done(9021);
}

export function flotilla(deployment: Deployment) {
  async function space(mode: (typeof MODES)[number]) {
    const place = await stage(deployment, mode);
    const origin = `http://${place.community.host}/`;
    async function rpc(app: App, method: string, ...params: unknown[]) {
      const body = JSON.stringify({ method, params });
      const tags = [
        ['u', origin],
        ['method', 'POST'],
        ['payload', sha256(Buffer.from(body))],
      ];
      const headers = { 'content-type': 'application/nostr+json+rpc', authorization: app.token(27_235, tags) };
      const { result, error } = (await place.http('POST', '/', headers, body)).json;
      expect(error).toBeUndefined();
      return result;
    }
    return { ...place, origin, rpc };
  }

  test.each(MODES)('adds a space that is %s, and syncs it', async (mode) => {
    const { owner, signedIn, info } = await space(mode);
    expect((await info()).supported_nips).toEqual(expect.arrayContaining([29, 77]));
    await saveRoom(owner, 'lobby', ['name', 'Lobby']);
    const hello = await owner.post(9, [['h', 'lobby'], ['-']], 'Hello');
    const [claim] = mode === 'open' ? [''] : valuesOf((await owner.read({ kinds: [28_935] }))[0], 'claim');

    const cat = await signedIn();
    await cat.post(28_934, [['claim', claim]]);
    const ids = [];
    for (const filter of SPACE) ids.push(...(await cat.missing({ limit: 100, ...filter })));
    const synced = await cat.read({ ids });
    expect(idsOf(synced)).toContain(hello.id);
    expect(kindsOf(synced)).toEqual(expect.arrayContaining([13_534, 39_000, 39_001, 39_002]));

    await cat.watch('space', ...SPACE.map((filter) => ({ ...filter, limit: 0 })));
    await cat.watch('wraps', { kinds: [1059], '#p': [cat.pubkey], since: nowSeconds() - 14 * 86_400 });
    await cat.post(0, [['-']], '{"name":"Cat"}');
    await cat.post(10_009, [['r', 'ws://space.test/']]);
    await cat.post(9021, [['h', 'lobby']]);
    expect(valuesOf(await cat.hears('space', 39_002), 'p')).toContain(cat.pubkey);
    const like = await owner.post(7, [['p', owner.pubkey], ['k', '9'], ['e', hello.id], ['h', 'lobby'], ['-']], '+');
    expect(await cat.hears('space', 7)).toEqual(like);
    // The space's own chat has no room.
    const outside = await cat.post(9, [['-']], 'Hi all');
    expect(await cat.hears('space', 9)).toEqual(outside);
  });

  test('edits a room by sending back the tags of its metadata that it does not know', async () => {
    const { ann } = await space('members');
    const metadata = async () => (await ann.read({ kinds: [39_000] }))[0].tags;
    const edit = async (...tags: string[][]) => {
      const known = ['name', 'closed', 'hidden', 'private', 'restricted'];
      await saveRoom(ann, 'den', ...tags, ...(await metadata()).filter(([name]) => !known.includes(name)));
      return (await metadata()).filter(([name]) => known.includes(name));
    };
    await saveRoom(ann, 'den', ['name', 'Den'], ['closed']);
    expect(await edit(['name', 'Cave'])).toEqual([['name', 'Cave']]);
    expect(await edit(['name', 'Cave'], ['closed'], ['private'])).toEqual([['name', 'Cave'], ['private'], ['closed']]);
  });

  test.each(MODES)('finds that a space that is %s takes files, and uploads one', async (mode) => {
    const { ann, http, origin } = await space(mode);
    const token = (...x: string[][]) =>
      ann.token(24_242, [['t', 'upload'], expiresIn(60), ['u', origin], ...x], 'Upload');
    const probe = { 'x-content-type': 'text/plain', 'x-content-length': 1, 'x-sha-256': sha256(Buffer.from('x')) };
    expect((await http('HEAD', '/upload', { ...probe, authorization: token() })).status).toBe(200);
    const headers = { 'content-type': 'image/png', authorization: token(['x', sha256(PNG)]) };
    expect((await http('PUT', '/upload', headers, PNG)).json).toMatchObject({ uploaded: expect.any(Number) });
  });

  test.each(MODES)('shows its controls to staff alone in a space that is %s, and moderates with them', async (mode) => {
    const { owner, ann, bob, rpc, info, manage } = await space(mode);
    expect(await rpc(ann, 'supportedmethods')).toEqual([]);
    expect(await rpc(owner, 'supportedmethods')).toContain('banpubkey');
    await rpc(owner, 'changerelayname', 'Harbour');
    await rpc(owner, 'changerelaydescription', '');
    expect((await info()).name).toBe('Harbour');

    const [fine, rude] = [await bob.post(9, [], 'Fine'), await bob.post(9, [], 'Rude')];
    const report = ({ id }) =>
      ann.post(1984, [
        ['p', bob.pubkey],
        ['e', id, 'spam'],
      ]);
    const [unfair] = [await report(fine), await report(rude)];
    // It dismisses a report by banning the report itself.
    await rpc(owner, 'banevent', unfair.id, 'Dismissed');
    await rpc(owner, 'banevent', rude.id, 'spam');
    expect(await ann.read({ kinds: [9] })).toEqual([fine]);
    expect(await manage('listeventsneedingmoderation')).toEqual([]);

    await rpc(owner, 'banpubkey', bob.pubkey);
    expect(await rpc(owner, 'listbannedpubkeys')).toMatchObject([{ pubkey: bob.pubkey }]);
    expect(await bob.send(9)).toEqual(refused('blocked'));
    await rpc(owner, 'allowpubkey', bob.pubkey);
    await bob.post(9, [], 'Sorry');
  });
}
