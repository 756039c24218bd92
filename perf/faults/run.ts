import { MOVABLE_CLOCK } from '../../relay/test/support/clock.ts';
import { type Cluster, startCluster } from '../../relay/test/support/cluster.ts';
import type { TestPostgres } from '../../relay/test/support/postgres.ts';
import type { Env } from '../../relay/test/support/relay-process.ts';
import { startPrimary } from '../../relay/test/support/replica.ts';
import { pickDistinct, seededRandom } from '../load/random.ts';
import { Checker, type Violation } from './checker.ts';
import { Crowd } from './crowd.ts';
import { FAULTS, type Fault, LINK_FAULTS } from './faults.ts';
import { LINK_SETTINGS, LinkedCommunity } from './link.ts';
import { prepareRemoval } from './removal.ts';
import { StreamCrowd } from './streams.ts';

export interface Plan {
  /** Sets the order of the faults, their pods and their lengths. The machine's timing is not repeatable. */
  seed: string;
  /** Each fault is played once, and then again in new orders until this time is up. */
  seconds: number;
  longestFaultMs: number;
  faults?: readonly string[];
  /** Writers and readers pause so many times longer, which leaves the machine to other tests. */
  slowdown?: number;
  /** How many more events each pod must acknowledge between a fault and its audit. */
  writesAfter?: number;
  /** More settings for the pods. */
  env?: Env;
  /** Adds streams on each pod, a link to a second community, and `LINK_FAULTS`. */
  streamsAndLink?: boolean;
  /** Makes the faults to choose from, if not the usual ones. */
  catalogue?: (postgres: TestPostgres, cluster: Cluster) => Promise<Record<string, Fault>>;
  /** How long after a fault a listener may still be owed an event. */
  patienceMs?: number;
  /** The command that the pods run, if not this checkout's. */
  main?: string;
  log?: (line: string) => void;
}

export interface Report {
  faults: string[];
  sent: number;
  acknowledged: number;
  deliveries: number;
  subscriptions: number;
  /** To the readers that ask for what has just been acknowledged. */
  answers: number;
  removals: number;
  /** Acknowledged events that a lagging replica did not have. */
  forfeited: number;
  /** Frames that readers of streams got, and events that were found at both ends of the link. */
  frames: number;
  crossed: number;
  violations: Violation[];
}

const PODS = 3;

/** Three pods with writers, readers and listeners on each. Every fault is followed by an audit, and the first bad one ends it. */
export async function runFaults(plan: Plan): Promise<Report> {
  const { seed, streamsAndLink, patienceMs = 15_000, writesAfter = 10 } = plan;
  const random = seededRandom(seed);
  const checker = new Checker();
  const played: string[] = [];
  const cleanUps: (() => Promise<void>)[] = [];
  let logs = (): string => '';
  try {
    const primary = await startPrimary();
    cleanUps.unshift(primary.destroy);
    const cluster = await startCluster(primary.database);
    cleanUps.unshift(cluster.stop);
    const usual = (await plan.catalogue?.(primary.server, cluster)) ?? FAULTS;
    const catalogue: Record<string, Fault> = { ...usual, ...(streamsAndLink && LINK_FAULTS) };
    const { faults = Object.keys(catalogue) } = plan;
    const env = { ...MOVABLE_CLOCK, ...LINK_SETTINGS, ...plan.env };
    const pods = await cluster.addPods(PODS, { main: plan.main, env });
    logs = () => pods.map((pod, index) => `Pod ${index}:\n${pod.process.output().slice(-2000)}`).join('\n');
    const crowd = new Crowd(await cluster.community('members'), checker, seededRandom(`${seed} writes`), plan.slowdown);
    cleanUps.unshift(() => crowd.stop());
    await crowd.prepare(pods[0]);
    for (const [index, pod] of pods.entries()) {
      crowd.addWriter(pod);
      crowd.addWriter(pod);
      crowd.addReader(pod, `pod ${index}`);
      // The last pod hears only a part of the log on the bus.
      if (index < PODS - 1) crowd.addListener(pod, `a listener on pod ${index}`, 'everything');
      crowd.addListener(pod, `a listener on pod ${index}`, 'channel');
    }
    const streams = streamsAndLink ? new StreamCrowd(crowd, pods, plan.slowdown) : undefined;
    cleanUps.unshift(async () => streams?.stop());
    const linked = streamsAndLink ? await LinkedCommunity.create(cluster, crowd, pods, plan.slowdown) : undefined;
    cleanUps.unshift(async () => linked?.stop());
    await linked?.connect();
    const audit = (since: number): Promise<void> =>
      crowd.quietly(async () => {
        await Promise.all([streams?.audit(patienceMs), linked?.audit(since)]);
        await crowd.audit(pods, since, patienceMs);
      });

    const end = performance.now() + plan.seconds * 1000;
    let deck: number[] = [];
    while (checker.violations.length === 0 && (played.length < faults.length || performance.now() < end)) {
      if (deck.length === 0) deck = pickDistinct(random, faults.length, faults.length);
      const name = faults[deck.pop() as number];
      const [target, other] = pickDistinct(random, 2, PODS);
      const ms = plan.longestFaultMs / 2 ** random(4);
      const since = checker.now();
      plan.log?.(`${name}: pod ${target}, ${ms} ms`);
      await crowd.listening();
      const removal = await prepareRemoval(crowd, pods, random(2) === 0 ? 'community' : 'channel');
      await streams?.admit(removal.key);
      await catalogue[name]({
        primary,
        cluster,
        crowd,
        pod: pods[target],
        pods,
        ms,
        remove: () => removal.carryOut(pods[other], () => streams?.frames.removed(removal.key.pubkey, other)),
      });
      await crowd.progress(pods, writesAfter);
      await audit(since);
      await Promise.all([removal.finish(), streams?.dismiss(removal.key)]);
      played.push(name);
    }
    // A later crash must not have taken what an earlier audit found.
    if (checker.violations.length === 0) await audit(0);
  } catch (error) {
    throw new Error(`${(error as Error).message}\n${logs()}`, { cause: error });
  } finally {
    for (const cleanUp of cleanUps) await cleanUp();
  }
  const acknowledged = [...checker.writes.values()].filter((write) => write.acknowledged).length;
  return { faults: played, sent: checker.writes.size, acknowledged, ...checker.counts, violations: checker.violations };
}
