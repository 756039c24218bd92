import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { sha256, someBytes, token } from '../media/blossom.ts';
import { ACCEPTED } from '../support/acceptance.ts';
import { eventually } from '../support/consumers.ts';
import { nip98 } from '../support/http.ts';
import { newKey } from '../support/keys.ts';
import { createDataDir, freePort } from '../support/postgres.ts';
import { startProxy as startLink } from '../support/proxy.ts';
import { type Env, ROOT } from '../support/relay-process.ts';
import { get, LONG_MS, useProcesses } from './processes.ts';
import { CLIENT_ADDRESS, startCaddy, startNginx } from './tls.ts';

const UNIT = join(ROOT, 'deploy/meridian.service');
const processes = useProcesses();
const valuesOf = (key: string) =>
  [...readFileSync(UNIT, 'utf8').matchAll(new RegExp(`^${key}=(.*)$`, 'gm'))].map(([, value]) => value);

let port: number;
let env: Env;

beforeAll(async () => {
  port = await freePort();
  const folder = await createDataDir();
  env = {
    ...Object.fromEntries(valuesOf('Environment').map((pair) => pair.split('='))),
    MERIDIAN_DATA_DIR: folder,
    MERIDIAN_PORT: String(port),
    MERIDIAN_METRICS_PORT: '0',
  };
  const relay = processes.start(valuesOf('ExecStart')[0].split(' '), { env });
  await relay.until(() => get(port, '/readyz'));
  return async () => {
    expect((await relay.stop()).status).toBe(0);
    rmSync(folder, { recursive: true });
  };
}, LONG_MS);

test('systemd finds no fault in the unit', async () => {
  const { status, stderr } = await processes.attempt(['systemd-analyze', 'verify', '--recursive-errors=no', UNIT]);
  expect([status, stderr]).toEqual([0, '']);
});

const PROXIES = [
  ['caddy', (host, to = port) => startCaddy(processes, host, { RELAY_HOSTS: host, RELAY_PODS: `127.0.0.1:${to}` })],
  ['nginx', (host, to = port) => startNginx(processes, host, to)],
];

test.each(PROXIES)(
  '%s logs no secret of a request that it cannot pass on',
  { timeout: LONG_MS },
  async (name, startProxy) => {
    let target = port;
    const link = await startLink(() => target);
    const proxy = await startProxy(`broken-${name}.test`, link.port);
    target = undefined;
    link.reset();
    const headers = { 'x-webhook-secret': 'canary' };
    expect(
      (await proxy.send('/hooks/id?secret=canary', { method: 'POST', headers, body: '{}' })).status,
    ).toBeGreaterThan(500);
    const { stdout, stderr } = await proxy.stop();
    link.close();
    expect(stdout + stderr).not.toContain('canary');
  },
);

test.each(PROXIES)("the unit's relay works behind %s with TLS", { timeout: LONG_MS }, async (name, startProxy) => {
  const [host, owner, member] = [`${name}.test`, newKey(), newKey()];
  await processes.run(['meridian', 'community', 'create', host, '--owner', owner.pubkey], { env });
  const proxy = await startProxy(host);

  const client = await proxy.connect(owner);
  await client.subscribe('live', { kinds: [1] });
  const event = owner.sign({ content: 'x'.repeat(200_000) });
  expect(await (await proxy.connect(owner)).publish(event)).toEqual(ACCEPTED);
  expect(await client.next('live')).toEqual(event);

  // Past nginx's default limit on a body.
  const bytes = someBytes(3 * 2 ** 20);
  const headers = { authorization: token(owner, 'upload', ['x', sha256(bytes)]) };
  const upload = await proxy.send('/upload', { method: 'PUT', headers, body: bytes });
  expect(JSON.parse(String(upload.body)).url).toContain(`${proxy.base}/${sha256(bytes)}`);
  const download = await proxy.send(`/${sha256(bytes)}`, { headers: { authorization: token(owner, 'get') } });
  expect(sha256(download.body)).toBe(sha256(bytes));

  // The token names the scheme, the host and the port. What the client claims about them, and itself, is not believed.
  const claims = { 'x-forwarded-for': '203.0.113.9', 'x-forwarded-proto': 'http' };
  for (const call of [
    { method: 'allowpubkey', params: [member.pubkey] },
    { method: 'blockip', params: [CLIENT_ADDRESS] },
  ]) {
    const body = JSON.stringify(call);
    const authorization = nip98(owner, `${proxy.base}/`, 'POST', body);
    const answer = await proxy.send('/', { method: 'POST', headers: { authorization, ...claims }, body });
    expect(JSON.parse(String(answer.body))).toMatchObject({ result: true });
  }
  await eventually(async () => expect((await proxy.send('/info', { headers: claims })).status).toBe(403));
});
