import type { Connection, Unseal } from '../../../schema/database.ts';
import { openSession, withSession } from '../client/connection.ts';
import { DatabaseFault } from '../client/faults.ts';
import { inspect } from './inspect.ts';
import { asAdmin, migrate } from './migrate.ts';
import { repair } from './repair.ts';
import { targetOf } from './roles.ts';

export interface ShardUpdate {
  readonly name: string;
  readonly applied: string[];
  readonly faults: DatabaseFault[];
}

const NO_ADMIN = "MERIDIAN_ADMIN_DATABASE_URL has no admin for the shard's host and port, so add one after a space.";

function serverOf(connection: Connection): string {
  const { host, port, path } = openSession(connection).options;
  return path || `${host} ${port}`;
}

async function update(admin: Connection | undefined, shard: Connection): Promise<Omit<ShardUpdate, 'name'>> {
  if (admin) return { applied: await migrate(admin, shard), faults: await repair(admin, shard) };
  const faults = await withSession(shard, "Check the shard's URL.", inspect);
  return {
    applied: [],
    faults: faults.map(
      ({ code, finding, remedy }) => new DatabaseFault(code, finding, { remedy: `${NO_ADMIN} ${remedy}` }),
    ),
  };
}

/**
 * Migrates and repairs each shard that `relay`'s directory lists, and only checks one that none of `admins` is for.
 * The first admin is `relay`'s. The runtime role writes the directory, so an address from there only chooses among the
 * admins: none is sent to it, and no role or password is set from it.
 */
export async function updateShards(admins: Connection[], relay: Connection, unseal: Unseal): Promise<ShardUpdate[]> {
  const rows = await asAdmin(
    admins[0],
    targetOf(relay),
    (sql) =>
      sql<{ name: string; sealed: Buffer }[]>`select name, sealed_url as sealed from public.shards order by number`,
  );
  const byServer = new Map(admins.map((admin) => [serverOf(admin), admin])).set(serverOf(relay), admins[0]);
  const updates: ShardUpdate[] = [];
  for (const { name, sealed } of rows) {
    const shard = { url: unseal(sealed, name), options: {} };
    const { applied, faults } = await update(byServer.get(serverOf(shard)), shard).catch((error: unknown) => {
      if (error instanceof DatabaseFault) return { applied: [], faults: [error] };
      throw error;
    });
    updates.push({ name, applied, faults: faults.map((fault) => fault.onShard(name)) });
  }
  return updates;
}
