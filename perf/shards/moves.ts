import { join } from 'node:path';
import type { Cluster } from '../../relay/test/support/cluster.ts';
import type { TestPostgres } from '../../relay/test/support/postgres.ts';
import { meridian, ROOT } from '../../relay/test/support/relay-process.ts';
import { endGrace, joinShard, move } from '../../relay/test/support/shards.ts';
import { abandonMove, PHASES } from '../../subsystems/store/index.ts';
import type { Fault } from '../faults/faults.ts';

/** Each phase as it begins, and `rows`: in the middle of the copy. */
export const KILL_POINTS = [...PHASES, 'rows'];

const main = join(ROOT, 'dist/perf/shards/doomed-mover.js');

/** For the fault run. Each starts a move to the other of two shards, kills its mover, and then resumes or abandons it. */
export async function moveFaults(postgres: TestPostgres, cluster: Cluster): Promise<Record<string, Fault>> {
  const { store } = cluster;
  const second = await postgres.createDatabase();
  await joinShard(cluster, 'second', second);
  const shardOf = async (id: number): Promise<string> => {
    await store.router(id).head();
    return store.router(id).shard.name;
  };

  const fault =
    (point: string, abandon: boolean): Fault =>
    async ({ crowd, pod, remove }) => {
      const { id } = crowd.community;
      const from = await shardOf(id);
      const to = from === 'main' ? 'second' : 'main';
      await Promise.all([cluster.database, second].map(endGrace));
      const { status, stderr } = await meridian([String(id), to, point], cluster.env, '', { main });
      if (status !== null) throw new Error(`The mover did not reach ${point}: ${stderr}`);
      // The community must work with its mover dead, and the removal must hold on whichever shard it ends up.
      await crowd.progress([pod], 10);
      await remove();
      await (abandon ? abandonMove(store.shards, id) : move(store, id, to));
      if ((await shardOf(id)) !== (abandon ? from : to)) throw new Error('The community is on the wrong shard.');
    };
  return {
    ...Object.fromEntries(KILL_POINTS.map((point) => [`kill-mover-at-${point}`, fault(point, false)])),
    'abandon-at-switch': fault('switch', true),
  };
}
