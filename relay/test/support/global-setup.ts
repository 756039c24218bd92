import type { TestProject } from 'vitest/node';
import { startPostgres } from './postgres.ts';
import { offerS3 } from './radosgw.ts';

/** A test of durability starts its own server. Autovacuum would keep visiting the databases of finished tests. */
const SETTINGS = { fsync: 'off', autovacuum: 'off' };

/** One Postgres for each worker, since locks, snapshots and connection slots span a server's databases. */
export default async function setup({ globalConfig }: TestProject): Promise<() => Promise<void>> {
  const servers = await Promise.all(Array.from({ length: globalConfig.maxWorkers }, () => startPostgres(SETTINGS)));
  process.env.MERIDIAN_TEST_POSTGRES = JSON.stringify(servers.map(({ port, cluster }) => ({ port, cluster })));
  const s3 = await offerS3();
  process.env.MERIDIAN_TEST_S3 = s3.url;
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  process.env.AWS_EC2_METADATA_DISABLED = 'true';
  return async () => void (await Promise.all([...servers.map((server) => server.destroy()), s3.stop()]));
}
