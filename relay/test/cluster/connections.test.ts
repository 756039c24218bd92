import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { POD_CONNECTIONS } from '../../../schema/database.ts';
import { withSession } from '../../../subsystems/postgres/client/connection.ts';
import { openEmbedded } from '../../../subsystems/postgres/embedded/embedded.ts';
import { MOST_EMBEDDED_PODS } from '../../../subsystems/postgres/embedded/tuning.ts';
import { createDataDir, freePort } from '../support/postgres.ts';
import { meridian, ROOT } from '../support/relay-process.ts';

test('the embedded database has room for the most pods with full pools, even if a command started it', async () => {
  const dataDir = await createDataDir();
  const { connection, close } = await openEmbedded({ dataDir, serving: false, onError: console.error });
  onTestFinished(close);
  const [{ max_connections }] = await withSession(connection, '', (sql) => sql`show max_connections`);
  expect(Number(max_connections)).toBeGreaterThan((MOST_EMBEDDED_PODS + 1) * POD_CONNECTIONS);

  const env = { MERIDIAN_DATA_DIR: dataDir, REDIS_URL: `redis://127.0.0.1:${await freePort()}` };
  expect(await meridian(['serve', '--pods', String(MOST_EMBEDDED_PODS + 1)], env)).toMatchObject({
    status: 78,
    stderr: expect.stringContaining(`connections for ${MOST_EMBEDDED_PODS} pods`),
  });
});

test.each(['docs/cluster.md', 'helm/values.yaml'])("%s gives a pod's number of connections", (file) => {
  expect(readFileSync(join(ROOT, file), 'utf8')).toContain(`up to ${POD_CONNECTIONS} connections`);
});
