import { pino } from 'pino';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { startPod } from '../core/start.ts';
import { createCommunity } from '../core/tenants/create.ts';
import { FEATURES } from '../relay.ts';
import { openStore } from '../runtime/database.ts';
import { readSettings } from '../runtime/settings.ts';
import { Client } from './support/client.ts';
import { newKey } from './support/keys.ts';
import { copyDatabase } from './support/postgres.ts';

const HOST = 'features.test';

let env: Awaited<ReturnType<typeof copyDatabase>>['env'];

const connectStore = () => openStore({ connection: { url: env.DATABASE_URL, options: {} }, secret: Buffer.alloc(32) });

beforeAll(async () => {
  ({ env } = await copyDatabase());
  const store = connectStore();
  const community = { hosts: [HOST], mode: 'open' as const, owner: newKey().pubkey };
  await createCommunity(store.directory, Buffer.from(env.MERIDIAN_SECRET, 'hex'), community);
  await store.close();
});

/** A client of a pod with these features. The test fails if the pod logs an error. */
async function connectTo(features): Promise<Client> {
  const store = connectStore();
  const errors: string[] = [];
  const log = pino({ level: 'error' }, { write: (line) => void errors.push(line) });
  const relay = await startPod(features, readSettings({ ...env, MERIDIAN_PORT: '0' }), store, log, false);
  onTestFinished(async () => {
    await relay.stop();
    await store.close();
    expect(errors).toEqual([]);
  });
  return Client.connect(relay.port, { host: HOST });
}

test.each([
  ['any feature', []],
  ...FEATURES.map((left) => [left.name, FEATURES.filter((feature) => feature !== left)]),
])('a pod without %s stores an event, delivers it and finds it', async (_, features) => {
  const client = await connectTo(features);
  const note = newKey().sign({ kind: 1, tags: [], content: 'hello' });
  await client.subscribe('live', { authors: [note.pubkey] });
  expect(await client.publish(note)).toEqual({ ok: true, message: '' });
  expect(await client.next('live')).toEqual(note);
  expect(await client.query({ ids: [note.id] })).toEqual([note]);
});

test('a pod refuses by name what only a missing feature could answer', async () => {
  const client = await connectTo([]);
  client.send('REQ', 'words', { search: 'hello' });
  expect(await client.take(([, id]) => id === 'words')).toEqual([
    'CLOSED',
    'words',
    'unsupported: this relay has no search',
  ]);
  client.send('NEG-OPEN', 'sync', {}, '61');
  expect(await client.take(([, id]) => id === 'sync')).toEqual([
    'NEG-ERR',
    'sync',
    'unsupported: unknown message "NEG-OPEN"',
  ]);
});
