import { hash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import type { Sql, TransactionSql } from 'postgres';
import { DatabaseFault } from '../client/faults.ts';
import { type Entries, readObjects, readRights } from './catalogue.ts';

/** What a release's migrations make. `npm run schema` writes it to schema/manifest.json. */
export interface SchemaManifest {
  /** Raise FORMAT when catalogue.ts words an entry differently: earlier releases read this from the database. */
  format: number;
  /** The digest of each. */
  migrations: Entries;
  objects: Entries;
  /** The runtime role's. */
  rights: Entries;
}

const FORMAT = 1;
const ROOT = dirname(createRequire(import.meta.url).resolve('meridian-relay/package.json'));

function once<T>(make: () => T): () => T {
  let made: T | undefined;
  return () => (made ??= make());
}

// Both are read once, since an upgrade may replace the files under a running relay.

/** This release's migrations by name, in order. A checkout with CRLF makes the same functions as any other. */
export const migrationFiles = once((): Entries => {
  const names = readdirSync(join(ROOT, 'migrations')).filter((name) => /^\d+_.+\.sql$/.test(name));
  const read = (name: string): string => readFileSync(join(ROOT, 'migrations', name), 'utf8').replaceAll('\r\n', '\n');
  return Object.fromEntries(names.sort().map((name) => [name, read(name)]));
});

export const shippedManifest = once(
  (): SchemaManifest => JSON.parse(readFileSync(join(ROOT, 'schema/manifest.json'), 'utf8')),
);

function digests(): Entries {
  const files = Object.entries(migrationFiles());
  return Object.fromEntries(files.map(([name, text]) => [name, hash('sha256', text).slice(0, 16)]));
}

/** The shipped manifest, unless it was made from other migrations than those beside it. */
export function currentManifest(): SchemaManifest {
  const [manifest, now] = [shippedManifest(), digests()];
  const changed = Object.keys({ ...manifest.migrations, ...now }).filter(
    (name) => manifest.migrations[name] !== now[name],
  );
  if (changed.length === 0) return manifest;
  throw new DatabaseFault('manifest-stale', `schema/manifest.json was not regenerated after ${changed.join(', ')}`);
}

/** Runs `work` on one snapshot, in which names read as the manifest has them. */
export function inSnapshot<T>(sql: Sql, work: (sql: TransactionSql) => Promise<T>): Promise<T> {
  return sql.begin('isolation level repeatable read read only', async (snapshot) => {
    await snapshot`set local search_path = public`;
    return work(snapshot);
  }) as Promise<T>;
}

/** The manifest of a database that has just been migrated. */
export function makeManifest(sql: Sql, runtime: string): Promise<SchemaManifest> {
  return inSnapshot(sql, async (snapshot) => ({
    format: FORMAT,
    migrations: digests(),
    objects: await readObjects(snapshot),
    rights: await readRights(snapshot, runtime),
  }));
}

/**
 * What this database should hold. A later release leaves its manifest with its migrations, so this one can go on
 * checking a schema that it has never seen. There is none if that one cannot be read.
 */
export async function expectedManifest(sql: TransactionSql): Promise<SchemaManifest | undefined> {
  const own = currentManifest();
  const [later] = await sql<{ manifest: SchemaManifest }[]>`
    select manifest from migrations
    where manifest is not null and not ${JSON.stringify(own.migrations)}::text::jsonb ? name
    order by applied_at desc limit 1`;
  const manifest = later?.manifest ?? own;
  return manifest.format === FORMAT ? manifest : undefined;
}
