import type { Cluster, TestPod } from '../../relay/test/support/cluster.ts';
import { Connections } from '../load/connections.ts';
import { pickDistinct, seededRandom } from '../load/random.ts';
import { quantile, type Spread, spreadOf } from '../load/statistics.ts';
import { OPEN_NOTES } from '../load/traffic.ts';
import { machineCpuSeconds, treeCpuSeconds } from '../relays/processes.ts';
import { gather, LISTENERS, WRITERS } from '../workloads/audience.ts';
import { flooded, paced, ROOMS, STEADY_PER_SECOND } from '../workloads/fanout.ts';
import { secondsSince } from '../workloads/workload.ts';

export type Routing = 'round-robin' | 'by host';

export interface Steady {
  /** From sending to receiving. Over the deliveries that crossed pods, or over all if none did. */
  p99Ms: Spread;
  crossingShare: number;
  cpuMicrosPerEvent: { pods: number; postgres: number; redis: number };
  busBytesPerEvent: number;
  /** Cores in use, on average: by the generator, and by the whole machine. */
  cores: { generator: number; machine: number };
}

export const HOST = '127.0.0.1';
/** Each pod compiles its own hot code, as the one relay of the main harness has by the time that it is paced. */
const FLOOD_SECONDS = 10;
const WARM_UP_SECONDS = 20;
/** A whole minute, so that what a pod and Postgres do once a minute weighs as it does in service. */
const ROUNDS = 30;
const ROUND_SECONDS = 2;

/** Each connection's pod. Clients come in no order: in the workload's own, a room and its writer would share a pod. */
function route(routing: Routing, pods: number): number[] {
  const arrivals = pickDistinct(seededRandom('arrivals'), WRITERS + LISTENERS, WRITERS + LISTENERS);
  return arrivals.map((turn) => (routing === 'round-robin' ? turn % pods : 0));
}

async function busOutput({ redis }: Cluster): Promise<number> {
  return Number(/total_net_output_bytes:(\d+)/.exec(String(await redis.command('info', 'stats')))?.[1]);
}

/** The steady workload in one community, which routing by host puts on one pod. */
export async function measureSteady(
  cluster: Cluster,
  postgresPid: number,
  pods: TestPod[],
  routing: Routing,
): Promise<Steady> {
  const podOf = route(routing, pods.length);
  using connections = new Connections(podOf.map((pod) => new URL(`ws://${HOST}:${pods[pod].port}`)));
  const audience = await gather({ connections, traffic: OPEN_NOTES }, ROOMS);
  const spread = new Set(podOf).size > 1;
  let [crossed, delivered] = [0, 0];
  const round = paced(audience, connections, (serial, listener) => {
    const crosses = podOf[listener] !== podOf[LISTENERS + (serial % WRITERS)];
    delivered++;
    if (crosses) crossed++;
    return crosses || !spread;
  });
  const play = async (seconds: number): Promise<number> => (await round({ index: 0, of: 1, seconds, seed: '' })).value;
  await flooded(audience, connections, ROOMS)({ index: 0, of: 1, seconds: FLOOD_SECONDS, seed: '' });
  await play(WARM_UP_SECONDS);

  const parts = [pods.map((pod) => pod.process.pid), [postgresPid], [cluster.redis.pid()]];
  const [cpuBefore, bytesBefore] = [parts.map(treeCpuSeconds), await busOutput(cluster)];
  const [started, ownBefore, machineBefore] = [performance.now(), process.cpuUsage(), machineCpuSeconds()];
  const p99s: number[] = [];
  while (p99s.length < ROUNDS) p99s.push(await play(ROUND_SECONDS));
  const [seconds, { user, system }] = [secondsSince(started), process.cpuUsage(ownBefore)];
  const cores = {
    generator: (user + system) / 1e6 / seconds,
    machine: (machineCpuSeconds() - machineBefore) / seconds,
  };
  const events = ROUNDS * ROUND_SECONDS * STEADY_PER_SECOND;
  const [inPods, postgres, redis] = parts.map((pids, i) => ((treeCpuSeconds(pids) - cpuBefore[i]) * 1e6) / events);
  return {
    p99Ms: spreadOf(quantile(p99s, 0.5), p99s),
    cores,
    crossingShare: crossed / delivered,
    cpuMicrosPerEvent: { pods: inPods, postgres, redis },
    busBytesPerEvent: ((await busOutput(cluster)) - bytesBefore) / events,
  };
}
