import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster, ClusterCommunity } from '../../relay/test/support/cluster.ts';
import { until } from '../faults/crowd.ts';
import { treeCpuSeconds } from '../relays/processes.ts';

/** One community in this many has a client with an open subscription. */
const CONNECTED_ONE_IN = 100;
const WARM_UP_MS = 5000;

/** Resolves once the pods have no work left on shard 0. */
export function settled({ database }: Cluster): Promise<void> {
  const idle = async (): Promise<boolean> => {
    await sleep(1000);
    const due = await database.admin`
      select from publications where wanted > done
      union all select from heads h cross join leases l left join cursors k using (community, consumer)
        where h.seq > coalesce(k.seq, 0)
      limit 1`;
    return due.length === 0;
  };
  return until('the consumers to catch up', idle, 3_600_000);
}

/** Adds communities with the grants, log of acts, audit chain and cursors of this one, and no events. */
async function imitate({ database: { admin } }: Cluster, model: number, count: number): Promise<void> {
  const [{ last }] = await admin`select max(id) as last from communities`;
  await admin`
    with made as (
      insert into communities (mode, salt, self, sealed_key)
      select mode, md5(random()::text), self, sealed_key from communities, generate_series(1, ${count}::integer)
      where id = ${model} returning id)
    insert into hosts select 'idle' || id || '.test', id, true from made`;
  for (const table of ['heads', 'grants', 'acts', 'publications', 'cursors', 'audit_entries', 'audit_heads']) {
    await admin`
      insert into ${admin(table)}
      select copy.* from ${admin(table)} t, communities c,
        jsonb_populate_record(t, jsonb_build_object('community', c.id)) copy
      where t.community = ${model} and c.id > ${last}`;
  }
  await admin`vacuum analyze`;
}

/** Returns those that will have a client. They are made as usual, and the others in bulk once a pod has done their first work. */
export async function populate(cluster: Cluster, count: number): Promise<ClusterCommunity[]> {
  const length = Math.ceil(count / CONNECTED_ONE_IN);
  const communities = await Promise.all(Array.from({ length }, () => cluster.community()));
  const pod = await cluster.addPod({ direct: true, env: { MERIDIAN_AUDIT_SECONDS: '1' } });
  await until(
    'signed audit heads',
    async () => {
      await settled(cluster);
      return (await cluster.database.admin`select from audit_unsigned limit 1`).length === 0;
    },
    3_600_000,
  );
  await settled(cluster);
  await pod.process.stop();
  await imitate(cluster, communities[0].id, count - length);
  return communities;
}

/** Times a pod's start up to its first answer, and then the CPU that it and Postgres use while nothing happens. */
export async function measureIdle(
  postgresPid: number,
  cluster: Cluster,
  communities: readonly ClusterCommunity[],
  seconds: number,
): Promise<string> {
  const began = performance.now();
  const pod = await cluster.addPod({ direct: true });
  const listen = async (community: ClusterCommunity): Promise<void> => {
    const { closed } = await (await community.connect(pod)).subscribe('all', { limit: 10 });
    if (closed) throw new Error(closed);
  };
  await listen(communities[communities.length - 1]);
  const startSeconds = (performance.now() - began) / 1000;
  await Promise.all(communities.map(listen));
  await sleep(WARM_UP_MS);
  const used = (): number[] => [[pod.process.pid], [postgresPid]].map(treeCpuSeconds);
  const before = used();
  await sleep(seconds * 1000);
  const [own, database] = used().map((after, i) => ((100 * (after - before[i])) / seconds).toFixed(1));
  const [{ count }] = await cluster.database.admin`select count(*) from heads`;
  return (
    `${count} communities, ${communities.length} with a subscription: first answer ${startSeconds.toFixed(2)} s ` +
    `after launch; over ${seconds} s the pod used ${own}% of a core, and Postgres ${database}%`
  );
}
