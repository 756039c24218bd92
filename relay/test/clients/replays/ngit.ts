import { expect, test } from 'vitest';
import { nowSeconds } from '../../../../schema/event.ts';
import { npubOf } from '../../../../schema/keys.ts';
import { forge } from '../../git/forge.ts';
import type { Deployment } from '../../support/deployment.ts';
import { newKey } from '../../support/keys.ts';
import { App, kindsOf } from './app.ts';

export function ngit(deployment: Deployment) {
  test('announces a repository, pushes it, and takes a pull request and an issue from a stranger', async () => {
    const { community, ann: member, init, clone, refs } = await forge(deployment, 'open');
    let clock = nowSeconds() - 100;
    const connect = async (key = newKey()) => new App(key, await community.connect([], { path: '/' }), () => clock++);
    const [ann, cat] = [await connect(member.key), await connect()];
    const server = `${community.host}:${deployment.relay.port}`;
    const [remote, relay] = [`http://${server}/${npubOf(ann.pubkey)}/tool.git`, `ws://${server}`];
    const work = await init();
    const root = await work.commit();

    const about = [['r', root, 'euc'], ['name', 'tool'], ['description', ''], ['web'], ['alt', 'A repository']];
    await ann.post(30_617, [
      ['d', 'tool'],
      ...about,
      ['clone', remote],
      ['relays', relay],
      ['maintainers', ann.pubkey],
    ]);
    expect(await refs(remote)).toEqual({});
    // The state comes first, and the push has no credentials.
    await ann.post(30_618, [
      ['d', 'tool'],
      ['refs/heads/main', root],
      ['HEAD', 'ref: refs/heads/main'],
    ]);
    await work.git(['push', remote, 'main']);

    const fork = await clone(remote);
    const tip = await fork.commit();
    const a = ['a', `30617:${ann.pubkey}:tool`, relay];
    // The commits come first, under the id that the request will have.
    const request = cat.sign(1618, [
      a,
      ['subject', 'Fix'],
      ['r', root],
      ['c', tip],
      ['clone', remote],
      ['p', ann.pubkey],
    ]);
    await fork.git(['push', remote, `${tip}:refs/nostr/${request.id}`]);
    expect(await cat.client.publish(request)).toMatchObject({ ok: true });
    const issue = await cat.post(1621, [a, ['p', ann.pubkey], ['subject', 'Slow']], 'It is slow');
    await ann.post(1632, [['e', issue.id, relay, 'root'], a, ['p', cat.pubkey]]);

    const fetched = await ann.read(
      { kinds: [30_618], '#d': ['tool'] },
      { kinds: [30_617], '#d': ['tool'] },
      { kinds: [1617, 5, 1618, 1621], '#a': [a[1]] },
      { kinds: [1617, 5, 1619, 1630, 1631, 1632, 1633], '#e': [request.id] },
      { kinds: [5, 1619, 1630, 1631, 1632, 1633], '#E': [request.id] },
      { kinds: [1630, 1631, 1632, 1633], '#e': [issue.id] },
      { kinds: [1630, 1631, 1632, 1633], '#E': [issue.id] },
      { kinds: [1111], '#E': [issue.id, request.id] },
      { kinds: [1985], '#e': [issue.id, request.id] },
      { kinds: [1624], '#e': [issue.id, request.id] },
      { kinds: [0, 10_002, 10_317], authors: [cat.pubkey] },
    );
    expect(kindsOf(fetched)).toEqual([1618, 1621, 1632, 30_617, 30_618]);
    await work.git(['fetch', remote, tip]);
  });
}
