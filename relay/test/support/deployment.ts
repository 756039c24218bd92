import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Mode } from '../../../schema/community.ts';
import { createCommunity } from '../../core/tenants/create.ts';
import { openStore } from '../../runtime/database.ts';
import { Client, type ConnectOptions } from './client.ts';
import { type CallOptions, call } from './http.ts';
import { type Key, newKey } from './keys.ts';
import { copyDatabase, type TestDatabase } from './postgres.ts';
import { type Env, type LaunchOptions, meridian, startRelay } from './relay-process.ts';
import { has } from './tools.ts';

/** The default comes first. */
export const TRANSPORTS = has('uWebSockets.js') ? (['ws', 'uws'] as const) : (['ws'] as const);

export type Deployment = Awaited<ReturnType<typeof deploy>>;
export type TestCommunity = Awaited<ReturnType<Deployment['community']>>;

/** A relay process on a database of its own. Tests share one, and each makes its own communities. */
export async function deploy(settings: Env = {}, given?: TestDatabase, options?: LaunchOptions) {
  const database = given ?? (await copyDatabase());
  const dataDir = mkdtempSync(join(tmpdir(), 'meridian-data-'));
  const env = { ...database.env, MERIDIAN_DATA_DIR: dataDir, MERIDIAN_RATE_LIMITS: 'off', ...settings };
  let relay = await startRelay(env, options);
  const store = openStore({
    connection: { url: database.env.DATABASE_URL, options: {} },
    secret: Buffer.from(env.MERIDIAN_SECRET, 'hex'),
  });
  const clients: Client[] = [];

  async function community(mode: Mode = 'open', owner = newKey()) {
    const host = `c${randomBytes(6).toString('hex')}.test`;
    const secret = Buffer.from(env.MERIDIAN_SECRET, 'hex');
    const { id, self } = await createCommunity(store.directory, secret, { hosts: [host], mode, owner: owner.pubkey });
    return {
      id,
      host,
      self,
      owner,
      /** Connects, and authenticates the keys. */
      async connect(keys: Key | Key[] = [], { port = relay.port, ...options }: ConnectOptions = {}) {
        const client = await Client.connect(Number(port), { host, ...options });
        clients.push(client);
        for (const key of [keys].flat()) {
          const { ok, message } = await client.auth(key);
          if (!ok) throw new Error(message);
        }
        return client;
      },
      call: (path: string, options: Partial<CallOptions> = {}) => call(relay.port, path, { host, ...options }),
    };
  }

  return {
    database,
    env,
    get relay() {
      return relay;
    },
    async restart() {
      await Promise.all(clients.splice(0).map((client) => client.close()));
      await relay.stop();
      relay = await startRelay(env, options);
    },
    store,
    community,
    meridian: (args: string[], stdin?: string | Uint8Array) => meridian(args, env, stdin),
    async stop() {
      await Promise.all(clients.map((client) => client.close()));
      await Promise.all([relay.stop(), store.close()]);
      rmSync(dataDir, { recursive: true, force: true });
    },
  };
}
