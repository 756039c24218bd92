import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { nsecEncode } from 'nostr-tools/nip19';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import type { Manifest } from '../../../subsystems/git/index.ts';
import { type Deployment, deploy, TRANSPORTS } from '../support/deployment.ts';
import { anyId } from '../workspace/team.ts';
import { forge, HELPER, SOON, ZERO } from './forge.ts';

const MIB = 1024 * 1024;
const deployments = {} as Record<(typeof TRANSPORTS)[number], Deployment>;
const SETTINGS = {
  MERIDIAN_CEILINGS: `maxPushBytes=${4 * MIB},maxRepositoryMb=5`,
  MERIDIAN_DELETE_GRACE_DAYS: '0',
  // So that a turn which is never given back stops every later test.
  MERIDIAN_GIT_PROCESSES: '1',
};
beforeAll(async () => {
  for (const name of TRANSPORTS)
    deployments[name] = await deploy({ ...SETTINGS, MERIDIAN_CONSUMERS: 'none', MERIDIAN_TRANSPORT: name });
});
afterAll(() => Promise.all(Object.values(deployments).map((deployment) => deployment.stop())));

type Owner = { id: number; self: string };
const folderOf = ({ id, self }: Owner, { env } = deployments[TRANSPORTS[0]]) =>
  join(env.MERIDIAN_DATA_DIR, 'blobs', `${id}-${self.slice(0, 16)}`);
function objectsOf(community: Owner, deployment?: Deployment) {
  const folder = join(folderOf(community, deployment), 'git');
  return existsSync(folder) ? readdirSync(folder) : [];
}

async function manifestOf(community: Owner) {
  const [{ manifest }] = await deployments[TRANSPORTS[0]].store
    .reads`select manifest from repositories where community = ${community.id}`;
  const path = join(folderOf(community), manifest);
  return { name: manifest, path, ...(JSON.parse(readFileSync(path, 'utf8')) as Manifest) };
}

/** Moves the manifest's deadlines into the past, under a name that the pod has not cached. */
async function age(community: Owner) {
  const { name, path, ...manifest } = await manifestOf(community);
  const provisional = Object.fromEntries(Object.keys(manifest.provisional).map((ref) => [ref, 1]));
  writeFileSync(`${path}.aged`, JSON.stringify({ ...manifest, provisional, pruneAt: manifest.pruneAt && 1 }));
  await deployments[TRANSPORTS[0]].store
    .reads`update repositories set manifest = ${`${name}.aged`} where manifest = ${name}`;
}

describe.each(TRANSPORTS)('on %s', (transport) => {
  test('a push of more than 1 MiB signs in through the helper, and its state is published', async () => {
    const { ann, bob, community, announce, init, folder, outside } = await forge(deployments[transport]);
    const { url } = await announce(ann, 'tool');
    const work = await init();
    const tip = await work.commit(1.5 * MIB);
    await work.git(['tag', '-am', 'First', 'v1']);
    const keyFile = join(outside.path, 'key');
    writeFileSync(keyFile, `${nsecEncode(ann.key.secret)}\n`);
    const helper = `!${process.execPath} ${HELPER}`;
    const config = { 'credential.helper': `${helper} --key-file ${keyFile}`, 'credential.useHttpPath': 'true' };
    const pushed = await work.attempt(['push', url, 'main', 'v1'], {
      config,
      env: { GIT_TRACE_CURL: '1', GIT_TRACE_CURL_NO_DATA: '1' },
    });
    expect(pushed).toMatchObject({ ok: true, errors: expect.stringMatching(/Content-Length: 4\s/) });

    const [state] = await bob.client.query({ kinds: [30_618], '#d': ['tool'] });
    expect(state.pubkey).toBe(community.self);
    expect(state.tags).toEqual([
      ['d', 'tool'],
      ['a', `30617:${ann.pubkey}:tool`],
      ['p', ann.pubkey],
      ['HEAD', 'ref: refs/heads/main'],
      ['refs/heads/main', tip],
      ['refs/tags/v1', await work.git(['rev-parse', 'v1'])],
    ]);

    const copy = folder();
    const env = { NOSTR_SECRET_KEY: Buffer.from(bob.key.secret).toString('hex'), GIT_TRACE_PACKET: '1' };
    const cloned = await copy.attempt(['clone', `${url}.git`, '.'], { config: { 'credential.helper': helper }, env });
    expect(cloned).toMatchObject({ ok: true, errors: expect.stringContaining('< version 2') });
    await copy.git(['fsck', '--strict']);
    expect(await copy.git(['rev-parse', 'v1^{}'])).toBe(tip);
  });

  test('a client that leaves in a fetch or a push gives back its turn and leaves nothing', async () => {
    const deployment = deployments[transport];
    const { ann, community, announce, init, clone } = await forge(deployment, 'open');
    const { url, grasp } = await announce(ann, 'lib');
    const work = await init();
    const tip = await work.commit(3 * MIB);
    await work.git(['push', url, 'main'], { as: ann });
    const packet = (line: string) => (line.length + 4).toString(16).padStart(4, '0') + line;
    const post = (service: string) => {
      const path = `${new URL(grasp).pathname}/git-${service}-pack`;
      const headers = { host: community.host };
      return request({ host: '127.0.0.1', port: deployment.relay.port, path, method: 'POST', headers }).on(
        'error',
        () => {},
      );
    };
    const cache = join(deployment.env.MERIDIAN_DATA_DIR, 'git-cache', `${deployment.relay.pid}@${hostname()}`);
    const workspaces = () => readdirSync(cache).filter((name) => existsSync(join(cache, name, 'HEAD'))).length;

    const fetching = post('upload').end(`${packet(`want ${tip} side-band-64k\n`)}0000${packet('done\n')}`);
    await once(fetching, 'response');
    fetching.destroy();
    await expect.poll(workspaces, SOON).toBe(0);
    const pushing = post('receive');
    pushing.write(`${packet(`${ZERO} ${tip} refs/nostr/${anyId()}\0 report-status`)}0000PACK`);
    await expect.poll(workspaces, SOON).toBe(1);
    pushing.destroy();
    await expect.poll(workspaces, SOON).toBe(0);
    await clone(url);
    expect(objectsOf(community, deployment)).toHaveLength(3);
  });
});

// refusals.test.ts has a push that is too long on each transport.
test('a push that is too long, or that overfills the repository, is refused by name', async () => {
  const { ann, community, announce, init, refs } = await forge(deployments[TRANSPORTS[0]]);
  const { url } = await announce(ann, 'big');
  const [huge, work] = [await init(), await init()];
  await huge.commit(5 * MIB);
  expect(await huge.refusal(['push', url, 'main'], { as: ann })).toContain(`this push may be ${4 * MIB} bytes long`);
  expect(objectsOf(community)).toEqual([]);
  const tip = await work.commit(3 * MIB);
  await work.git(['push', url, 'main'], { as: ann });
  await work.commit(3 * MIB);
  expect(await work.refusal(['push', url, 'main'], { as: ann })).toContain(`past ${5 * MIB} bytes`);
  expect(await refs(url, ann)).toEqual({ 'refs/heads/main': tip });
  expect(objectsOf(community)).toHaveLength(3);
});

test('shallow, partial and old-protocol clones work, and a shallow clone can push', async () => {
  const { ann, announce, init, clone, folder } = await forge(deployments[TRANSPORTS[0]], 'open');
  const { url } = await announce(ann, 'lib');
  await clone(url);
  const work = await init();
  for (let i = 0; i < 3; i++) await work.commit();
  // Enough branches that git compresses its request.
  const branches = Array.from({ length: 40 }, (_, i) => `main~${i % 3}:refs/heads/b${i}`);
  await work.git(['push', url, 'main', ...branches], { as: ann });

  const shallow = await clone(url, undefined, '--depth=1');
  expect(await shallow.git(['rev-list', '--count', 'HEAD'])).toBe('1');
  const tip = await shallow.commit();
  await shallow.git(['push'], { as: ann });
  await shallow.git(['fetch', '--unshallow']);
  expect(await shallow.git(['rev-list', '--count', 'HEAD'])).toBe('4');

  for (const version of ['2', '0']) {
    const partial = folder();
    const options = { config: { 'protocol.version': version } };
    await partial.git(['clone', '--filter=blob:none', '--no-checkout', url, '.'], options);
    expect((await partial.git(['rev-list', '--objects', '--missing=print', tip])).match(/^\?/gm)).toHaveLength(4);
    await partial.git(['checkout', 'main'], options);
    expect(readdirSync(partial.path)).toHaveLength(5);
  }
});

test('a broken pack, missing objects and bad names are refused, and leave nothing', async () => {
  const { ann, community, announce, init, rawPush, refs, outside } = await forge(deployments[TRANSPORTS[0]]);
  const { url, path } = await announce(ann, 'lib');
  const work = await init();
  const [, tip] = [await work.commit(), await work.commit()];
  const packOf = async (input: string, ...flags: string[]) =>
    (await work.attempt(['pack-objects', '--stdout', ...flags], { input })).bytes;
  const pack = await packOf(`${tip}\n`, '--revs');
  const create = (bytes: Uint8Array, ref = 'refs/heads/main', id = tip) =>
    rawPush(path, ann, `${ZERO} ${id} ${ref}`, bytes);

  const flipped = Buffer.from(pack);
  flipped[40] ^= 0xff;
  for (const broken of [flipped, pack.subarray(0, -30), Buffer.alloc(0), await packOf(`${tip}\n`)])
    expect(await create(broken)).toContain('ng refs/heads/main invalid: the pack is broken');
  expect(await create(await packOf(''))).toContain('the push lacks objects');
  expect(await create(pack, 'refs/heads/main', await work.git(['rev-parse', 'HEAD^{tree}']))).toContain(
    'must name a commit',
  );
  for (const ref of ['refs/heads/../../config', '--upload-pack=x', 'HEAD', 'refs/heads/a.lock', 'refs/heads/a b'])
    expect(await create(pack, ref)).toContain('a ref needs a name that git allows');
  expect(await rawPush(path, ann, 'nonsense', pack)).toBe('invalid: this is not a git push\n');
  expect(await work.refusal(['push', url, 'main:a', 'main:refs/heads/a/b'], { as: ann })).toContain(
    'cannot exist beside',
  );
  for (const name of ['.hidden', 'a..b', 'a/b', 'x.git', 'n'.repeat(65), ''])
    expect((await ann.try(30_617, [['d', name]])).message).toMatch(/^invalid: a repository name is/);
  expect(await outside.refusal(['ls-remote', url.replace(/lib$/, '.lib')], { as: ann })).toContain(
    'a repository name is',
  );
  expect(await refs(url, ann)).toEqual({});
  expect(objectsOf(community)).toEqual([]);

  expect(await create(pack)).toContain('ok refs/heads/main');
});

test('packs are compacted as pushes go on, and what no ref reaches is dropped', async () => {
  const { ann, community, announce, init, clone, sweep, wakeUpkeep } = await forge(deployments[TRANSPORTS[0]]);
  const { url } = await announce(ann, 'busy');
  const work = await init();
  let tip = await work.commit(MIB);
  // Over eight packs are compacted.
  for (let i = 0; i < 11; i++) {
    if (i > 0) tip = await work.commit();
    await work.git(['push', url, 'main'], { as: ann });
  }
  await expect.poll(async () => (await manifestOf(community)).packs.length, SOON).toBeLessThanOrEqual(8);
  expect(await (await clone(url, ann)).git(['rev-list', '--count', tip])).toBe('11');

  const mistake = await work.commit();
  await work.git(['push', url, 'main'], { as: ann });
  await work.git(['push', '-f', url, `${tip}:main`], { as: ann });
  const settled = async () => (await wakeUpkeep().then(() => manifestOf(community))).packs.length;
  await expect.poll(settled, SOON).toBeLessThanOrEqual(8);
  await age(community);
  await expect.poll(settled, SOON).toBe(1);
  await sweep();
  const kinds = objectsOf(community).map((name) => name.split('.')[1]);
  // The second manifest is the one that `age` replaced.
  expect(kinds.sort()).toEqual(['bitmap', 'idx', 'json', 'json', 'pack']);
  const copy = await clone(url, ann);
  expect(await copy.git(['rev-parse', 'HEAD'])).toBe(tip);
  expect(await copy.refusal(['fetch', 'origin', mistake], { as: ann })).toContain('not our ref');
});

test("anyone can push a pull request's commits, which stay only if its event comes", async () => {
  const { ann, stranger, community, announce, init, refs, wakeUpkeep } = await forge(
    deployments[TRANSPORTS[0]],
    'open',
  );
  const { grasp } = await announce(ann, 'lib');
  const work = await init();
  const [first, second] = [await work.commit(), await work.commit()];
  const request = (name: string, commit: string) =>
    stranger.sign(1618, [
      ['a', `30617:${ann.pubkey}:${name}`],
      ['c', commit],
    ]);
  const [event, elsewhere] = [request('lib', first), request('other', second)];
  await stranger.client.publish(elsewhere);
  const [kept, stray] = [`refs/nostr/${event.id}`, `refs/nostr/${elsewhere.id}`];
  await work.git(['push', grasp, `${first}:${kept}`, `${second}:${stray}`]);
  expect(await work.refusal(['push', grasp, `${second}:${kept}`])).toContain('only its event can move this ref');
  expect(await work.refusal(['push', grasp, `${second}:refs/nostr/x`])).toContain('takes the id of an event');
  await stranger.client.publish(event);
  expect(await work.refusal(['push', grasp, `${second}:${kept}`])).toContain('does not name this commit');
  expect(await refs(grasp)).toEqual({ [kept]: first, [stray]: second });
  await age(community);
  await expect.poll(() => wakeUpkeep().then(() => refs(grasp)), SOON).toEqual({ [kept]: first });
});

test('a state event that cannot hold every ref says so', async () => {
  const { ann, announce, init } = await forge(deployments[TRANSPORTS[0]]);
  const { url } = await announce(ann, 'tagged');
  const work = await init();
  const tip = await work.commit();
  const input = Array.from({ length: 2000 }, (_, i) => `create refs/tags/v${i} ${tip}\n`).join('');
  await work.git(['update-ref', '--stdin'], { input });
  await work.git(['push', '-q', '--tags', url, 'main'], { as: ann });
  const [{ tags }] = await ann.client.query({ kinds: [30_618] });
  expect(tags).toContainEqual(['partial']);
  expect(tags).toContainEqual(['refs/heads/main', tip]);
});

test('a deleted announcement hides its repository at once, and its bytes and state are erased', async () => {
  const { ann, bob, community, announce, init, outside, sweep, wakeUpkeep } = await forge(deployments[TRANSPORTS[0]]);
  const [anns, bobs] = [await announce(ann, 'lib'), await announce(bob, 'lib')];
  const work = await init();
  await work.commit();
  await work.git(['push', anns.url, 'main'], { as: ann });
  await work.git(['push', bobs.url, 'main'], { as: bob });
  const labels = async () => (await ann.client.query({ kinds: [30_618] })).map(({ tags }) => tags[0][1]).sort();
  expect(await labels()).toEqual([`${bob.pubkey}/lib`, 'lib']);

  await ann.post(5, [['a', `30617:${ann.pubkey}:lib`]], '', nowSeconds());
  expect(await outside.refusal(['ls-remote', anns.url], { as: ann })).toContain('there is no such repository');
  await expect.poll(() => wakeUpkeep().then(() => objectsOf(community).length), SOON).toBe(3);
  await sweep();
  expect(await labels()).toEqual([`${bob.pubkey}/lib`]);
});
