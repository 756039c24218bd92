import { availableParallelism } from 'node:os';
import { Argument } from 'commander';
import { benchmark } from '../harness/options.ts';
import { Connections } from '../load/connections.ts';
import { judge, quantile } from '../load/statistics.ts';
import { OPEN_NOTES } from '../load/traffic.ts';
import { idle } from '../workloads/idle.ts';
import type { Context } from '../workloads/workload.ts';
import { COMMUNITIES, INTAKE_GOAL, measureIntake } from './intake.ts';
import { measureRepair } from './repair.ts';
import { type OnCluster, withCluster } from './rig.ts';
import { HOST, measureSteady, type Routing } from './steady.ts';

const P99_GOAL_MS = 15;
const REPAIR_GOAL_MS = 2000;

const verdict = (met: boolean): string => (met ? 'met' : 'missed');

const intake: OnCluster = async (cluster) => {
  const { all, one, oneHearingEverything } = await measureIntake(cluster);
  const goal = INTAKE_GOAL * COMMUNITIES;
  const line = (bytes: number): string =>
    `${bytes} bytes, ${(all / bytes).toFixed(1)}x less (goal ${goal}x: ${verdict(all / bytes >= goal)})`;
  console.log(`Bus intake of a pod that serves ${COMMUNITIES} communities: ${all} bytes`);
  console.log(`  one that serves one: ${line(one)}`);
  console.log(`  the same, subscribed to everything: ${line(oneHearingEverything)}`);
};

function steady(count: number): OnCluster {
  return async (cluster, postgresPid) => {
    const pods = await cluster.addPods(count, { direct: true });
    await cluster.community('open', HOST);
    const routings: Routing[] = count === 1 ? ['round-robin'] : ['round-robin', 'by host'];
    for (const routing of routings) {
      const result = await measureSteady(cluster, postgresPid, pods, routing);
      const { p99Ms, crossingShare, cores, cpuMicrosPerEvent: cpu } = result;
      const [p99, low, high] = [p99Ms.value, p99Ms.low, p99Ms.high].map((ms) => ms.toFixed(1));
      const micros = [cpu.pods + cpu.postgres + cpu.redis, cpu.pods, cpu.postgres, cpu.redis].map(Math.round);
      console.log(
        `Steady on ${count} pod${count > 1 ? 's' : ''}, ${routing}: ${(100 * crossingShare).toFixed(1)}% of deliveries cross pods\n` +
          `  ${crossingShare > 0 ? 'cross-pod' : 'local'} p99 ${p99} ms, ${low} to ${high} (goal ${P99_GOAL_MS} ms: ${judge(p99Ms, P99_GOAL_MS, 'lower')})\n` +
          `  for each event ${micros[0]} µs of CPU (pods ${micros[1]}, Postgres ${micros[2]}, Redis ${micros[3]}), ` +
          `and ${Math.round(result.busBytesPerEvent)} bytes from the bus\n` +
          `  ${cores.machine.toFixed(2)} of ${availableParallelism()} cores were busy, ${cores.generator.toFixed(2)} with the generator`,
      );
    }
  };
}

const repair: OnCluster = async (cluster) => {
  const delays = await measureRepair(cluster);
  const [median, longest] = [0.5, 1].map((share) => Math.round(quantile(delays, share)));
  console.log(
    `With the bus down, an event reaches another pod in ${median} ms, and at most ${longest} ms ` +
      `(goal ${REPAIR_GOAL_MS} ms: ${verdict(longest <= REPAIR_GOAL_MS)})`,
  );
};

const memory: OnCluster = async (cluster) => {
  const { process: pod } = await cluster.addPod({ direct: true });
  await cluster.community('open', HOST);
  const urls = [new URL(`ws://${HOST}:${pod.port}`)];
  const context = { relay: { urls, pids: [pod.pid] }, connections: new Connections(urls), traffic: OPEN_NOTES };
  const play = await idle.prepare(context as Context);
  const { value, restingMb = 0 } = await play({ index: 0, of: 1, seconds: 0, seed: '' });
  console.log(`A pod rests at ${Math.round(restingMb)} MB, and an idle connection adds ${value.toFixed(1)} KB`);
};

const PARTS: Record<string, OnCluster> = {
  intake,
  '1-pod': steady(1),
  '2-pods': steady(2),
  '4-pods': steady(4),
  repair,
  memory,
};

const { args } = benchmark('perf:cluster', 'Measures throwaway clusters on this machine.')
  .addArgument(new Argument('[parts...]', 'by default all').choices(Object.keys(PARTS)))
  .parse();

for (const name of args.length > 0 ? args : Object.keys(PARTS)) await withCluster(PARTS[name]);
