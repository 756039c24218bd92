import { expect, test } from 'vitest';
import { sha256 } from '../../media/blossom.ts';
import { refused } from '../../support/acceptance.ts';
import type { Deployment } from '../../support/deployment.ts';
import { idsOf } from '../../support/keys.ts';
import { valuesOf } from '../../workspace/team.ts';
import { type App, expiresIn, kindsOf, PNG, stage } from './app.ts';

const CHANNEL = '7c1f6d0e-5b0a-4c58-9d5e-0a3f6f1f2b11';
const h = ['h', CHANNEL];
const ROWS = [9, 40_002, 40_008, 40_099, 43_001, 43_002, 43_003, 43_004, 43_005, 43_006, 48_100];
const LIVE = [
  5, 7, 9005, 9, 40_002, 45_001, 45_003, 40_001, 40_003, 40_008, 40_099, 48_100, 48_101, 48_102, 48_103, 39_005,
];

export function buzz(deployment: Deployment) {
  /** Its desktop app writes and pages over HTTP, and listens on the socket. */
  async function workspace() {
    const place = await stage(deployment, 'members');
    async function call(app: App, path: string, body: unknown) {
      const { status, json } = await place.community.call(path, { as: app.key, body });
      expect(status, json?.error).toBe(200);
      return json;
    }
    async function submit(app: App, kind: number, tags: string[][], content = '') {
      const event = app.sign(kind, tags, content);
      expect(await call(app, '/events', event)).toMatchObject({ accepted: true });
      return event;
    }
    await submit(place.ann, 9007, [h, ['name', 'general'], ['visibility', 'open'], ['channel_type', 'stream']]);
    return { ...place, call, submit };
  }

  test('claims an invite, joins a channel, and posts, edits and uploads', async () => {
    const { owner, ann, anonymous, url, http, community, call, submit } = await workspace();
    expect((await http('GET', '/api/join-policy')).status).toBe(404);
    const { code } = await call(owner, '/api/invites', { ttl_secs: 3600, max_uses: 1 });
    const cat = await anonymous();
    expect(await call(cat, '/api/invites/claim', { code })).toMatchObject({ status: 'joined' });
    await cat.client.auth(cat.key, url);
    await submit(cat, 9021, [h]);
    const [joined] = await call(cat, '/query', [{ kinds: [39_002], '#p': [cat.pubkey] }]);
    expect(valuesOf(joined, 'd')).toEqual([CHANNEL]);
    await ann.watch('channel', { kinds: LIVE, '#h': [CHANNEL], limit: 50 });

    const tags = [['t', 'upload'], ['x', sha256(PNG)], expiresIn(300), ['server', `${community.host}:3000`]];
    const headers = { authorization: cat.token(24_242, tags, 'Upload'), 'content-type': 'image/png' };
    const { json: blob } = await http('PUT', '/media/upload', headers, PNG);
    const message = await submit(
      cat,
      9,
      [h, ['p', ann.pubkey], ['imeta', `url ${blob.url}`, `x ${blob.sha256}`]],
      'A pixel',
    );
    expect(await ann.hears('channel', 9)).toEqual(message);
    await submit(cat, 40_003, [h, ['e', message.id]], 'One pixel');
    const like = await submit(ann, 7, [['e', message.id]], '+');
    expect(await ann.hears('channel', 7)).toEqual(like);

    const window = { top_level: true, include_summaries: true, include_aux: true };
    expect(kindsOf(await call(ann, '/query', [{ '#h': [CHANNEL], kinds: ROWS, limit: 50, ...window }]))).toEqual([
      7, 9, 39_006, 40_003,
    ]);
    const typed = { kinds: [9, 40_002], search: 'pix', search_mode: 'prefix', limit: 20 };
    expect(idsOf(await call(ann, '/query', [typed]))).toEqual([message.id]);
  });

  test('reads a thread forwards, a page at a time', async () => {
    const { ann, bob, call, submit } = await workspace();
    const root = await submit(ann, 9, [h], 'Plans?');
    const first = await submit(bob, 9, [h, ['e', root.id, '', 'reply']], 'Ship it');
    const nested = (content: string) =>
      ann.key.sign({
        kind: 9,
        content,
        tags: [h, ['e', root.id, '', 'root'], ['e', first.id, '', 'reply']],
        created_at: first.created_at + 1,
      });
    const tied = ['When?', 'How?'].map(nested).sort((a, b) => (a.id < b.id ? -1 : 1));
    for (const reply of tied) await call(ann, '/events', reply);
    const like = await submit(ann, 7, [['e', first.id]], '+');

    const thread = { '#e': [root.id], kinds: ROWS, depth_limit: 64, limit: 2 };
    const read = (more: object) => call(bob, '/query', [{ ...thread, ...more }]);
    expect(await read({ '#h': [CHANNEL], include_aux: true })).toEqual([first, tied[0], like]);
    expect(await read({ thread_cursor: tied[0].created_at, thread_cursor_id: tied[0].id })).toEqual([tied[1]]);
    expect(await read({ depth_limit: 1 })).toEqual([first]);

    await submit(ann, 9002, [h, ['visibility', 'private']]);
    expect(await read({})).toEqual([]);
  });

  test('reports, dismisses, times out and bans', async () => {
    const { owner, ann, bob, submit, community } = await workspace();
    const view = (app: App, path: string) => community.call(`/moderation/${path}`, { as: app.key });
    const queue = async () => (await view(owner, 'reports?limit=100&status=open')).json;
    const p = ['p', bob.pubkey];
    const message = await submit(bob, 9, [h], 'Rude');
    const report = await ann.post(1984, [p, ['e', message.id, 'profanity']]);
    const row = { report_event_id: report.id, reporter_pubkey: ann.pubkey, target_kind: 'event', target: message.id };
    const created_at = new Date(report.created_at * 1000).toISOString();
    expect(await queue()).toMatchObject([{ ...row, channel_id: CHANNEL, report_type: 'profanity', created_at }]);
    for (const path of ['reports', 'restricted']) expect((await view(ann, path)).status).toBe(403);
    await submit(ann, 9002, [h, ['visibility', 'private']]);
    expect(await queue()).toMatchObject([{ ...row, channel_id: null }]);
    await submit(ann, 9002, [h, ['visibility', 'open']]);
    await owner.post(9044, [
      ['report', report.id],
      ['status', 'dismissed'],
      ['action', 'dismiss'],
    ]);
    expect(await queue()).toEqual([]);

    await owner.post(9042, [p, expiresIn(600), ['reason', 'Cool off']]);
    expect(await bob.send(9, [h])).toEqual(refused('restricted', 'timed out'));
    expect((await view(owner, 'restricted')).json).toMatchObject([
      { pubkey: bob.pubkey, banned: false, muted_until: expect.any(String), mute_reason: 'Cool off' },
    ]);
    await owner.post(9043, [p]);
    await owner.post(9040, [p]);
    expect(await bob.send(9, [h])).toEqual(refused('blocked', 'banned'));
    expect((await view(owner, 'restricted')).json).toMatchObject([{ banned: true, actor_pubkey: owner.pubkey }]);
    await owner.post(9041, [p]);
    await submit(bob, 5, [h, ['e', message.id]]);
  });
}
