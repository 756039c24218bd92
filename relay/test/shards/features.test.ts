import { beforeAll, expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { run } from '../backup/support.ts';
import { useService } from '../hosting/service.ts';
import { ACCEPTED } from '../support/acceptance.ts';
import { archive, archiveBefore, DAY, segmentFiles, storeUnseen } from '../support/archive.ts';
import { caughtUp, eventually } from '../support/consumers.ts';
import { idsOf } from '../support/keys.ts';
import { copyDatabase, type TestDatabase } from '../support/postgres.ts';
import { endGrace, joinShard, move } from '../support/shards.ts';
import { far, fill, notes } from '../sync/far.ts';

const s = useService();
let second: TestDatabase;
beforeAll(async () => {
  second = await copyDatabase();
  await joinShard(s.deployment, 'second', second);
  // The next community then goes to the added shard.
  await s.deployment.community();
});

test('a hosted community is registered on an added shard, and keeps its account and its usage when it moves', async () => {
  const d = s.deployment;
  const session = await s.sessionOf();
  const { host, owner, path } = await s.register({ session });
  const [{ community: id }] = await second.admin`select community from hosts where host = ${host}`;
  expect(await (await s.connect(host, owner)).publish(owner.sign())).toMatchObject(ACCEPTED);
  const expectHosted = async () => {
    expect((await s.api('GET', '/communities', owner)).json.communities).toMatchObject([{ host }]);
    expect((await s.api('POST', '/account', undefined, { session })).json.hosts).toEqual([host]);
    expect((await s.api('GET', path, owner)).json.usage.events).toBeGreaterThan(0);
  };
  await expectHosted();
  await move(d.store, id, 'main');
  await endGrace(second);
  await eventually(async () => expect(await second.admin`select from communities where id = ${id}`).toHaveLength(0));
  await expectHosted();
});

test('communities on two shards sync', async () => {
  const d = s.deployment;
  const [here, there] = [await d.community(), await d.community()];
  await Promise.all([move(d.store, here.id, 'second'), move(d.store, there.id, 'main')]);
  const [ours, theirs] = [notes(20), notes(30)];
  await Promise.all([fill(here, ours), fill(there, theirs)]);
  await run(d.env, 'sync', '--host', here.host, (await far(d, there)).url, '--direction', 'both');
  for (const community of [here, there]) {
    const held = await (await community.connect()).query({ kinds: [1] });
    expect(idsOf(held).sort()).toEqual(idsOf([...ours, ...theirs]).sort());
  }
});

test('an archive moves with its community, and goes on there', { timeout: 120_000 }, async () => {
  const d = s.deployment;
  const c = await d.community();
  await move(d.store, c.id, 'main');
  const old = [1, 2, 3, 4].map((n) => c.owner.sign({ created_at: nowSeconds() - (9 + n) * DAY, tags: [['t', 'old']] }));
  await storeUnseen(d, c, old.slice(0, 3));
  await archiveBefore(d, c, nowSeconds() - DAY);
  await endGrace(second);
  await move(d.store, c.id, 'second');
  await endGrace(d.database);
  await eventually(async () =>
    expect(await d.database.admin`select from communities where id = ${c.id}`).toHaveLength(0),
  );

  const client = await c.connect();
  expect(await client.query({ '#t': ['old'] })).toEqual(old.slice(0, 3));
  await storeUnseen(d, c, [old[3]]);
  await client.publish(c.owner.sign({ kind: 5, tags: [['e', old[1].id]] }));
  await Promise.all(['workflows', 'push'].map((consumer) => caughtUp(d, consumer, c.id)));
  expect(await archive(d, c, 'run')).toMatchObject({ events: 3, toRewrite: 0 });
  expect(await client.query({ '#t': ['old'] })).toEqual([old[0], old[2], old[3]]);
  expect(segmentFiles(d, c)).not.toEqual([]);
});
