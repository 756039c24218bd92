import { afterAll, expect, test } from 'vitest';
import { startDns } from '../hosting/dns.ts';
import { plantLinks } from '../links/canaries.ts';
import { ALLOW } from '../links/support.ts';
import { useDeployment } from '../support/acceptance.ts';
import { withPatchedBuild } from '../support/patched.ts';
import { startRelay } from '../support/relay-process.ts';
import { plant } from './plant.ts';
import { findRequests, HOSTING_HOST } from './routes.ts';
import { sweep } from './sweep.ts';

const dns = await startDns();
afterAll(dns.stop);
const deployment = useDeployment('auto', {
  ...ALLOW,
  MERIDIAN_AUDIT_SECONDS: '0',
  MERIDIAN_HOSTING_URL: `http://${HOSTING_HOST}`,
  MERIDIAN_HOSTING_DNS: dns.address,
});

/** These serve the console's own files, or need the deployment's secret, an identity provider or a server to mirror. */
const NOT_REACHED = [
  'GET /console/:name',
  'GET /usage',
  'GET /usage/top',
  'POST /api/hosting/sign-in',
  'POST /api/hosting/sessions',
  'POST /api/hosting/account',
  'POST /api/hosting/communities',
  'POST /api/staff/sign-in',
  'POST /api/staff/admission',
  'PUT /mirror',
];

test.each(['open', 'members'] as const)(
  'in the mode %s, the insider finds every canary and no outsider finds any',
  async (mode) => {
    const planted = await plant(deployment, mode);
    await plantLinks(deployment, planted);
    const requests = await findRequests(planted, deployment.relay.port);
    expect(requests.filter(({ route, invalid }) => invalid && !NOT_REACHED.includes(route))).toEqual([]);

    const askers = [planted.insider, ...planted.outsiders];
    const sweeps = [];
    // All at once, the last would wait too long for its answers on a busy machine.
    while (askers.length > 0)
      sweeps.push(
        ...(await Promise.all(askers.splice(0, 7).map((asker) => sweep(deployment, planted, asker, requests)))),
      );
    const [inside, ...outside] = sweeps;
    const found = new Set(inside.findings.map(({ canary }) => canary));
    expect(planted.canaries.filter(({ name }) => !found.has(name))).toEqual([]);
    const leaks = outside.flatMap(({ findings }) => findings);
    // The least powerful come first, since the staff's changes ban people and delete channels.
    for (const { change } of outside) leaks.push(...(await change()));
    expect(leaks).toEqual([]);
  },
  300_000,
);

test('the sweep finds a direct channel in a build that shows those to staff', async () => {
  const planted = await plant(deployment, 'members');
  const patch = { file: 'relay/core/access/oversight.js', from: 'return direct && ', to: 'return false && ' };
  await withPatchedBuild(patch, async (main) => {
    // It takes the shared relay's place, so this test comes last.
    await deployment.relay.stop();
    const relay = await startRelay(deployment.env, { main });
    const owner = planted.outsiders.find(({ name }) => name === 'owner');
    const { findings } = await sweep(deployment, planted, owner, [], relay.port).finally(relay.stop);
    expect(findings).toContainEqual({ canary: 'a direct channel', asker: 'owner', way: 'listgrants' });
  });
});
