import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { reseal } from '../../../subsystems/store/copy/reseal.ts';
import { abandonMove } from '../../../subsystems/store/moves/mover.ts';
import { writeBackup } from '../../ops/backup/backup.ts';
import { TABLES } from '../../ops/backup/tables.ts';
import { newFile, run, SETTINGS, sealThings, visit } from '../backup/support.ts';
import { forge } from '../git/forge.ts';
import { blossom, sha256 } from '../media/blossom.ts';
import { caughtUp, manage } from '../support/consumers.ts';
import { type Deployment, deploy } from '../support/deployment.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { copyDatabase, type TestDatabase } from '../support/postgres.ts';
import { endGrace, joinShard, move } from '../support/shards.ts';
import { LEFT_OUT } from '../support/tables.ts';

let d: Deployment;
let second: TestDatabase;
beforeAll(async () => {
  [d, second] = await Promise.all([deploy(SETTINGS), copyDatabase()]);
  await joinShard(d, 'second', second);
});
afterAll(() => d.stop());

async function ends(id: number) {
  await d.store.router(id).head();
  const onMain = d.store.router(id).shard.name === 'main';
  return onMain ? { from: d.database, to: second, name: 'second' } : { from: second, to: d.database, name: 'main' };
}

/** The tables, other than `moves`, in which a database has rows of this community. */
async function traces({ admin }: TestDatabase, id: number) {
  const tables = await admin`
    select table_name as name from information_schema.columns join pg_tables on tablename = table_name
    where table_schema = 'public' and column_name = 'community' and table_name not in ('moves', 'routes', 'placements')`;
  const each = tables.map(({ name }) => `(select '${name}' from ${name} where community = ${id} limit 1)`);
  return (await admin.unsafe(each.join(' union all ')).values()).flat();
}

/** What is waited for here takes seconds, and looking for it is costly. */
const eventually = (check: () => Promise<void>) => vi.waitFor(check, { timeout: 40_000, interval: 300 });

const STOP = new Error('stopped');
const stopAt = (id: number, to: string, point: string) =>
  expect(
    move(d.store, id, to, {
      phase(phase) {
        if (phase === point) throw STOP;
      },
    }),
  ).rejects.toBe(STOP);

test("every table of a community's is journalled, or is a part of its log", async () => {
  const journalled = (await second.admin`select name from journalled_tables`).map(({ name }) => name);
  expect(TABLES.filter(({ name, log }) => !log && !journalled.includes(name))).toEqual([]);
  const rest = Object.keys(LEFT_OUT).filter(
    (name) => !journalled.includes(name) && !/deployment|purge/.test(LEFT_OUT[name]),
  );
  expect(rest).toEqual(['communities', 'heads', 'hosts', 'postings']);
});

test('a workspace moves there and back with all that it has, and what changes meanwhile', {
  timeout: 360_000,
}, async () => {
  const { port } = d.relay;
  const f = await forge(d);
  const { community, owner, ann, bob } = f;
  const { id, host } = community;
  const [asOwner, asAnn] = await Promise.all([owner, ann].map(({ key }) => visit(port, host, key)));
  const sealed = await sealThings(asOwner);
  const media = blossom(port, community);
  const [kept, dropped] = [await media.upload(ann.key), await media.upload(ann.key)];
  const { path } = await f.announce(ann, 'code');
  const work = await f.init();
  const url = `http://${host}:${port}${path}`;
  const push = async () => {
    const tip = await work.commit();
    await work.git(['push', '-q', url, 'main'], { as: ann });
    return tip;
  };
  await push();
  const app = newKey();
  await manage(community, 'installapp', [app.pubkey, { interest: { kinds: [1] } }]);
  const feed = async (after?: number) => (await community.call('/feed', { as: app, body: { after } })).json;
  const [old, deleted] = [
    await bob.post(1, [['t', 'zoo']], 'old walrus \u0000 \\'),
    await bob.post(1, [['t', 'zoo']], 'walrus'),
  ];
  await bob.post(0, [], '{}', old.created_at - 9);
  await bob.client.subscribe('live', { '#t': ['zoo'], limit: 0 });

  const { from, to, name } = await ends(id);
  await stopAt(id, name, 'catch-up');
  await bob.post(5, [['e', deleted.id]]);
  const profile = await bob.post(0, [], '{"name":"Bob"}');
  await media.remove(ann.key, dropped.bytes);
  await sealed.apply(asOwner);
  await sealed.expectHook(asOwner);
  await push();
  const { cursor } = await feed();
  const during = await ann.post(1, [['t', 'zoo']], 'walrus meanwhile');
  expect(await run(d.env, 'community', 'move', host, '--to', name)).toMatchObject({ to: name });

  // The old shard takes no write, even from a process that has not heard of the move.
  await expect(from.admin`select claim(${id}, null)`).rejects.toMatchObject({ code: 'MR001' });
  await expect(from.admin`insert into spent_tokens values (${id}, 'x', now())`).rejects.toMatchObject({
    code: 'MR015',
  });
  await endGrace(from);
  await eventually(async () => expect(await traces(from, id)).toEqual([]));

  const after = await ann.post(1, [['t', 'zoo']], 'new walrus');
  expect([(await bob.client.next('live')).id, (await bob.client.next('live')).id]).toEqual([during.id, after.id]);
  const { items } = await feed(cursor);
  expect(items.filter(({ event }) => event?.kind === 1).map(({ event }) => event.id)).toEqual([during.id, after.id]);

  const expectWhole = async () => {
    const all = idsOf([old, during, after]).sort();
    await caughtUp(d, 'search', id);
    for (const filter of [{ '#t': ['zoo'] }, { search: 'walrus' }]) {
      expect(idsOf(await ann.client.query(filter)).sort()).toEqual(all);
    }
    expect(idsOf(await ann.client.query({ kinds: [0] }))).toEqual([profile.id]);
    await sealed.expectHook(asOwner);
    await sealed.expectPush(asAnn);
    const tip = await push();
    expect(await work.git(['ls-remote', url], { as: ann })).toContain(tip);
    const fetched = await Promise.all([kept, dropped].map(({ bytes }) => media.statuses(`/${sha256(bytes)}`, ann.key)));
    expect(fetched.flat()).toEqual([200, 404]);
  };
  await expectWhole();
  await move(d.store, id, name === 'main' ? 'second' : 'main');
  await endGrace(to);
  await eventually(async () => expect(await traces(to, id)).toEqual([]));
  await expectWhole();
  await caughtUp(d, 'audit', id);
  expect(await run(d.env, 'audit', 'verify', '--host', host)).toMatchObject({ status: 'valid' });
});

test('a copy that differs is never switched to, and an abandoned one is erased', async () => {
  const c = await d.community();
  const client = await c.connect();
  const note = c.owner.sign();
  await client.publish(note);
  const { from, to, name } = await ends(c.id);
  await stopAt(c.id, name, 'compare');
  await to.admin`update events set accepted_at = 'epoch' where community = ${c.id}`;
  await expect(move(d.store, c.id, name)).rejects.toThrow('The copy of events differs');
  expect((await run(d.env, 'shard', 'list')).flatMap(({ leaving }) => leaving)).toEqual([{ host: c.host, to: name }]);
  await run(d.env, 'community', 'move', c.host, '--abandon');
  await eventually(async () => expect(await traces(to, c.id)).toEqual([]));
  await eventually(async () => expect(await traces(from, c.id)).not.toContain('move_journal'));
  await expect(abandonMove(d.store.shards, c.id)).rejects.toThrow('No move is under way');
  expect(idsOf(await client.query({ kinds: [1] }))).toEqual([note.id]);
});

test('a mover that stalls in the pause loses it, and a community that is erased takes its copy along', async () => {
  const c = await d.community();
  const { from, to, name } = await ends(c.id);
  const phases: string[] = [];
  const phase = (reached: string) => {
    if (reached === 'switch' && !phases.includes(reached))
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1500);
    phases.push(reached);
  };
  await move(d.store, c.id, name, { phase });
  expect(phases.filter((each) => each === 'switch').length).toBeGreaterThan(1);

  await endGrace(from);
  await stopAt(c.id, name === 'main' ? 'second' : 'main', 'compare');
  await run(d.env, 'community', 'delete', c.host, '--now');
  await eventually(async () =>
    expect(
      [await traces(from, c.id), await traces(to, c.id)].flat().filter((table) => table !== 'purged_communities'),
    ).toEqual([]),
  );
  await eventually(async () =>
    expect(await d.database.admin`select from routes where community = ${c.id}`).toHaveLength(0),
  );
});

test('a backup or a rotation that a move overtakes does not take the community for erased', async () => {
  const { id } = await d.community();
  const { name } = await ends(id);
  const [community, old] = [await d.store.directory.get(id), d.store.router(id).shard];
  await move(d.store, id, name);
  const secret = () => Buffer.from(d.env.MERIDIAN_SECRET, 'hex');
  const job = { sql: old.control, blobs: undefined, segments: undefined, progress: { rows: 0, objects: 0 }, secret };
  await expect(writeBackup(job, community, async () => {})).rejects.toMatchObject({ status: 75 });
  // On this error a place runs the work again on the new shard.
  await expect(reseal(old.writes, community, (sealed) => Buffer.from(sealed), TABLES)).rejects.toMatchObject({
    code: 'MR001',
  });
});

test('a community on an added shard is backed up, restored and resealed', { timeout: 120_000 }, async () => {
  const c = await d.community();
  await move(d.store, c.id, 'second');
  const note = await (await visit(d.relay.port, c.host, c.owner)).post(1);
  const file = newFile();
  await run(d.env, 'backup', '--host', c.host, file);
  // This makes the added shard the emptier one.
  await d.database.admin`update pg_class set reltuples = 1e9 where oid = 'events'::regclass`;
  await run(d.env, 'restore', file, '--host', 'copy.test');
  expect(await second.admin`select from hosts where host = 'copy.test'`).toHaveLength(1);
  const copy = await visit(d.relay.port, 'copy.test', c.owner);
  expect(idsOf(await copy.client.query({ kinds: [1] }))).toEqual([note.id]);

  const fresh = 'ab'.repeat(32);
  await run({ ...d.env, MERIDIAN_SECRET: `${fresh},${d.env.MERIDIAN_SECRET}` }, 'secret', 'rotate');
  await run({ ...d.env, MERIDIAN_SECRET: fresh }, 'backup', '--host', c.host, newFile());
});
