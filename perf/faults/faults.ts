import { setTimeout as sleep } from 'node:timers/promises';
import { moveClock } from '../../relay/test/support/clock.ts';
import type { Cluster, TestPod } from '../../relay/test/support/cluster.ts';
import { asSuperuser } from '../../relay/test/support/postgres.ts';
import { startReplica, type TestPrimary } from '../../relay/test/support/replica.ts';
import { type Crowd, until } from './crowd.ts';

export interface Stage {
  readonly primary: TestPrimary;
  readonly cluster: Cluster;
  readonly crowd: Crowd;
  /** The pod that this fault is for, if it is for one. */
  readonly pod: TestPod;
  readonly pods: readonly TestPod[];
  /** How long the fault lasts at the least. */
  readonly ms: number;
  /** Removes a member through another pod, and tests the removal. Call it at the worst moment that Postgres is up. */
  remove(): Promise<void>;
}

/** Breaks something while the crowd works, and mends it. */
export type Fault = (stage: Stage) => Promise<void>;

const lasting = ({ ms, remove }: Stage): Promise<unknown> => Promise.all([sleep(ms), remove()]);

/** What docs/cluster.md promises, and for the cut-off a second more, since the pod shares its machine. */
const LOCK_MS = 10_000;
const CUT_OFF_MS = 6000;

const MID_MESSAGE = `
  select from pg_stat_activity where state = 'active' and wait_event = 'ClientRead' and backend_xid is not null`;

/** The writers rest until the pods answer under a read lease, and go on once `then` has broken something. */
function underLease({ crowd, cluster }: Stage, then: () => unknown): Promise<void> {
  const { id } = crowd.community;
  const leases = () =>
    cluster.store.reads`select from heads where community = ${id} and leased_to = '*'`.catch(() => []);
  return crowd.quietly(async () => {
    crowd.eager = true;
    await until('the pods to take leases', async () => (await leases()).length > 0);
    await then();
    crowd.eager = false;
  });
}

export const FAULTS = {
  async 'kill-pod'(stage) {
    await stage.pod.process.kill();
    await lasting(stage);
    await stage.pod.start();
  },
  /** Between commit and publish: the pod acknowledges events while nothing that it sends reaches the bus. */
  async 'kill-pod-unpublished'(stage) {
    const { pod, crowd } = stage;
    pod.bus.hold();
    await crowd.progress([pod], 10);
    await pod.process.kill();
    pod.bus.reset();
    await lasting(stage);
    await pod.start();
  },
  async 'restart-bus'(stage) {
    await stage.cluster.redis.kill();
    await lasting(stage);
    await stage.cluster.redis.start();
  },
  /** What it held comes late, when the log has already brought it. */
  async 'freeze-bus'(stage) {
    stage.cluster.redis.freeze();
    await lasting(stage);
    stage.cluster.redis.thaw();
  },
  /** Only Postgres can tell the holders that somebody writes. */
  async 'lose-bus-under-lease'(stage) {
    const { crowd, cluster, pod, pods } = stage;
    const [writer, ...readers] = await Promise.all([pod, ...pods].map((door) => crowd.connect(door, crowd.member)));
    await underLease(stage, async () => {
      cluster.redis.freeze();
      for (const reader of readers) await crowd.read(reader, 'a pod');
      await crowd.write(writer, pod, crowd.message());
      await Promise.all(readers.map((reader, index) => crowd.read(reader, `pod ${index}`)));
    });
    await Promise.all([writer, ...readers].map((client) => client.close()));
    await lasting(stage);
    cluster.redis.thaw();
  },
  async 'freeze-pod-under-lease'(stage) {
    const { pid } = stage.pod.process;
    await underLease(stage, () => process.kill(pid, 'SIGSTOP'));
    await lasting(stage);
    process.kill(pid, 'SIGCONT');
  },
  async 'crash-postgres'({ primary, ms, remove }) {
    await primary.server.kill();
    await sleep(ms);
    await primary.server.start();
    await remove();
  },
  async 'promote-synchronous-replica'({ primary, crowd, pods, ms, remove }) {
    const replica = await startReplica(primary.server, true);
    await Promise.all([sleep(ms), crowd.progress(pods, 5)]);
    await primary.failOver(replica);
    await remove();
  },
  /** The pod is paused meanwhile, so the new history has passed the lost one before it looks. */
  async 'promote-lagging-replica'({ primary, crowd, pod, pods, ms, remove }) {
    const replica = await startReplica(primary.server);
    const complete = crowd.checker.now();
    await replica.fallBehind();
    await Promise.all([sleep(ms), crowd.progress(pods, 5)]);
    process.kill(pod.process.pid, 'SIGSTOP');
    await primary.server.kill();
    crowd.checker.failedOver(complete);
    await primary.failOver(replica);
    const others = pods.filter((other) => other !== pod);
    await Promise.all([sleep(ms), crowd.progress(others, 20)]);
    process.kill(pod.process.pid, 'SIGCONT');
    await remove();
  },
  /** Postgres has run the first statement of a deletion, under the community's lock, and waits for the rest. */
  async 'silence-mid-commit'({ primary, crowd, pod, pods, remove }) {
    const deletion = crowd.member.sign({ kind: 5, tags: [['e', '0'.repeat(64)]] });
    const client = await crowd.connect(pod, crowd.member);
    const cut = pod.database.cutShort(deletion.id, 100);
    client.send('EVENT', deletion);
    await cut;
    await until(
      'Postgres to wait for the rest',
      async () => (await asSuperuser(primary.server, MID_MESSAGE)).length > 0,
    );
    const began = performance.now();
    await pod.process.kill();
    await Promise.race([
      crowd
        .progress(
          pods.filter((other) => other !== pod),
          10,
        )
        .catch(() => undefined),
      sleep(LOCK_MS, undefined, { ref: false }),
    ]);
    if (performance.now() - began > LOCK_MS) crowd.checker.late("a dead pod's lock was not freed");
    pod.database.reset();
    await remove();
    await pod.start();
  },
  /** An hour ahead and back, and then the pod loses Postgres. */
  async 'jump-clock'({ crowd, pod, ms, remove }) {
    const { watch } = crowd.listen(await crowd.connect(pod, crowd.member), 'a listener on that pod', 'channel');
    await until('it to subscribe', () => Number.isFinite(watch.liveAt));
    moveClock(pod.process.pid, 'ahead');
    await sleep(Math.max(ms, 600));
    moveClock(pod.process.pid, 'back');
    pod.database.hold();
    const cutOff = until('the cut-off', () => watch.ended, CUT_OFF_MS);
    await Promise.all([remove(), cutOff.catch(() => crowd.checker.late('a gated subscription outlived its cut-off'))]);
    pod.database.release();
  },
  /** From Postgres alone, so that the bus still brings it events which its view is too old for. */
  async 'cut-pod-off'(stage) {
    stage.pod.database.hold();
    await lasting(stage);
    stage.pod.database.release();
  },
  async 'isolate-pod'(stage) {
    const ways = [stage.pod.database, stage.pod.bus];
    for (const way of ways) way.hold();
    await lasting(stage);
    for (const way of ways) way.release();
  },
} satisfies Record<string, Fault>;

/** For a run with a link, since nothing outside tells which pod keeps it. */
export const LINK_FAULTS = {
  async 'kill-pods-in-turn'({ pods, ms, remove }) {
    for (const pod of pods) {
      await pod.process.kill();
      await sleep(ms / pods.length);
      await pod.start();
    }
    await remove();
  },
} satisfies Record<string, Fault>;
