import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { withSession } from '../../../subsystems/postgres/client/connection.ts';
import { VERSION } from '../../runtime/version.ts';
import { blossom, someBytes } from '../media/blossom.ts';
import { ACCEPTED } from '../support/acceptance.ts';
import { Client } from '../support/client.ts';
import { call } from '../support/http.ts';
import { newKey } from '../support/keys.ts';
import { adminUrl, freePort, newDatabaseEnv } from '../support/postgres.ts';
import { startRedis } from '../support/redis.ts';
import { ROOT } from '../support/relay-process.ts';
import { createBucket } from '../support/s3.ts';
import { get, LONG_MS, useProcesses } from './processes.ts';

const CHART = join(ROOT, 'helm');
const HOST = 'team.relays.test';
const processes = useProcesses();
const owner = newKey();

// Under emulation, one run of Helm takes seconds.
vi.setConfig({ testTimeout: LONG_MS });

const CONTROLLER = [{ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'ingress-nginx' } } }];
const LEAST = {
  image: { repository: 'example.test/meridian' },
  credentials: { existingSecret: 'mine' },
  migration: { existingSecret: 'my-admin' },
  trustedProxies: ['127.0.0.1'],
  networkPolicy: { clientsFrom: CONTROLLER },
  ingress: { domain: 'relays.test', tlsSecret: 'wildcard' },
};

function helm(verb: string[], values: object) {
  const file = join(processes.folder(), 'values.json');
  writeFileSync(file, JSON.stringify(values));
  return ['helm', ...verb, CHART, '--namespace', 'nostr', '--values', file];
}

async function render(values: object) {
  const documents = parseAllDocuments(await processes.run(helm(['template', 'meridian'], values)));
  expect(documents.flatMap(({ errors }) => errors)).toEqual([]);
  const all = documents.map((document) => document.toJS()).filter(Boolean);
  const find = (kind: string, suffix = '') =>
    all.find((each) => each.kind === kind && each.metadata.name === `meridian${suffix}`);
  const pods = all.map(({ spec }) => (spec?.jobTemplate?.spec ?? spec)?.template).filter(Boolean);
  const containers = pods.flatMap(({ spec }) => [...(spec.initContainers ?? []), ...spec.containers]);
  const selected = (labels: object) =>
    pods
      .filter(({ metadata }) => Object.entries(labels).every(([name, value]) => metadata.labels[name] === value))
      .map(({ spec }) => spec.containers[0].name);
  return { all, find, pods, containers, selected };
}

let values: object;
let chart: Awaited<ReturnType<typeof render>>;
/** With existing Secrets, and behind a balancer that ends TLS. */
let existing: typeof chart;

beforeAll(async () => {
  const [redis, { env: s3 }] = await Promise.all([startRedis(), createBucket()]);
  const database = newDatabaseEnv();
  values = {
    ...LEAST,
    credentials: {
      databaseUrl: database.DATABASE_URL,
      // As in the middle of a rotation.
      secret: `${database.MERIDIAN_SECRET},${newDatabaseEnv().MERIDIAN_SECRET}`,
      redisUrl: redis.url,
      s3AccessKey: s3.AWS_ACCESS_KEY_ID,
      s3SecretKey: s3.AWS_SECRET_ACCESS_KEY,
    },
    migration: { adminDatabaseUrl: adminUrl() },
    s3: { bucket: s3.MERIDIAN_S3_BUCKET, endpoint: s3.MERIDIAN_S3_ENDPOINT },
    communities: [
      { host: HOST, owner: owner.pubkey },
      { host: 'own-domain.test', owner: owner.pubkey, mode: 'open' },
    ],
    uploads: { maxBlobMb: 1, maxPushMb: 512 },
    ceilings: { rateBytes: 100_000_000 },
    settings: { MERIDIAN_BIND: '127.0.0.1', MERIDIAN_GIT_CACHE_MB: 2_000_000 },
    drainSeconds: 0,
    consumers: { apart: ['search'] },
    backup: { enabled: true, keep: 2, passphrase: 'it\'s "a" $phrase: #1' },
    monitoring: { enabled: true, labels: { release: 'prometheus' } },
  };
  chart = await render(values);
  existing = await render({
    ...LEAST,
    ingress: { domain: 'relays.test', tlsEndsEarlier: true },
    backup: { enabled: true, existingSecret: 'my-backup' },
  });
  return redis.kill;
}, LONG_MS);

test('it passes the linter, and names this release', async () => {
  await processes.run(helm(['lint', '--strict'], values));
  expect(new Set(chart.containers.map(({ image }) => image))).toEqual(new Set([`example.test/meridian:${VERSION}`]));
});

test.each([
  // The schema names all its faults at once, and a template only its first.
  ['replicaCount and owner', { replicaCount: 3, communities: [{ host: HOST, owner: 'nsec1' }] }],
  ['MERIDIAN_ADMIN_DATABASE_URL', { settings: { MERIDIAN_ADMIN_DATABASE_URL: 'postgres://admin' } }],
  ['trustedProxies', { trustedProxies: [] }],
  ['networkPolicy.clientsFrom', { networkPolicy: {} }],
  ['ingress.tlsSecret', { ingress: { domain: 'relays.test' } }],
  ['credentials.databaseUrl', { credentials: {} }],
])('a fault in %s is refused by name', async (names, change) => {
  const { status, stderr } = await processes.attempt(helm(['template'], { ...LEAST, ...change }));
  for (const name of names.split(' and ')) expect([status, stderr]).toEqual([1, expect.stringContaining(name)]);
});

test('only the controller reaches the relay, and a balancer before it may end TLS', () => {
  const { find } = existing;
  expect(find('NetworkPolicy').spec.ingress[0]).toEqual({ ports: [{ port: 7447 }], from: CONTROLLER });
  expect(find('Ingress').spec.tls).toBeUndefined();
});

test('the admin credential reaches one container, from an existing Secret too', () => {
  expect(existing.all.filter(({ kind }) => kind === 'Secret')).toEqual([]);
  const readers = ({ containers }, secret: string) =>
    containers.filter((container) => JSON.stringify(container).includes(`"${secret}"`)).map(({ name }) => name);
  expect(readers(existing, 'mine').sort()).toEqual(['backup', 'communities', 'migrate', 'relay']);
  expect(readers(existing, 'my-backup')).toEqual(['backup']);
  expect(readers(existing, 'my-admin')).toEqual(['migrate']);
  expect(readers(chart, 'meridian-admin')).toEqual(['migrate']);
  const holders = chart.all.filter((each) => JSON.stringify(each).includes(adminUrl()));
  expect(holders).toEqual([chart.find('Secret', '-admin')]);
});

test('its objects select each other', async () => {
  const { find, selected, pods } = chart;
  const ingress = find('Ingress').spec;
  expect(ingress.rules.map(({ host }) => host)).toEqual(['*.relays.test', 'own-domain.test']);
  expect(ingress.tls).toEqual([{ secretName: 'wildcard', hosts: ['*.relays.test', 'own-domain.test'] }]);
  const service = find('Service');
  const backend = { name: service.metadata.name, port: { name: service.spec.ports[0].name } };
  expect(ingress.rules[0].http.paths[0].backend.service).toEqual(backend);
  expect(selected(service.spec.selector)).toEqual(['relay']);
  expect(selected(find('Deployment').spec.selector.matchLabels)).toEqual(['relay']);
  expect(selected(find('Deployment', '-search').spec.selector.matchLabels)).toEqual(['consumer']);
  expect(selected(find('PodDisruptionBudget').spec.selector.matchLabels)).toEqual(['relay']);
  expect(selected(find('NetworkPolicy').spec.podSelector.matchLabels)).toHaveLength(pods.length);
  expect(find('HorizontalPodAutoscaler').spec.scaleTargetRef.name).toBe(find('Deployment').metadata.name);
  expect(find('Deployment').spec.replicas).toBeUndefined();

  const metrics = find('Service', '-metrics');
  const monitor = find('ServiceMonitor').spec;
  expect(selected(metrics.spec.selector)).toEqual(expect.arrayContaining(['relay', 'consumer']));
  expect(metrics.metadata.labels).toMatchObject({ ...monitor.selector.matchLabels, [monitor.jobLabel]: 'meridian' });
  const rules = join(processes.folder(), 'rules.json');
  writeFileSync(rules, JSON.stringify(find('PrometheusRule').spec));
  await processes.run(['promtool', 'check', 'rules', rules]);
  for (const { expr } of find('PrometheusRule').spec.groups[0].rules) expect(expr).toContain('namespace="nostr"');
  const dashboard = readFileSync(join(CHART, 'files/dashboard.json'), 'utf8');
  expect(find('ConfigMap', '-dashboard').data['meridian.json']).toBe(dashboard);
});

/** A container's command and environment as the kubelet resolves them, with folders and ports of its own. */
async function container(name: string) {
  const spec = chart.containers.find((each) => each.name === name);
  const mounts = Object.fromEntries(spec.volumeMounts.map(({ mountPath }) => [mountPath, processes.folder()]));
  const ports = { 7447: await freePort(), 9464: await freePort() };
  const here = (word: string) => String(mounts[word] ?? ports[word] ?? word);
  const fromSecret = ({ name, key }) => chart.find('Secret', name.replace('meridian', '')).stringData[key];
  const env = Object.fromEntries(
    spec.env.map(({ name, value, valueFrom }) => [name, valueFrom ? fromSecret(valueFrom.secretKeyRef) : here(value)]),
  );
  // The kubelet reads $$ as $, and $(NAME) as that variable if the container has it.
  const expand = (word: string) => word.replace(/\$\$|\$\((\w+)\)/g, (all, name) => (name ? (env[name] ?? all) : '$'));
  const words = [...(spec.command ?? ['meridian']), ...spec.args].map(expand).map(here);
  const portNamed = (name: string) => ports[spec.ports.find((port) => port.name === name).containerPort];
  return { words, env, mounts, portNamed, probes: [spec.startupProbe, spec.livenessProbe, spec.readinessProbe] };
}

async function startContainer(name: string) {
  const { words, env, probes, portNamed } = await container(name);
  const started = processes.start(words, { env });
  for (const { httpGet } of probes.filter(Boolean))
    await started.until(() => get(portNamed(httpGet.port), httpGet.path));
  return { ...started, env, portNamed };
}

test('its commands and environment give a cluster, with backups', async () => {
  // An upgrade runs the job again.
  for (const name of ['migrate', 'communities', 'communities']) {
    const { words, env } = await container(name);
    await processes.run(words, { env });
  }
  const pods = await Promise.all([startContainer('relay'), startContainer('relay')]);
  const ports = pods.map((pod) => pod.portNamed('http'));
  for (const [i, pod] of pods.entries())
    await pod.until(async () => expect(await get(ports[i], '/readyz')).toBe('ok\n'));
  const [writer, reader] = await Promise.all(ports.map((port) => Client.connect(port, { host: HOST })));
  onTestFinished(async () => void (await Promise.all([writer.close(), reader.close()])));
  await expect(reader.query({})).rejects.toThrow('auth-required:');
  await Promise.all([writer.auth(owner), reader.auth(owner)]);
  await reader.subscribe('live', { kinds: [1, 21_000] });
  const note = owner.sign({ content: 'charted' });
  for (const event of [note, owner.sign({ kind: 21_000 })]) {
    expect(await writer.publish(event)).toEqual(ACCEPTED);
    expect(await reader.next('live')).toEqual(event);
  }

  const media = blossom(ports[0], { host: HOST });
  const forwarded = { 'x-forwarded-proto': 'https' };
  expect((await media.upload(owner, someBytes(2 ** 20), forwarded)).url).toContain(`https://${HOST}/`);
  expect((await media.put(owner, someBytes(2 ** 20 + 1))).status).toBe(413);

  const states = async () => (await call(ports[0], '/lag', { host: HOST, as: owner })).json;
  await pods[0].until(async () => expect((await states()).audit.state).toBe('live'));
  expect((await states()).search.state).toBe('stopped');
  const consumer = await startContainer('consumer');
  await consumer.until(async () => expect((await states()).search.state).toBe('live'));
  await consumer.until(async () => expect(await reader.query({ search: 'charted' })).toEqual([note]));

  // The tests' Postgres runs without fsync.
  const { checks } = JSON.parse(
    (await processes.attempt(['meridian', 'doctor', '--json'], { env: pods[0].env })).stdout,
  );
  expect(checks.filter(({ status }) => status === 'fail')).toMatchObject([{ check: 'durability' }]);

  const backup = await container('backup');
  const folder = join(backup.mounts['/backups'], HOST);
  mkdirSync(folder);
  const older = ['20200101T000000Z.backup', '20200102T000000Z.backup'];
  for (const name of [...older, 'killed.partial']) writeFileSync(join(folder, name), '');
  const refused = { ...backup.env, MERIDIAN_BACKUP_PASSPHRASE: '' };
  expect((await processes.attempt([...backup.words, HOST], { env: refused })).status).toBe(1);
  expect(readdirSync(folder)).toEqual(older);
  const report = await processes.run(backup.words, { env: backup.env });
  expect(report).toMatch(new RegExp(`A whole backup of ${HOST} .* objects: 1\\.`));
  expect(readdirSync(folder)).toEqual([older[1], expect.stringMatching(/^\d{8}T\d{6}Z\.backup$/)]);
  expect(readdirSync(join(folder, '../own-domain.test'))).toHaveLength(1);

  // One lost object must not end a community's backups.
  const whole = readdirSync(folder);
  const url = new URL(new URL(backup.env.DATABASE_URL).pathname, adminUrl()).href;
  await withSession({ url, options: {} }, '', (sql) => sql`update uploads set object = object || '0'`);
  expect((await processes.attempt([...backup.words, HOST], { env: backup.env })).status).toBe(1);
  expect(readdirSync(folder)).toEqual([...whole, 'incomplete']);

  for (const { status } of await Promise.all([...pods, consumer].map((each) => each.stop()))) expect(status).toBe(0);
});
