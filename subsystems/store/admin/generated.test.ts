import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { adminUrl, createDatabase } from '../../../relay/test/support/postgres.ts';
import { makeManifest } from '../../postgres/admin/manifest.ts';
import { withSession } from '../../postgres/client/connection.ts';
import { requireBinaries } from '../../postgres/embedded/binaries.ts';

let url: URL;
beforeAll(async () => {
  url = new URL((await createDatabase()).env.DATABASE_URL);
});

test('schema/schema.sql is what the migrations make (`npm run schema` rewrites it)', async () => {
  const flags = ['--schema-only', '--no-owner', String(new URL(url.pathname, adminUrl()))];
  const dump = execFileSync(join(requireBinaries(), 'pg_dump'), flags, { encoding: 'utf8' })
    .replaceAll(url.username, 'meridian')
    // These lines differ from one version of pg_dump to the next.
    .replace(/^(--.*|SET .*|SELECT pg_catalog\.set_config.*|\\(un)?restrict .*)\n/gm, '')
    // Only Postgres 15 qualifies the columns of a view over one table. All do so in a subquery, which is indented further.
    .replace(/^CREATE VIEW [^;]*;/gm, (view) =>
      /JOIN|UNION/.test(view) ? view : view.replace(/(?<=^ {1,4}(?! )(?:(?!\( SELECT).)*)\b(?!public\.)\w+\./gm, ''),
    )
    .replace(/\n{3,}/g, '\n\n')
    .trim();
  const header = '-- Generated from migrations/ by `npm run schema`. The runtime role is shown as "meridian".';
  await expect(`${header}\n\n${dump}\n`).toMatchFileSnapshot('../../../schema/schema.sql');
});

test('schema/manifest.json is what the migrations make (`npm run schema` rewrites it)', async () => {
  const manifest = await withSession({ url: url.href, options: {} }, '', (sql) => makeManifest(sql, url.username));
  await expect(`${JSON.stringify(manifest, null, 2)}\n`).toMatchFileSnapshot('../../../schema/manifest.json');
});
