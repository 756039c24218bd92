import type { TransactionSql } from 'postgres';
import type { Connection } from '../../../schema/database.ts';
import type { DatabaseFault } from '../client/faults.ts';
import { readObjects, readRights, readStrays, rightsBeyond } from './catalogue.ts';
import { checkMigrations, inspect } from './inspect.ts';
import { expectedManifest } from './manifest.ts';
import { asAdmin, changeSchema } from './migrate.ts';
import { quoteName, type RoleNames, targetOf } from './roles.ts';

/**
 * Puts owners and rights back as the manifest has them, and returns the faults that are left. It never drops or alters
 * an object, since that could lose data, and it leaves alone those that the manifest does not know.
 */
export function repair(admin: Connection, relay: Connection): Promise<DatabaseFault[]> {
  const target = targetOf(relay);
  return asAdmin(admin, target, async (sql) => {
    await changeSchema(sql, (transaction) => restore(transaction, target));
    const faults = await inspect(sql, target.runtime);
    // A copy by logical replication leaves the sequence behind the log.
    if (faults.every(({ harmless }) => harmless))
      await sql`select public.raise_ingest_seq(max(seq)) from public.heads having max(seq) > 0`;
    return faults;
  });
}

async function restore(sql: TransactionSql, target: RoleNames): Promise<void> {
  const manifest = (await checkMigrations(sql)).length === 0 && (await expectedManifest(sql));
  if (!manifest) return;
  const objects = await readObjects(sql);
  const intact = (name: string): boolean => name in objects === name in manifest.objects;
  const runtime = quoteName(target.runtime);
  const named = (object: string): string => (object === 'database' ? `database ${quoteName(target.database)}` : object);

  for (const object of (await readStrays(sql)).filter(intact)) {
    await sql.unsafe(`alter ${object} owner to ${quoteName(target.owner)}`);
  }
  for (const [object, rights] of rightsBeyond(await readRights(sql, target.runtime), manifest.rights)) {
    if (intact(object)) await sql.unsafe(`revoke ${rights} on ${named(object)} from public, ${runtime} cascade`);
  }
  // Read again: revoking a right on a table revokes it on each column too.
  for (const [object, rights] of rightsBeyond(manifest.rights, await readRights(sql, target.runtime))) {
    if (intact(object)) await sql.unsafe(`grant ${rights} on ${named(object)} to ${runtime}`);
  }
}
