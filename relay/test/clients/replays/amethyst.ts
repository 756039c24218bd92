import { expect, test } from 'vitest';
import { sha256 } from '../../media/blossom.ts';
import type { Deployment } from '../../support/deployment.ts';
import { newKey } from '../../support/keys.ts';
import { valuesOf } from '../../workspace/team.ts';
import { type App, expiresIn, MODES, PNG, stage } from './app.ts';

/** Its own lists of kinds are longer. These are the ones that the relay treats in different ways. */
const TIMELINE = [9, 1068, 40_002, 40_003, 40_099, 45_001, 20_002];

export function amethyst(deployment: Deployment) {
  test.each(MODES)('loads an account from a community that is %s, and gets its notifications', async (mode) => {
    const { ann, bob, since } = await stage(deployment, mode);
    const mine = { authors: [ann.pubkey] };
    const profile = await ann.post(0, [], '{"name":"Ann"}');
    const account = await ann.watch(
      'account',
      { kinds: [0, 3, 30_315, 10_002, 10_050, 10_051, 10_007, 10_096, 10_063, 10_112, 10_013], ...mine, limit: 20 },
      { kinds: [10_006, 10_009, 10_015, 17_375, 10_019], ...mine, limit: 80 },
    );
    expect(account).toEqual([profile]);
    await ann.watch('wraps', { kinds: [1059, 21_059], '#p': [ann.pubkey], since: since - 2 * 86_400 });
    await ann.watch('notifications', { kinds: [1, 7, 6, 16, 9735, 8333, 9736], '#p': [ann.pubkey], since });
    const mention = await bob.post(1, [['p', ann.pubkey]], 'Hello');
    expect(await ann.hears('notifications', 1)).toEqual(mention);
    const call = newKey().sign({ kind: 21_059, tags: [['p', ann.pubkey]] });
    await bob.client.publish(call);
    expect(await ann.hears('wraps', 21_059)).toEqual(call);
  });

  test.each(MODES)('runs a group in a community that is %s', async (mode) => {
    const { ann, bob, since, info } = await stage(deployment, mode);
    const h = ['h', 'birds'];
    await ann.post(9007, [h, ['name', 'Birds'], ['visibility', 'open']]);
    await ann.post(9002, [h, ['name', 'Birds'], ['closed'], ['restricted'], ['t', 'nature'], ['g', 'u4pru']]);
    const directory = await bob.read({ kinds: [39_000, 39_001, 39_002, 39_003], limit: 500 });
    // It drops group state that another key than NIP-11's `self` has signed.
    expect(new Set(directory.map(({ pubkey }) => pubkey))).toEqual(new Set([(await info()).self]));

    await ann.post(9009, [h, ['code', 'wren']]);
    await bob.post(9021, [h, ['code', 'wren']]);
    await bob.watch(
      'state',
      { kinds: [39_000, 39_001, 39_002, 39_003], '#d': ['birds'] },
      { kinds: [39_005], '#d': ['birds'] },
    );
    await bob.watch('tail', { kinds: TIMELINE, '#h': ['birds'], since });
    await bob.watch('aux', { kinds: [5, 7, 9005], '#h': ['birds'], since, limit: 500 });
    const [first, second] = [await ann.post(9, [h], 'A wren'), await ann.post(9, [h], 'A rook')];
    expect(await bob.hears('tail', 9)).toEqual(first);

    await ann.post(9010, [h, ['e', first.id]]);
    expect(valuesOf(await bob.hears('state', 39_005), 'e')).toEqual([first.id]);
    await ann.post(9005, [h, ['e', second.id]]);
    expect(valuesOf(await bob.hears('aux', 9005), 'e')).toEqual([second.id]);
    // Each reference has a tag of its own, and may be to a message that has since been deleted.
    await bob.post(9, [h, ...[second, first].map(({ id }) => ['previous', id.slice(0, 8)])], 'Where?');
    // A new role is sent after those that the key has.
    await ann.post(9000, [h, ['p', bob.pubkey, 'moderator']]);
    await ann.post(9000, [h, ['p', bob.pubkey, 'moderator', 'admin']]);
    expect((await bob.read({ kinds: [39_001], '#d': ['birds'] }))[0].tags).toContainEqual(['p', bob.pubkey, 'admin']);
  });

  const uploads = MODES.flatMap((mode) => ['upload', 'media'].map((verb) => [verb, mode] as const));
  test.each(uploads)('sends a picture to /%s of a community that is %s, and fetches it', async (verb, mode) => {
    const { ann, bob, http, community } = await stage(deployment, mode);
    const token = (app: App, name: string, ...tags: string[][]) => ({
      authorization: app.token(
        24_242,
        [['t', name], expiresIn(3600), ...tags, ['server', community.host]],
        'A picture',
      ),
    });
    const signed = token(ann, verb, ['size', String(PNG.length)], ['x', sha256(PNG)]);
    const { json } = await http('PUT', `/${verb}`, { ...signed, 'content-type': 'image/png' }, PNG);
    await ann.post(1, [['imeta', `url ${json.url}`]], json.url);
    expect((await http('GET', json.url, token(bob, 'get', ['x', json.sha256]))).status).toBe(200);
  });
}
