import { randomBytes } from 'node:crypto';
import { pino } from 'pino';
import { afterAll, afterEach, beforeAll, beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { COMMUNITY, OPERATOR } from '../../../schema/grants.ts';
import { GRANTS_AT_ONCE } from '../../../schema/workspace.ts';
import { openPool } from '../../../subsystems/postgres/client/connection.ts';
import { Sockets } from '../../../subsystems/postgres/client/sockets.ts';
import type { Store } from '../../../subsystems/store/index.ts';
import { readAccess } from '../../../subsystems/store/read/access.ts';
import { groupStateOf } from '../../features/groups/state-publisher.ts';
import { startRelay } from '../../relay.ts';
import { openStore } from '../../runtime/database.ts';
import { readSettings } from '../../runtime/settings.ts';
import { Client } from '../../test/support/client.ts';
import { newKey } from '../../test/support/keys.ts';
import { copyDatabase } from '../../test/support/postgres.ts';
import { startProxy } from '../../test/support/proxy.ts';
import { meridian } from '../../test/support/relay-process.ts';
import type { Relay } from '../start.ts';
import { createCommunity } from './create.ts';
import type { Tenant } from './tenant.ts';
import { FORGET_MS } from './tenants.ts';

let env: Awaited<ReturnType<typeof copyDatabase>>['env'];
let store: Store;
let relay: Relay;

beforeAll(async () => {
  ({ env } = await copyDatabase());
  store = openStore({ connection: { url: env.DATABASE_URL, options: {} }, secret: Buffer.alloc(32) }, 0);
  relay = await startRelay(readSettings({ ...env, MERIDIAN_PORT: '0' }), store, pino({ level: 'silent' }));
});
afterAll(async () => {
  await relay.stop();
  await store.close();
});
beforeEach(() => void vi.useFakeTimers({ toFake: ['Date', 'performance'] }));
afterEach(() => void vi.useRealTimers());

/** A community that the pod has loaded, and whose first state is signed, so that nothing else asks for it. */
async function loaded(...hosts: string[]) {
  const community = { hosts, mode: 'open' as const, owner: newKey().pubkey };
  await createCommunity(store.directory, Buffer.from(env.MERIDIAN_SECRET, 'hex'), community);
  const tenant = await relay.tenants.bind(hosts[0]);
  await groupStateOf(tenant as never).catchUp();
  return tenant;
}

test('an idle community is unloaded, and loaded again on its next use', async () => {
  const tenant = await loaded('idle.test');
  vi.advanceTimersByTime(FORGET_MS - 1);
  relay.tenants.poll();
  expect([...relay.tenants].includes(tenant as never)).toBe(true);
  vi.advanceTimersByTime(2);
  relay.tenants.poll();
  expect([...relay.tenants].includes(tenant as never)).toBe(false);
  expect((await relay.tenants.bind('idle.test'))?.id).toBe(tenant?.id);
});

test('a client that connects just as its idle community is due to be unloaded gets what only the log brings', async () => {
  await loaded('due.test');
  vi.advanceTimersByTime(FORGET_MS + 1);
  const binding = relay.tenants.bind('due.test');
  relay.tenants.poll();
  await binding;

  const client = await Client.connect(relay.port, { host: 'due.test' });
  await client.subscribe('notes', { kinds: [1] });
  const note = newKey().sign({ kind: 1, tags: [], content: 'imported', created_at: 1_700_000_000 });
  await meridian(['import', '--host', 'due.test'], env, JSON.stringify(note));
  expect((await client.next('notes')).id).toBe(note.id);
  await client.close();
});

test('a community that is due to be unloaded stays while a job loads it', async () => {
  const tenant = await loaded('job.test');
  vi.advanceTimersByTime(FORGET_MS + 1);
  const loading = relay.tenants.load(tenant?.id as number);
  relay.tenants.poll();
  expect([...relay.tenants].includes((await loading) as never)).toBe(true);
});

test('clients that come at once to a community that is not loaded share one read of its grants', async () => {
  const { id } = (await loaded('crowd.test')) as Tenant;
  vi.advanceTimersByTime(FORGET_MS + 1);
  relay.tenants.poll();
  const reads = vi.spyOn(store.directory, 'access');
  const tenants = await Promise.all(Array.from({ length: 20 }, () => relay.tenants.load(id)));
  expect(new Set(tenants).size).toBe(1);
  expect(reads.mock.calls.filter(([of]) => of === id)).toHaveLength(1);
  reads.mockRestore();
});

async function large(host: string) {
  const tenant = (await loaded(host)) as Tenant;
  const keys = Array.from({ length: 2 * GRANTS_AT_ONCE + 1 }, () => randomBytes(32).toString('hex'));
  const grants = keys.map((subject) => ({
    subject,
    scope: COMMUNITY,
    role: 'member' as const,
    justification: 'hired',
  }));
  await tenant.change(OPERATOR, () => ({ grants, result: undefined }));
  await groupStateOf(tenant).catchUp();
  return { tenant, keys };
}

test('a load fails if its connection goes silent between two parts', async () => {
  const { tenant } = await large('silent.test');
  const url = new URL(env.DATABASE_URL);
  const proxy = await startProxy(() => Number(new URL(env.DATABASE_URL).port));
  onTestFinished(proxy.close);
  url.port = String(proxy.port);
  // As in a pod, whose monitor watches the server and not each socket.
  const sockets = new Sockets();
  const sql = openPool({ url: url.href, options: {} }, 1, 2, (...address) => sockets.dial(...address));
  onTestFinished(() => sql.end({ timeout: 0 }));
  let parts = 0;
  const pause = async () => void (++parts === 2 && proxy.hold());
  await expect(readAccess(sql, tenant.id, 0, null, pause)).rejects.toMatchObject({ code: 'CONNECTION_CLOSED' });
  expect(parts).toBe(2);
});

test('a community with more grants than one part holds is loaded whole', async () => {
  const { tenant, keys } = await large('large.test');
  vi.advanceTimersByTime(FORGET_MS + 1);
  relay.tenants.poll();
  const { view } = (await relay.tenants.load(tenant.id)) as Tenant;
  expect(view).not.toBe(tenant.view);
  expect(keys.filter((key) => view.standing(key).class === 'member')).toEqual(keys);
});
