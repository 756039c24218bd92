import { expect, test } from 'vitest';
import type { Deployment } from '../../support/deployment.ts';
import { MODES, stage } from './app.ts';

export function damus(deployment: Deployment) {
  test.each(MODES)('fills its timelines from a community that is %s, and posts and reports', async (mode) => {
    const { ann, bob, url, info, manage } = await stage(deployment, mode);
    // Its decoder gives up on the whole document if a field has another type.
    const { pubkey, supported_nips } = await info();
    expect(pubkey).toMatch(/^[0-9a-f]{64}$/);
    expect(supported_nips.every(Number.isInteger)).toBe(true);

    const [me, friends] = [{ authors: [ann.pubkey] }, { authors: [bob.pubkey, ann.pubkey] }];
    const contacts = await ann.post(3, [['p', bob.pubkey]]);
    expect(await ann.read({ kinds: [3], limit: 1, ...me })).toEqual([contacts]);
    const lists = [{ kinds: [3, 0] }, { kinds: [10_000] }, { kinds: [30_000], '#d': ['mute'] }, { kinds: [30_382] }];
    await ann.watch('contacts', { kinds: [0], ...friends }, ...lists.map((filter) => ({ ...filter, ...me })));
    await ann.watch('home', { kinds: [1, 30_023, 6, 9802, 7, 30_315], ...friends, limit: 500 });
    await ann.watch('notifications', { kinds: [1, 6, 9735, 7], '#p': [ann.pubkey], limit: 500 });
    const received = { kinds: [4], '#p': [ann.pubkey], limit: 500 };
    await ann.watch('dms', received, { kinds: [4], ...me });

    const note = await ann.post(1, [], 'Good morning');
    expect(await ann.hears('home', 1)).toEqual(note);
    const boost = await bob.post(
      6,
      [
        ['e', note.id, url, 'root', ann.pubkey],
        ['p', ann.pubkey, url],
      ],
      JSON.stringify(note),
    );
    expect(await ann.hears('notifications', 6)).toEqual(boost);
    const message = await bob.post(4, [['p', ann.pubkey]], 'sealed?iv=');
    expect(await ann.hears('dms', 4)).toEqual(message);
    expect(await ann.missing(received)).toEqual([message.id]);

    await ann.post(1984, [
      ['e', boost.id, 'spam'],
      ['p', bob.pubkey],
    ]);
    expect(await manage('listeventsneedingmoderation')).toMatchObject([{ id: boost.id }]);
  });
}
