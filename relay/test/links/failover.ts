import { expect } from 'vitest';
import type { Cluster, TestPod } from '../support/cluster.ts';
import { eventually } from '../support/consumers.ts';
import { mockPeer } from './support.ts';

/** A community with a link, a share and an open offer. `end` ends all three, and `check` is for after that was lost. */
export async function linked(cluster: Cluster, pod: TestPod) {
  const community = await cluster.community('members');
  const { host, owner } = community;
  const call = async (method: string, ...params: unknown[]) =>
    (await community.call(pod, '/', { as: owner, body: { method, params } })).json.result;
  const client = await community.connect(pod, owner);
  await client.publish(owner.sign({ kind: 9007, tags: [['h', 'joint'], ['private']] }));
  const peer = await mockPeer(host);
  const link = await call('addlink', peer.url);
  const shares = [
    await call('offershare', 'joint', peer.url),
    await call('offershare', 'joint', `ws://${peer.host}:1`),
  ];
  const states = (...expected: string[]) =>
    eventually(async () =>
      expect([...(await call('listlinks')), ...(await call('listshares'))].map(({ state }) => state)).toEqual(expected),
    );
  await states('live', 'live', 'offered');
  return {
    async end() {
      await call('removelink', link.id);
      for (const { id } of shares) await call('endshare', id);
      await states('ended', 'ended');
    },
    async check() {
      // The other side of the offer accepts it now.
      await eventually(async () => expect(await call('greetshare', shares[1].id, 'joint')).toBeDefined());
      await states('paused', 'ended', 'ended');
      await expect(community.connect(pod, peer.key).then((as) => as.query({ '#h': ['joint'] }))).rejects.toThrow(
        'restricted',
      );
    },
  };
}
