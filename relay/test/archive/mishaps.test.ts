import { renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { archiveTurn } from '../../features/archive/archiver.ts';
import { checkObjects } from '../../ops/doctor/services.ts';
import { readSettings } from '../../runtime/settings.ts';
import { ACCEPTED, expectStored, publishAll, useDeployment } from '../support/acceptance.ts';
import { archive, archiveOf, countArchived, DAY, keyringOf, segmentFiles, storeUnseen } from '../support/archive.ts';
import { eventually, startOnly } from '../support/consumers.ts';
import { newKey } from '../support/keys.ts';
import { meridian } from '../support/relay-process.ts';

// Nothing happens in an archive unless a test asks for it.
const d = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none' });
const key = newKey();
const NOTES = [10, 20, 30, 40].map((days) => key.sign({ created_at: nowSeconds() - days * DAY }));
const BY_KEY = { authors: [key.pubkey] };

/** Takes turns in this process, which is quicker than the command, and passes over their failures. */
async function turns(c, count: number, settings = {}) {
  const state = await archiveOf(d, c);
  const community = { ...(await d.store.directory.get(c.id)), settings };
  await state.restart();
  for (let turn = 0; turn < count; turn++) {
    await archiveTurn(d.store, keyringOf(d).segments, community).catch(() => {});
    await d.database.admin`update archives set held_until = now() where community = ${c.id}`;
  }
  return state.status();
}

/** The older two notes are in segment 1, whose file is returned, and the others in segment 2. */
async function archived() {
  const c = await d.community();
  await storeUnseen(d, c, NOTES);
  await (await archiveOf(d, c)).addGeneration(keyringOf(d).mint(c, 1, undefined));
  await turns(c, 1, { hotDays: 25 });
  const [file] = segmentFiles(d, c);
  expect(await turns(c, 1, { hotDays: 5 })).toMatchObject({ events: 4, segments: 2 });
  return { c, file };
}

test("a process with another data folder than the pod's takes nothing out of Postgres", async () => {
  const c = await d.community();
  await storeUnseen(d, c, NOTES);
  const env = { ...d.env, MERIDIAN_DATA_DIR: join(d.env.MERIDIAN_DATA_DIR, 'elsewhere') };
  await meridian(['archive', 'set', '--hot', '1d', '--host', c.host], env);
  const apart = await startOnly('archive', env);
  onTestFinished(async () => void (await apart.kill()));
  await eventually(() => expect(apart.output()).toContain('No pod has served'));
  await apart.stop();
  await d.database.admin`update archives set held_until = now()`;
  expect((await meridian(['archive', 'run', '--host', c.host], env)).stderr).toContain('No pod has served');
  expect(await countArchived(d, c)).toBe(0);

  await d.database.admin`update archives set held_until = now()`;
  expect(await archive(d, c, 'run')).toMatchObject({ events: 4, error: null });
  await expectStored(c, [BY_KEY], NOTES);
  const doctor = async (env) => JSON.stringify(await checkObjects(readSettings(env), [d.store.reads]));
  expect([await doctor(d.env), await doctor(env)].map((said) => said.includes('lacks objects'))).toEqual([false, true]);
});

test('a bucket that fails keeps no other community from its new key', async () => {
  const [{ c: failing, file }, { c: sound }] = [await archived(), await archived()];
  const folder = dirname(file);
  renameSync(folder, `${folder}.away`);
  writeFileSync(folder, '');
  const { status, stdout, stderr } = await d.meridian(['key', 'rotate', '--json']);
  expect([status, stderr]).toEqual([75, expect.stringContaining(failing.host)]);
  expect(JSON.parse(stdout)).toContainEqual({ host: sound.host, generation: 2 });
});

test('a lost segment keeps no other under an old key, and goes when its events are past their age', async () => {
  const { c, file } = await archived();
  rmSync(file);
  await publishAll(await c.connect(), key.sign({ kind: 5, tags: [['e', NOTES[3].id]] }));
  await (await archiveOf(d, c)).addGeneration(keyringOf(d).mint(c, 2, undefined));
  // After a failure each of the two is as likely to be next.
  expect(await turns(c, 30)).toMatchObject({ toRewrite: 1, error: expect.stringContaining('missing') });
  expect(await turns(c, 3, { keepDays: 25 })).toMatchObject({ events: 2, segments: 1, error: null });
});

test('a lost segment can be given up, and its events sent again', async () => {
  const { c, file } = await archived();
  rmSync(file);
  const abandon = (number: string) => archive(d, c, 'abandon', '--segment', number);
  await expect(abandon('2')).rejects.toThrow('is not damaged');
  expect(await abandon('1')).toMatchObject({ events: 2 });
  expect(await turns(c, 1)).toMatchObject({ segments: 1, error: null });
  expect(await (await c.connect()).publish(NOTES[2])).toEqual(ACCEPTED);
  await expectStored(c, [BY_KEY], NOTES.slice(0, 3));
});
