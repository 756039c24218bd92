import { copyFileSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { blossom } from '../media/blossom.ts';
import { ACCEPTED } from '../support/acceptance.ts';
import { Client } from '../support/client.ts';
import { newKey } from '../support/keys.ts';
import { adminUrl, freePort, sharedServer } from '../support/postgres.ts';
import { ROOT } from '../support/relay-process.ts';
import { createBucket } from '../support/s3.ts';
import { get, LONG_MS, replacing, useProcesses } from './processes.ts';
import { startCaddy } from './tls.ts';

const HOST = 'compose.test';
const NEW_ENV = join(ROOT, 'deploy/new-env');
const CONFIG = [
  'docker-compose',
  '--file',
  join(ROOT, 'compose.yaml'),
  '--env-file',
  '.env',
  'config',
  '--format=json',
];
const processes = useProcesses({ fromImage: true });
const owner = newKey();
const cwd = processes.folder();

let services = {};
beforeAll(async () => {
  await processes.run([NEW_ENV, HOST, owner.pubkey], { cwd });
  // Compose escapes its own output again.
  ({ services } = JSON.parse((await processes.run(CONFIG, { cwd })).replaceAll('$$', '$')));
}, LONG_MS);

const mounted = (service: string, target: string) =>
  services[service].volumes.find((volume) => volume.target === target).source;

test('there is no default password, and new-env makes each anew and overwrites none', async () => {
  const other = { cwd: processes.folder() };
  for (const args of [['wss://a.test', owner.pubkey], [HOST, 'nsec1'], [HOST, owner.pubkey, 'public'], []])
    expect((await processes.attempt([NEW_ENV, ...args], other)).status).toBe(2);
  await processes.run([NEW_ENV, HOST, owner.pubkey], other);
  const secretsIn = (folder) => readFileSync(join(folder, '.env'), 'utf8').match(/(?<!OWNER=)\b[\da-f]{64}$/gm);
  const secrets = secretsIn(cwd);
  expect(new Set([...secrets, ...secretsIn(other.cwd)]).size).toBe(14);
  expect(statSync(join(cwd, '.env')).mode & 0o777).toBe(0o600);
  expect((await processes.attempt([NEW_ENV, HOST, owner.pubkey], { cwd })).status).toBe(1);
  expect(secretsIn(cwd)).toEqual(secrets);

  for (const { environment = {} } of Object.values(services)) {
    for (const [name, value] of Object.entries(environment))
      if (/pass|secret|key|url/i.test(name)) expect(secrets, name).toContain(/[\da-f]{64}/.exec(value)?.[0]);
  }
  writeFileSync(join(other.cwd, '.env'), `RELAY_HOST=${HOST}\nRELAY_OWNER=${owner.pubkey}\n`);
  expect((await processes.attempt(CONFIG, other)).stderr).toContain('run deploy/new-env');
});

test("only the migration has the admin's password, and only the proxy is open to other machines", () => {
  const having = (found) => Object.keys(services).filter((name) => found(services[name]));
  const password = services.postgres.environment.POSTGRES_PASSWORD;
  expect(having((service) => JSON.stringify(service).includes(password))).toEqual(['migrate', 'postgres']);
  expect(having(({ ports }) => ports?.some(({ host_ip }) => host_ip !== '127.0.0.1'))).toEqual(['proxy']);
  expect(services['pod-1'].environment.MERIDIAN_TRUSTED_PROXIES).toBe(services.proxy.networks.default.ipv4_address);
});

test('Dragonfly drops a subscriber that has stopped reading', () => {
  expect(services.dragonfly.command).toContainEqual(expect.stringMatching(/^--send_timeout=[1-9]$/));
});

test('its commands and environment give a cluster behind TLS, which Prometheus watches', {
  timeout: LONG_MS,
}, async () => {
  const [bucket, busPort] = await Promise.all([createBucket(), freePort()]);
  const busPassword = services.dragonfly.environment.DFLY_requirepass;
  processes.start(['redis-server', '--bind', '127.0.0.1', '--port', `${busPort}`, '--requirepass', busPassword]);
  const postgres = `@127.0.0.1:${sharedServer().port}/`;

  /** The service's own command and environment, with this machine's servers in place of the other containers. */
  async function container(name: string) {
    const { entrypoint, command, environment } = services[name];
    const hosts = { '@postgres:5432/': postgres, '@dragonfly:6379': `@127.0.0.1:${busPort}` };
    const env = {
      ...JSON.parse(replacing(JSON.stringify(environment), hosts)),
      ...bucket.env,
      ...(environment.MERIDIAN_ADMIN_DATABASE_URL && { MERIDIAN_ADMIN_DATABASE_URL: adminUrl() }),
      MERIDIAN_TRUSTED_PROXIES: '127.0.0.1',
      MERIDIAN_DATA_DIR: processes.folder(),
      MERIDIAN_PORT: String(await freePort()),
      MERIDIAN_METRICS_PORT: String(await freePort()),
    };
    return { words: [...(entrypoint ?? ['meridian']), ...command], env };
  }

  // Each `up` runs these again.
  for (const name of ['migrate', 'community', 'community']) {
    const { words, env } = await container(name);
    await processes.run(words, { env });
  }
  const [one, two] = await Promise.all(
    ['pod-1', 'pod-2'].map(async (name) => {
      const { words, env } = await container(name);
      const pod = processes.start(words, { env });
      await pod.until(async () => expect(await get(env.MERIDIAN_PORT, '/readyz')).toBe('ok\n'));
      return { ...pod, port: Number(env.MERIDIAN_PORT), metrics: `127.0.0.1:${env.MERIDIAN_METRICS_PORT}` };
    }),
  );
  const [, ...probe] = services['pod-1'].healthcheck.test;
  await processes.run(probe.map((word) => word.replace(':7447', `:${one.port}`)));

  const { RELAY_HOSTS, RELAY_PODS } = services.proxy.environment;
  const pods = replacing(RELAY_PODS, { 'pod-1:7447': `127.0.0.1:${one.port}`, 'pod-2:7447': `127.0.0.1:${two.port}` });
  const caddyfile = mounted('proxy', '/etc/caddy/Caddyfile');
  const proxy = await startCaddy(processes, HOST, { RELAY_HOSTS, RELAY_PODS: pods }, caddyfile);

  // An ephemeral event gets to the other pod by the bus alone, and a blob by the bucket.
  const readers = await Promise.all([one, two].map(({ port }) => Client.connect(port, { host: HOST })));
  for (const reader of readers) {
    await reader.auth(owner);
    await reader.subscribe('live', { kinds: [1, 21_000] });
  }
  const writer = await proxy.connect(owner);
  for (const event of [owner.sign(), owner.sign({ kind: 21_000 })]) {
    expect(await writer.publish(event)).toEqual(ACCEPTED);
    for (const reader of readers) expect(await reader.next('live')).toEqual(event);
  }
  await Promise.all(readers.map((reader) => reader.close()));
  const { path, bytes } = await blossom(one.port, { host: HOST }).upload(owner);
  expect((await blossom(two.port, { host: HOST }).get(path, owner)).body).toEqual(bytes);
  await writer.query({ search: 'anything' });

  const [folder, port] = [processes.folder(), await freePort()];
  const settings = readFileSync(mounted('prometheus', '/etc/prometheus/prometheus.yml'), 'utf8');
  const here = { 'pod-1:9464': one.metrics, 'pod-2:9464': two.metrics, '15s': '2s' };
  writeFileSync(join(folder, 'prometheus.yml'), replacing(settings, here));
  copyFileSync(mounted('prometheus', '/etc/prometheus/alerts.yaml'), join(folder, 'alerts.yaml'));
  const flags = ['--config.file=prometheus.yml', '--storage.tsdb.path=data', `--web.listen-address=127.0.0.1:${port}`];
  const prometheus = processes.start(['prometheus', ...flags], { cwd: folder });
  const api = async (path: string) => JSON.parse(await get(port, `/api/v1/${path}`)).data;
  const ask = async (query: string) => (await api(`query?query=${encodeURIComponent(query)}`)).result;
  await prometheus.until(async () => expect(await ask('meridian_ready == 1')).toHaveLength(2));

  const { rules } = parse(readFileSync(join(folder, 'alerts.yaml'), 'utf8')).groups[0];
  expect((await api('rules')).groups[0].rules).toHaveLength(rules.length);
  const dashboard = mounted('grafana', services.grafana.environment.GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH);
  const targets = JSON.parse(readFileSync(dashboard, 'utf8')).panels.flatMap((panel) => panel.targets ?? []);
  // These have no series until something has gone wrong.
  const RARE = /^(meridian_consumer_backfill|meridian_candidates_rejected)_total|status(!=|=~)/;
  const exposed = await get(one.metrics.split(':')[1], '/metrics');
  for (const { expr } of [...rules, ...targets]) {
    const query = expr.replaceAll('$instance', '.*').replaceAll('$__rate_interval', '1m');
    await ask(query);
    for (const selector of query.match(/\b(meridian|process)_\w+(\{.*?\})?/g) ?? []) {
      if (RARE.test(selector)) expect(exposed).toContain(`# TYPE ${selector.split('{')[0]} `);
      else await prometheus.until(async () => expect(await ask(selector), selector).not.toEqual([]));
    }
  }

  await writer.close();
  expect((await one.stop()).status).toBe(0);
  for (let i = 0; i < 3; i++) expect(await (await proxy.connect(owner)).publish(owner.sign())).toEqual(ACCEPTED);
});
