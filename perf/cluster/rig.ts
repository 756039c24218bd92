import { type Cluster, startCluster } from '../../relay/test/support/cluster.ts';
import { startPostgres } from '../../relay/test/support/postgres.ts';
import { runningServer } from '../../subsystems/postgres/index.ts';

/** Runs `work` on a throwaway Postgres, which waits for the disk, and a `redis-server`. */
export async function withCluster<T>(work: (cluster: Cluster, postgresPid: number) => Promise<T>): Promise<T> {
  const postgres = await startPostgres();
  try {
    const cluster = await startCluster(await postgres.createDatabase());
    return await work(cluster, runningServer(postgres.cluster)?.pid as number).finally(cluster.stop);
  } finally {
    await postgres.destroy();
  }
}
