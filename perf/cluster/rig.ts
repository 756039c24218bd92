import { type Cluster, startCluster } from '../../relay/test/support/cluster.ts';
import { startPostgres, type TestPostgres } from '../../relay/test/support/postgres.ts';
import { runningServer } from '../../subsystems/postgres/index.ts';

export type OnCluster = (cluster: Cluster, postgresPid: number, postgres: TestPostgres) => Promise<void>;

/** Runs `work` on a throwaway Postgres, which waits for the disk, and a `redis-server`. */
export async function withCluster(work: OnCluster): Promise<void> {
  const postgres = await startPostgres();
  try {
    const cluster = await startCluster(await postgres.createDatabase());
    await work(cluster, runningServer(postgres.cluster)?.pid as number, postgres).finally(cluster.stop);
  } finally {
    await postgres.destroy();
  }
}
