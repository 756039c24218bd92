import { npubEncode } from 'nostr-tools/nip19';
import { describe, expect, test } from 'vitest';
import {
  EVENTUALLY,
  expectStored,
  openCommunity,
  publishAll,
  reason,
  refused,
  tablesHolding,
  useDeployment,
} from './support/acceptance.ts';
import { TRANSPORTS } from './support/deployment.ts';
import { call } from './support/http.ts';
import { newKey } from './support/keys.ts';
import { meridian } from './support/relay-process.ts';

describe('meridian community, beside a running relay', () => {
  const deployment = useDeployment(TRANSPORTS[0]);
  const run = (...args) => deployment.meridian(['community', ...args]);
  const statusOf =
    (community, host = community.host) =>
    async () =>
      (await community.call('/info', { host })).status;

  async function json(...args) {
    const { status, stdout, stderr } = await run(...args, '--json');
    expect([status, stderr]).toEqual([0, '']);
    return JSON.parse(stdout);
  }

  test('create, show and list', async () => {
    const { pubkey } = newKey();
    const info = () => call(deployment.relay.port, '/info', { host: 'new.test' });
    expect((await info()).status).toBe(404);
    const created = await json('create', 'New.Test.', '--owner', npubEncode(pubkey));
    expect(created).toMatchObject({ host: 'new.test', aliases: [], mode: 'members', state: 'active', owner: pubkey });
    expect((await info()).json).toMatchObject({
      self: created.self,
      pubkey,
      contact: `nostr:${npubEncode(pubkey)}`,
    });
    const other = await json('create', 'wss://other.test/', '--owner', pubkey, '--mode', 'curated');
    expect(other.self).not.toBe(created.self);
    expect(await json('show', 'new.test')).toEqual(created);
    expect((await run('list')).stdout).toMatch(/new\.test +members +active\nother\.test +curated +active\n/);
  });

  test('set changes the mode, NIP-11 and the limits of open connections', async () => {
    const { community, client, key } = await openCommunity(deployment);
    const texts = {
      name: `O'Neil "😀"`,
      description: 'a\u001b[2Jb',
      icon: 'https://a.test/i.png',
      contact: 'mailto:a@a.test',
    };
    const options = Object.entries(texts).flatMap(([name, text]) => [`--${name}`, text]);
    const { status, stdout } = await run(
      'set',
      community.host,
      ...options,
      '--limit',
      'maxTags=1',
      '--limit',
      'maxLimit=7',
    );
    expect([status, stdout.includes('\u001b')]).toEqual([0, false]);
    const info = async () => (await community.call('/info')).json;
    await expect
      .poll(info, EVENTUALLY)
      .toMatchObject({ ...texts, limitation: { max_event_tags: 1, max_limit: 7, default_limit: 7 } });
    expect(await client.publish(key.sign({ tags: [['a'], ['b']] }))).toEqual(refused('invalid', 'tags'));

    await client.subscribe('live', {});
    await json('set', community.host, '--mode', 'members', '--min-pow', '3', '--icon', '');
    expect(await client.take(([verb]) => verb === 'CLOSED')).toEqual(['CLOSED', 'live', reason('auth-required')]);
    expect(await info()).toMatchObject({ name: texts.name, limitation: { max_limit: 7, min_pow_difficulty: 3 } });
    expect(await info()).not.toHaveProperty('icon');
  });

  test("alias adds a host, and --remove closes that host's connections only", async () => {
    const { community, client, key } = await openCommunity(deployment);
    const host = `alias.${community.host}`;
    expect(await json('alias', community.host, host)).toMatchObject({ aliases: [host] });
    const aliased = await community.connect([], { host });
    await json('alias', community.host, host, '--remove');
    expect((await aliased.closed).code).toBe(1001);
    expect(await statusOf(community, host)()).toBe(404);
    await publishAll(client, key.sign());
  });

  test.each([
    ['suspend', 403],
    ['delete', 404],
  ])('%s closes connections and answers %i, and resume undoes it', async (command, status) => {
    const { community, client, key } = await openCommunity(deployment);
    const event = key.sign();
    await publishAll(client, event);
    const { eraseAt } = await json(command, community.host);
    if (command === 'delete') expect((Date.parse(eraseAt) - Date.now()) / 86_400_000).toBeCloseTo(7);
    expect((await client.closed).code).toBe(1001);
    await expect(community.connect()).rejects.toThrow(`${status}`);
    expect(await statusOf(community)()).toBe(status);
    await json('resume', community.host);
    await expectStored(community, [{}], [event]);
  });

  test.each(['--now', 'its grace period'])('delete erases everything with %s, and frees the host', async (when) => {
    const { community, client, key } = await openCommunity(deployment);
    const event = key.sign({ kind: 0 });
    await publishAll(client, event, key.sign({ kind: 5, tags: [['e', 'f'.repeat(64)]] }));
    const args = ['community', 'delete', community.host];
    const { status } = await (when === '--now'
      ? deployment.meridian([...args, when])
      : meridian(args, { ...deployment.env, MERIDIAN_DELETE_GRACE_DAYS: '0' }));
    expect(status).toBe(0);
    await client.closed;
    // Its public key names its objects, and stays until they have been swept a second time.
    await expect.poll(() => tablesHolding(deployment, community.self), EVENTUALLY).toEqual(['purged_communities']);
    for (const text of [community.host, community.owner.pubkey, event.id]) {
      await expect.poll(() => tablesHolding(deployment, text), EVENTUALLY).toEqual([]);
    }
    await json('create', community.host, '--owner', key.pubkey, '--mode', 'open');
    const fresh = await community.connect();
    expect(await fresh.query({})).toEqual([]);
    await publishAll(fresh, event);
  });

  test('a failed check is status 1, bad usage is 2, and neither changes anything', async () => {
    const [{ host, owner }, other] = [await deployment.community(), await deployment.community()];
    const before = await deployment.store.directory.list();
    const cases = [
      [1, host, ['create', host, '--owner', owner.pubkey]],
      [1, 'absent.test', ['show', 'absent.test']],
      [1, other.host, ['alias', host, other.host]],
      [1, 'needs a host', ['alias', host, host, '--remove']],
      [1, 'MERIDIAN_CEILINGS', ['set', host, '--limit', 'maxLimit=2001']],
      [2, '--owner', ['create', 'a.test']],
      [2, 'npub', ['create', 'a.test', '--owner', 'abc']],
      [2, 'host name', ['suspend', 'not a host']],
      [2, 'curated', ['set', host, '--mode', 'public']],
      [2, 'maxTags', ['set', host, '--limit', 'tags=1']],
    ] as const;
    const results = await Promise.all(cases.map(([, , args]) => run(...args)));
    expect(results).toEqual(
      cases.map(([status, text]) => ({ status, stdout: '', stderr: expect.stringContaining(text) })),
    );
    expect(await deployment.store.directory.list()).toEqual(before);
  });
});
