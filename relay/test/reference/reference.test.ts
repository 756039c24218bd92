// The reference is generated from the source. `npm run reference` rewrites it, and these tests fail when it is stale.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { createApp } from '../../core/http/app.ts';
import { startPod } from '../../core/start.ts';
import { FEATURES } from '../../relay.ts';
import { openStore } from '../../runtime/database.ts';
import { exposeTraffic } from '../../runtime/metrics/traffic.ts';
import { readSettings } from '../../runtime/settings.ts';
import { createDatabase } from '../support/postgres.ts';
import { startRedis } from '../support/redis.ts';
import { ROOT } from '../support/relay-process.ts';
import { commandsPage } from './commands.ts';
import { kindsPage } from './kinds.ts';
import { describeMethods, methodsPage } from './methods.ts';
import { metricsPage } from './metrics.ts';
import { httpPage, openApi } from './openapi.ts';
import { describeRoutes, type Route } from './routes.ts';
import { settingsPage } from './settings.ts';
import { closeSource, gaps, program } from './source.ts';

vi.mock('../../core/http/app.ts', { spy: true });

const PAGES = ['commands.md', 'methods.md', 'kinds.md', 'metrics.md', 'http.md', 'openapi.json', 'settings.md'];

const pathOf = (name: string): string => join(ROOT, 'docs/reference', name);

let routes: Route[];
let generated: Record<string, string>;

/** As `npm run lint` wants it. */
const formatted = (value: unknown): string =>
  execFileSync(join(ROOT, 'node_modules/.bin/biome'), ['format', '--stdin-file-path=openapi.json'], {
    cwd: ROOT,
    input: JSON.stringify(value),
    encoding: 'utf8',
  });

/** A pod makes its router and registers its metrics as it starts. With a bus and with hosting, it has them all. */
async function startAndStopPod(): Promise<void> {
  const [{ env }, redis] = await Promise.all([createDatabase(), startRedis()]);
  const settings = readSettings({
    ...env,
    REDIS_URL: redis.url,
    MERIDIAN_PORT: '0',
    MERIDIAN_METRICS_PORT: '0',
    MERIDIAN_HOSTING_URL: 'http://hosting.test',
  });
  const store = openStore({ connection: { url: env.DATABASE_URL, options: {} }, secret: settings.secret });
  exposeTraffic();
  const pod = await startPod(FEATURES, settings, store, pino({ level: 'silent' }), false);
  await pod.stop();
  await Promise.all([store.close(), redis.kill()]);
}

beforeAll(async () => {
  await startAndStopPod();
  routes = describeRoutes();
  const methods = describeMethods();
  generated = {
    'commands.md': await commandsPage(),
    'methods.md': methodsPage(methods),
    'kinds.md': kindsPage(),
    'metrics.md': metricsPage(),
    'http.md': httpPage(routes),
    'openapi.json': formatted(openApi(routes, methods)),
    'settings.md': settingsPage(),
  };
});
afterAll(closeSource);

test.each(PAGES)('%s is as `npm run reference` writes it', (name) =>
  expect(generated[name]).toMatchFileSnapshot(pathOf(name)),
);

test('the source describes each setting, command, method, kind and route', () => {
  expect([...gaps]).toEqual([]);
});

test('the described routes are the ones that the router has', () => {
  const app: ReturnType<typeof createApp> = vi.mocked(createApp).mock.results[0].value;
  const served = app.routes
    .filter(({ method }) => method !== 'ALL' && method !== 'OPTIONS')
    .map(({ method, path }) => `${method} ${path.replace(/:(\w+)(\{[^/]*\})?/g, '{$1}')}`);
  // The router answers a HEAD with the handler for GET.
  const described = routes.flatMap(({ method, paths }) =>
    paths.map((path) => `${method.replace('HEAD', 'GET')} ${path}`),
  );
  expect(described.sort()).toEqual([...new Set(served)].sort());
});

test('no metric is left out because a module that loads later registers it', () => {
  const named = program
    .getRootFileNames()
    .filter((file) => !file.startsWith(join(ROOT, 'perf')))
    .flatMap((file) => [...readFileSync(file, 'utf8').matchAll(/name: '(meridian_\w+)',\s+help:/g)])
    .map(([, name]) => name);
  expect(named).toContain('meridian_bus_up');
  expect(named.filter((name) => !generated['metrics.md'].includes(`\`${name}\``))).toEqual([]);
});

test("the OpenAPI document's references resolve, and its operations have distinct ids", () => {
  const text = generated['openapi.json'];
  const found = (key: string) => Array.from(text.matchAll(new RegExp(`"${key}": "(.*?)"`, 'g')), ([, value]) => value);
  const document = JSON.parse(text);
  const [references, ids] = [found('\\$ref'), found('operationId')];
  const resolve = (reference: string) => reference.split('/').reduce((at, name) => at?.[name], { '#': document });
  expect(references).toContain('#/components/schemas/NostrEvent');
  expect(references.filter((reference) => !resolve(reference))).toEqual([]);
  expect(new Set(ids).size).toBe(routes.flatMap(({ paths }) => paths).length);
});
