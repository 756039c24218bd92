import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { FEATURES, startRelay } from '../relay.ts';
import { openStore } from '../runtime/database.ts';
import { readSettings } from '../runtime/settings.ts';
import { deploy } from './support/deployment.ts';
import { eventually, ON_MESSAGE, room, say, yamlOf } from './support/workflows.ts';

test('a run whose workflow is deleted while it waits for its first turn says nothing', async () => {
  const d = await deploy();
  onTestFinished(d.stop);
  // A pod in this process takes over the port, so that the test can fill its pool.
  await d.relay.stop();
  const settings = readSettings({ ...d.env, MERIDIAN_PORT: String(d.relay.port), MERIDIAN_DRAIN_SECONDS: '0' });
  const database = { connection: { url: d.env.DATABASE_URL, options: {} }, secret: Buffer.alloc(32) };
  const store = openStore(database, 0, undefined, FEATURES);
  const relay = await startRelay(settings, store, pino({ level: 'silent' }));
  onTestFinished(() => relay.stop().then(() => store.close()));

  const r = await room(d);
  await r.rpc(r.admin, 'applyworkflow', yamlOf(ON_MESSAGE, [say('too late')]), { id: 'late', channel: 'ops' });
  const { runs } = relay.tenants.pod.budget.pools;
  const full = runs.options.size + 2 * runs.options.spare;
  runs.used += full;
  await r.post('one');
  await eventually(() => expect(runs.waiting).toBe(1));
  await r.rpc(r.admin, 'deleteworkflow', 'late');
  runs.used -= full;
  runs.tend();

  expect(await r.said()).toEqual([]);
  expect(await r.history(46007)).toMatchObject([{ error: 'the workflow was deleted' }]);
});
