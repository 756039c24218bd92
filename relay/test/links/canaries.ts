import { expect } from 'vitest';
import type { Planted } from '../canaries/plant.ts';
import type { Deployment } from '../support/deployment.ts';
import { inProcess } from '../support/in-process.ts';
import { newKey } from '../support/keys.ts';
import { anyId, Person } from '../workspace/team.ts';
import { mockPeer, soon } from './support.ts';

/** An owner outside the private channels pushes all that they may. The other relay learns no more than a member knows. */
async function sweepPush(owner: Person, host: string, canaries: Planted['canaries']) {
  const far = await mockPeer(host);
  const { id } = await owner.call('addlink', far.url, { direction: 'push', gated: ['community', 'channel:lobby'] });
  const last = await owner.post(1, [], anyId());
  await soon(async () => {
    expect(await owner.call('listlinks')).toContainEqual(expect.objectContaining({ id, state: 'live' }));
    expect(far.taken).toContainEqual(last);
  });
  await owner.call('removelink', id);
  const sent = JSON.stringify(far.taken);
  expect(canaries.filter(({ word, knownTo }) => sent.includes(word) && !knownTo.includes('member'))).toEqual([]);
}

/**
 * Adds to the sweep's community: a share of the hidden channel, the operator's links that name private things, and one
 * more outsider, who is the peer of a share of the lobby.
 */
export async function plantLinks(deployment: Deployment, { community, canaries, insider, outsiders, known }: Planted) {
  const [hidden, direct] = known.channels;
  const [owner, ann] = [outsiders.find(({ name }) => name === 'owner'), insider].map(
    ({ key, client }) => new Person(community, key, client),
  );
  const canary = (name: string, word = `canary${anyId().slice(48)}`) => {
    canaries.push({ name, word, knownTo: [] });
    return word;
  };
  const peer = newKey();
  const { host } = community;
  const [partner, outsider, refuser] = await Promise.all([
    mockPeer(host),
    mockPeer(host, peer),
    mockPeer(host, newKey(), [false, 'blocked: no']),
  ]);
  const author = newKey();
  canary("a peer's author", author.pubkey);
  partner.stored.push(
    author.sign({ kind: 9, tags: [['h', hidden]], content: canary("a peer's message") }),
    author.sign({ kind: 0, content: JSON.stringify({ name: canary("the name of a peer's author") }) }),
  );
  async function operate(...args: string[]) {
    const { status, stdout, stderr } = await inProcess([...args, '--host', host, '--json'], deployment.env);
    expect(status, stderr).toBe(0);
    return JSON.parse(stdout);
  }
  // The sweep's pool has these channels' ids, so it tries them as names of links.
  const push = (name: string, channel: string, filter: object) =>
    operate(
      'link',
      'add',
      refuser.url,
      '--name',
      name,
      '--direction',
      'push',
      '--gated',
      `channel:${channel}`,
      '--filter',
      JSON.stringify(filter),
    );
  const [{ id }] = await Promise.all([
    operate('share', 'offer', hidden, partner.url),
    owner.call('offershare', 'lobby', outsider.url),
    push('lobby', hidden, { ids: [known.ids[0]] }),
    push('listed', direct, { '#h': [direct] }),
  ]);
  await soon(async () => {
    expect(await owner.call('listshares')).toMatchObject([{ state: 'live' }, { state: 'live' }]);
    expect(await owner.call('listlinks')).toMatchObject(Array(2).fill({ state: 'live', error: expect.any(String) }));
    expect((await ann.call('getsharedchannel', hidden)).authors).toMatchObject([{ name: expect.any(String) }]);
  });
  expect(JSON.stringify(refuser.taken)).toContain(canaries.find(({ name }) => name === 'a direct message').word);
  await sweepPush(owner, host, canaries);
  const client = await community.connect(peer);
  await client.subscribe('live', { limit: 0 });
  outsiders.unshift({ name: 'peer', key: peer, client });
  Object.assign(known, { share: id, peer: refuser.url });
}
