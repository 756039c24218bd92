import { expect, test } from 'vitest';
import { EVENTUALLY, useDeployment } from '../support/acceptance.ts';
import type { Client } from '../support/client.ts';

const deployment = useDeployment('auto', { MERIDIAN_CONSUMERS: 'none' });

function eose(client: Client) {
  client.send('REQ', 's', { kinds: [1] });
  return client.take(([verb]) => verb === 'EOSE');
}

test('EOSE has two elements, unless the connection asks for hints', async () => {
  const community = await deployment.community();
  const ask = async (path: string) => eose(await community.connect([], { path }));
  for (const path of ['/', '/?hints=0', '/?nohints=1']) expect(await ask(path)).toEqual(['EOSE', 's']);
  for (const path of ['/?hints=1', '/?a=b&hints=1']) expect(await ask(path)).toEqual(['EOSE', 's', ['finish']]);
});

test('a community turns hints on and off for all, open connections too', async () => {
  const community = await deployment.community();
  const client = await community.connect([], { path: '/' });
  const set = (flag: string) => deployment.meridian(['community', 'set', community.host, flag]);
  await set('--eose-hints');
  await set('--name=Kept');
  await expect.poll(() => eose(client), EVENTUALLY).toEqual(['EOSE', 's', ['finish']]);
  await set('--no-eose-hints');
  await expect.poll(() => eose(client), EVENTUALLY).toEqual(['EOSE', 's']);
});
