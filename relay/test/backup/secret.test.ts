import { randomBytes } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { newKey } from '../support/keys.ts';
import { meridian } from '../support/relay-process.ts';
import { run, SETTINGS, sealThings, visit } from './support.ts';

test('a cluster serves at each step of a rotation, and then needs only the new secret', async () => {
  const cluster = await startCluster();
  onTestFinished(() => cluster.stop());
  const [old, fresh] = [cluster.env.MERIDIAN_SECRET, randomBytes(32).toString('hex')];
  const under = (secret: string) => ({
    ...cluster.env,
    ...SETTINGS,
    MERIDIAN_CONSUMERS: 'workflows,push',
    MERIDIAN_SECRET: secret,
  });
  const { host, owner, self } = await cluster.community();
  const podWith = (secret: string) => cluster.addPod({ env: under(secret), direct: true });

  const [first, second] = await Promise.all([podWith(`${old},${fresh}`), podWith(`${fresh},${old}`)]);
  const [here, there] = await Promise.all([first, second].map(({ port }) => visit(port, host, owner)));
  const sealed = await sealThings(here);
  await there.rpc('setworkflowsecret', 'hook', 'OTHER', 'under the new one already');
  await second.process.stop();
  await sealed.expectHook(here);
  const third = await podWith(`${fresh}, ${old}`);
  await first.process.stop();

  const rotate = (secret: string) => meridian(['secret', 'rotate'], under(secret));
  const [alone, stranger] = await Promise.all([rotate(old), rotate(`${fresh},${'00'.repeat(32)}`)]);
  expect(alone).toMatchObject({ status: 78, stderr: expect.stringContaining('NEW,OLD') });
  expect(stranger).toMatchObject({ status: 1, stdout: expect.stringContaining(host) });
  expect(await run(under(`${fresh},${old}`), 'secret', 'rotate')).toEqual({
    resealed: 3,
    unreadable: [],
    generated: false,
  });
  await sealed.expectHook(await visit(third.port, host, owner));

  const [last] = await Promise.all([podWith(fresh), third.process.stop()]);
  const after = await visit(last.port, host, owner);
  await sealed.expectHook(after);
  await sealed.expectPush(await visit(last.port, host, newKey()));
  await after.post(9007, [['h', 'new']]);
  expect(await after.client.query({ kinds: [39_000], '#d': ['new'] })).toMatchObject([{ pubkey: self }]);
}, 120_000);
