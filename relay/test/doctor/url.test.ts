import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type IncomingMessage, request } from 'node:http';
import { createServer } from 'node:https';
import { type AddressInfo, connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { nsecEncode } from 'nostr-tools/nip19';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { issueCertificate } from '../support/certificates.ts';
import { type Cluster, type ClusterCommunity, startCluster, type TestPod } from '../support/cluster.ts';
import { newKey } from '../support/keys.ts';
import { freePort } from '../support/postgres.ts';
import { type Env, meridian } from '../support/relay-process.ts';
import { doctor } from './support.ts';

const folder = mkdtempSync(join(tmpdir(), 'meridian-doctor-'));
let cluster: Cluster;
let pods: TestPod[];
let open: ClusterCommunity;

beforeAll(async () => {
  cluster = await startCluster();
  const env = { MERIDIAN_TRUSTED_PROXIES: '127.0.0.1', MERIDIAN_CONSUMERS: 'none' };
  pods = await cluster.addPods(2, { direct: true, env });
  open = await cluster.community();
});
afterAll(async () => {
  await cluster.stop();
  rmSync(folder, { recursive: true });
});

interface Front {
  host?: string;
  /** The certificate's. */
  name?: string;
  days?: number;
  headers?: Record<string, string>;
  sockets?: boolean;
}

/** A proxy that ends TLS and gives the pods turns. It resolves to a way to examine it. */
async function front({ host = open.host, name = host, days, headers = {}, sockets = true }: Front = {}) {
  const { ca, pair } = issueCertificate(mkdtempSync(join(folder, 'tls-')), `DNS:${name}`, days);
  let turn = 0;
  const next = () => ({ host: '127.0.0.1', port: pods[turn++ % pods.length].process.port });
  const forwarded = (incoming: IncomingMessage) => ({ ...incoming.headers, 'x-forwarded-proto': 'https', ...headers });
  const server = createServer(pair, (incoming, response) => {
    const plain = Object.fromEntries(
      Object.entries(forwarded(incoming)).filter(([key]) => !/^(upgrade|connection|sec-)/.test(key)),
    );
    request({ ...next(), path: incoming.url, headers: plain, agent: false }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    ).end();
  });
  if (sockets) {
    server.on('upgrade', (incoming, client) => {
      const lines = Object.entries(forwarded(incoming)).map(([key, value]) => `${key}: ${value}\r\n`);
      const pod = connect(next()).on('error', () => client.destroy());
      pod.write(`GET ${incoming.url} HTTP/1.1\r\n${lines.join('')}\r\n`);
      client
        .on('error', () => pod.destroy())
        .pipe(pod)
        .pipe(client);
    });
  }
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const url = `${host}:${(server.address() as AddressInfo).port}`;
  return (env: Env = {}, ...flags: string[]) =>
    doctor({ NODE_EXTRA_CA_CERTS: ca, ...env }, '--url', url, '--address', '127.0.0.1', ...flags);
}

const examine = async (options?: Front, env?: Env) => (await front(options))(env);

test('a sound deployment passes each check, and stores nothing', async () => {
  const kept = () =>
    cluster.database.admin`select from events where kind between 20000 and 29999 union all select from grants`;
  const before = (await kept()).length;
  const report = await examine();
  expect(report.with('pass'), report.stdout).toEqual(['tls', 'host', 'proxy', 'auth', 'delivery']);
  expect(await kept()).toHaveLength(before);
});

test('tls: an unknown authority, another name and a closed port fail; a near end and none at all warn', async () => {
  const plain = (port: number) => doctor({}, '--url', `http://${open.host}:${port}`, '--address', '127.0.0.1');
  const [unknown, misnamed, ending, none, closed] = await Promise.all([
    examine({}, { NODE_EXTRA_CA_CERTS: undefined }),
    examine({ name: 'other.test' }),
    examine({ days: 2 }),
    plain(pods[0].process.port),
    doctor({}, '--url', `wss://127.0.0.1:${await freePort()}`),
  ]);
  expect(unknown.of('tls')).toMatch(/^fail unable to verify.*NODE_EXTRA_CA_CERTS/);
  expect(unknown.with('pass')).toEqual([]);
  expect(misnamed.of('tls')).toMatch(/^fail .*does not match/);
  expect(closed.of('tls')).toMatch(/^fail .*ECONNREFUSED/);
  for (const report of [ending, none]) expect([report.with('warn'), report.with('fail')]).toEqual([['tls'], []]);
});

test('host and proxy: an unknown host, a Host that is overwritten and a scheme that is lost fail', async () => {
  const [unknown, fixed, schemeless] = await Promise.all([
    examine({ host: 'nobody.test' }),
    examine({ headers: { host: open.host } }),
    examine({ headers: { 'x-forwarded-proto': 'http' } }),
  ]);
  expect(unknown.of('host')).toMatch(/^fail No community answers at nobody.test \(HTTP 404\).*community create/);
  expect(fixed.of('host')).toMatch(/^fail A made-up host/);
  expect(schemeless.of('proxy')).toMatch(/^fail .*MERIDIAN_TRUSTED_PROXIES/);
  expect(schemeless.with('fail')).toEqual(['proxy']);
});

test('auth: a proxy without WebSockets and a wrong clock fail', async () => {
  const late = { NODE_OPTIONS: '--import=data:text/javascript,Date.now=(n=>()=>n()-3600000)(Date.now)' };
  const [flat, skewed] = await Promise.all([examine({ sockets: false }), examine({}, late)]);
  expect(flat.of('auth')).toMatch(/^fail Unexpected server response.*Upgrade/);
  expect(skewed.of('auth')).toMatch(/^fail It was refused \(invalid: created_at/);
});

test("delivery: a members' community needs a member's key, as people save it", async () => {
  const { host, owner } = await cluster.community('members');
  const run = await front({ host });
  const withKey = (text: string) => {
    const file = join(mkdtempSync(join(folder, 'key-')), 'key');
    writeFileSync(file, text);
    return run({}, '--key-file', file);
  };
  const nsec = nsecEncode(owner.secret);
  const [keyless, member, stranger] = await Promise.all([
    run(),
    withKey(`\uFEFF${nsec}\r\n`),
    withKey(nsecEncode(newKey().secret)),
  ]);
  expect(keyless.of('delivery')).toMatch(/^warn .*--key-file/);
  expect(member.of('delivery')).toMatch(/^pass /);
  expect(member.stdout).not.toContain(nsec);
  expect(stranger.of('delivery')).toMatch(/^fail .*restricted/);
});

test('bad arguments are usage errors that quote no secret', async () => {
  const nsec = nsecEncode(newKey().secret);
  const results = await Promise.all(
    [
      ['--url', `ws://me:hunter2@127.0.0.1:${pods[0].process.port}`],
      ['--url', `ws://127.0.0.1:${pods[0].process.port}`, '--key-file', nsec],
      ['--address', '127.0.0.1'],
    ].map((flags) => meridian(['doctor', ...flags], {})),
  );
  for (const { status, stdout, stderr } of results) {
    expect([status, stdout]).toEqual([2, '']);
    expect(stderr).not.toMatch(/hunter2|nsec1/);
  }
});

test('delivery: it fails when pods have lost their bus', async () => {
  await cluster.redis.kill();
  const report = await examine();
  expect(report.of('delivery')).toMatch(/^fail .*reached 2 of 4/);
});
