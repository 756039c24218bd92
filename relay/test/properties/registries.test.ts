import fc from 'fast-check';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { commitQueueOf } from '../../core/ingest/commit-queue.ts';
import { createCommunity } from '../../core/tenants/create.ts';
import { startRelay } from '../../relay.ts';
import { openStore } from '../../runtime/database.ts';
import { readSettings } from '../../runtime/settings.ts';
import { Client } from '../support/client.ts';
import { TRANSPORTS } from '../support/deployment.ts';
import { copyDatabase } from '../support/postgres.ts';
import { KEYS, requestOver, SEED, signPool } from './pool.ts';

vi.mock('../../core/transport/uws-library.ts', async (original) =>
  (await import('../support/uws.ts')).withTestBuild(await original()),
);

const POOL = signPool(40, 0);
const HOSTS = ['one.test', 'two.test'];
const CLIENTS = 4;

const id = fc.constantFrom('a', 'b', 'c', 'd', 'e', 'f');
const action = fc.oneof(
  { weight: 6, arbitrary: fc.record({ act: fc.constantFrom('REQ', 'REQ', 'COUNT'), id, filters: requestOver(POOL) }) },
  { weight: 2, arbitrary: fc.record({ act: fc.constant('CLOSE'), id, filters: fc.constant([]) }) },
  fc.record({ act: fc.constant('REQ'), id, filters: fc.constant([{ kinds: 'wrong' }]) }),
  { weight: 2, arbitrary: fc.record({ act: fc.constant('publish'), from: fc.nat(39), forged: fc.boolean() }) },
  { weight: 3, arbitrary: fc.record({ act: fc.constantFrom('auth', 'wait', 'wait', 'wait', 'goodbye', 'cut') }) },
);
const script = fc.array(fc.tuple(fc.nat(CLIENTS - 1), action), { minLength: 20, maxLength: 60, size: 'max' });

test.each(TRANSPORTS)('every registry is empty after its connections close (%s)', async (transport) => {
  const { env } = await copyDatabase();
  const store = openStore({ connection: { url: env.DATABASE_URL, options: {} }, secret: Buffer.alloc(32) }, 0);
  for (const host of HOSTS) {
    const community = { hosts: [host], mode: 'open' as const, owner: KEYS[0].pubkey };
    await createCommunity(store.directory, Buffer.from(env.MERIDIAN_SECRET, 'hex'), community);
  }
  const settings = readSettings({
    ...env,
    MERIDIAN_PORT: '0',
    MERIDIAN_TRANSPORT: transport,
    MERIDIAN_RATE_LIMITS: 'off',
  });
  const relay = await startRelay(settings, store, pino({ level: 'silent' }));
  onTestFinished(async () => {
    await relay.stop();
    await store.close();
  });

  const registries = () => {
    const tenants = [...relay.tenants];
    return {
      connections: tenants.reduce((sum, tenant) => sum + tenant.connections.size, 0),
      entries: tenants.reduce((sum, tenant) => sum + tenant.delivery.index.entries, 0),
      intakes: tenants.filter((tenant) => !commitQueueOf(tenant).idle).length,
      heartbeats: relay.pod.heartbeat.size,
    };
  };
  const most = registries();

  const property = fc.asyncProperty(script, async (steps) => {
    const connect = (n: number) => Client.connect(relay.port, { host: HOSTS[n % HOSTS.length] });
    const clients = await Promise.all(Array.from({ length: CLIENTS }, (_, n) => connect(n)));
    // Nothing waits for an answer, so connections end with queries, signatures and commits under way.
    for (const [n, step] of steps) {
      const client = clients[n];
      if ('filters' in step) client.send(step.act, step.id, ...step.filters);
      else if ('from' in step) {
        for (const event of POOL.slice(step.from))
          client.send('EVENT', step.forged ? { ...event, content: '' } : event);
      } else if (step.act === 'auth') client.send('AUTH', client.authEvent(KEYS[n]));
      else if (step.act === 'wait') await client.settle();
      else {
        if (step.act === 'cut') client.socket.terminate();
        else client.socket.close();
        clients[n] = await connect(n);
      }
      for (const [name, size] of Object.entries(registries())) most[name] = Math.max(most[name], size);
    }
    await Promise.all(clients.map((client) => client.close()));
    await expect
      .poll(registries, { interval: 5, timeout: 10_000 })
      .toEqual({ connections: 0, entries: 0, intakes: 0, heartbeats: 0 });
  });
  await fc.assert(property, { seed: SEED, numRuns: 15, unbiased: true, endOnFailure: true });
  expect(Object.values(most)).not.toContain(0);
});
