import { expect, test } from 'vitest';
import { nowSeconds } from '../../../../schema/event.ts';
import { sha256 } from '../../media/blossom.ts';
import type { Deployment } from '../../support/deployment.ts';
import { newKey } from '../../support/keys.ts';
import { valuesOf } from '../../workspace/team.ts';
import { expectPlainDownload, expiresIn, kindsOf, MODES, PNG, stage } from './app.ts';

const GROUP_KINDS = [7, 9, 10, 11, 12, 9000, 9001, 9002, 9003, 9004, 9005, 9006, 9008, 9021, 9022, 9735];

export function oxchat(deployment: Deployment) {
  test.each(MODES)('runs a group in a community that is %s', async (mode) => {
    const { ann, bob } = await stage(deployment, mode);
    const id = sha256(PNG);
    const h = ['h', id];
    const describe = (...flags: string[][]) =>
      ann.post(9002, [['name', 'Chess'], ['about', ''], ['picture', ''], ...flags, h]);
    /** It takes a group for private and closed unless these tags say otherwise. */
    const shownAs = async () => {
      const state = await ann.read({ kinds: [39_000, 39_001, 39_002, 39_003], '#d': [id] });
      return state
        .flatMap(({ tags }) => tags.map(([name]) => name))
        .filter((name) => ['public', 'open'].includes(name));
    };
    await ann.post(9007, [h]);
    await describe(['private'], ['closed']);
    expect(await shownAs()).toEqual([]);
    await describe(['public'], ['open']);
    expect(await shownAs()).toEqual(['public', 'open']);

    await bob.post(9021, [h], 'May I?');
    // It compares the whole text.
    expect((await bob.send(9021, [h])).message).toBe('duplicate: already a member');
    expect(kindsOf(await bob.read({ kinds: [9000, 9001], '#p': [bob.pubkey], '#h': [id], limit: 1 }))).toEqual([9000]);
    await bob.watch('groups', { kinds: GROUP_KINDS, '#h': [id], since: 1 });
    const message = await ann.post(9, [h], 'e4');
    expect(await bob.hears('groups', 9)).toEqual(message);
    const answer = await bob.post(9, [h, ['q', message.id, '', ''], ['p', ann.pubkey]], 'e5');
    const note = await ann.post(11, [h], 'Openings');
    await bob.post(12, [['e', note.id, '', 'root'], ['p', ann.pubkey, ''], h], 'Sicilian');

    await ann.post(9005, [['e', answer.id], h]);
    expect(valuesOf(await bob.hears('groups', 9005), 'e')).toEqual([answer.id]);
    await bob.post(9022, [h]);
    expect(valuesOf(await bob.hears('groups', 9001), 'p')).toEqual([bob.pubkey]);
  });

  test.each(MODES)('gets both sorts of direct message in a community that is %s', async (mode) => {
    const { ann, bob, anonymous, url } = await stage(deployment, mode);
    const old = await ann.post(4, [['p', bob.pubkey]], 'sealed?iv=');
    const phone = await anonymous(bob.key);
    const filters = [
      { kinds: [4, 1059], '#p': [bob.pubkey], since: 1, limit: 2048 },
      { kinds: [4], authors: [bob.pubkey], since: 1, limit: 2048 },
    ];
    expect((await phone.client.subscribe('inbox', ...filters)).closed).toMatch(/^auth-required: /);
    await phone.client.auth(bob.key, url);
    expect(await phone.watch('inbox', ...filters)).toEqual([old]);
    const wrap = newKey().sign({ kind: 1059, tags: [['p', bob.pubkey]], created_at: nowSeconds() - 86_400 });
    await ann.client.publish(wrap);
    expect(await phone.hears('inbox', 1059)).toEqual(wrap);
  });

  test.each(MODES)('uploads to a community that is %s, with a token in padded base64url', async (mode) => {
    const place = await stage(deployment, mode);
    const { ann, http } = place;
    const tags = [['t', 'upload'], expiresIn(600), ['size', String(PNG.length)], ['x', sha256(PNG)]];
    const authorization = ann.token(24_242, tags, 'Upload ???>>>.png').replaceAll('+', '-').replaceAll('/', '_');
    const { json } = await http('PUT', '/upload', { authorization, 'content-type': 'image/png' }, PNG);
    await expectPlainDownload(place, mode, json.url);
  });
}
