import type { Cluster, TestPod } from '../../relay/test/support/cluster.ts';
import { startProxy, type TestProxy } from '../../relay/test/support/proxy.ts';
import type { NostrEvent } from '../../schema/event.ts';
import { seededRandom } from '../load/random.ts';
import { Crowd, KINDS, until } from './crowd.ts';

/** The second community's host, and the address of a balancer in front of the pods. */
const HOST = '127.0.0.1';
export const LINK_SETTINGS = { MERIDIAN_OUTGOING_ALLOW: HOST };

/** docs/links.md: 20 s to give up a silent connection, a lease of 6 s, and at most 32 s before the next try. */
const HEAL_MS = 60_000;
/** Its one writer for each pod is this many times slower than the crowd's. */
const SLOWER = 5;

const idsOf = (events: readonly NostrEvent[]): string => String(events.map(({ id }) => id).sort());

/**
 * A second community on the same pods, with a link that carries notes both ways. Its writers and listeners tell the
 * crowd's checker, so each side's listeners are owed the other's notes, once, and each side must have them all.
 */
export class LinkedCommunity {
  readonly #near: Crowd;
  readonly #far: Crowd;
  readonly #pods: readonly TestPod[];
  readonly #balancer: TestProxy;

  private constructor(near: Crowd, far: Crowd, pods: readonly TestPod[], balancer: TestProxy) {
    this.#near = near;
    this.#far = far;
    this.#pods = pods;
    this.#balancer = balancer;
  }

  static async create(cluster: Cluster, near: Crowd, pods: readonly TestPod[], slowdown = 1): Promise<LinkedCommunity> {
    const random = seededRandom('link');
    const far = new Crowd(await cluster.community('open', HOST), near.checker, random, SLOWER * slowdown, near);
    const balancer = await startProxy(() => {
      const ports = pods.flatMap(({ port }) => port ?? []);
      return ports[random(ports.length)];
    });
    return new LinkedCommunity(near, far, pods, balancer);
  }

  async connect(): Promise<void> {
    const far = this.#far;
    const terms = { name: 'far', direction: 'both', filter: { kinds: [KINDS.note] }, gated: ['community'] };
    await this.#manage('addlink', `ws://${HOST}:${this.#balancer.port}`, terms);
    for (const [index, pod] of this.#pods.entries()) {
      far.addWriter(pod, () => far.member.sign({ kind: KINDS.note }));
      far.addListener(pod, `a listener of the linked community on pod ${index}`, 'notes');
    }
    await far.listening();
  }

  /** Call it while the writers rest. It waits until both sides have the same of the notes sent since tick `since`. */
  async audit(since: number): Promise<void> {
    const { checker } = this.#near;
    const [pod] = this.#pods;
    const notes = [...checker.writes.values()].filter(
      ({ event, sentAt }) => sentAt > since && event.kind === KINDS.note,
    );
    let [here, there]: NostrEvent[][] = [[], []];
    let link: { state: string; error: string | null } | undefined;
    const healed = async (): Promise<boolean> => {
      [link] = await this.#manage<(typeof link)[]>('listlinks').catch(() => []);
      // A failover that lost commits pauses a link. Nothing else here may.
      if (link?.state === 'paused' && link.error?.includes('lost commits')) await this.#manage('resumelink', 'far');
      if (link?.state !== 'live') return false;
      [here, there] = await Promise.all([this.#near.find(pod, notes), this.#far.find(pod, notes)]);
      return idsOf(here) === idsOf(there);
    };
    await until('the link', healed, HEAL_MS).catch(() =>
      checker.report('diverged', `the link's ends have ${here.length} and ${there.length}: ${JSON.stringify(link)}`),
    );
    checker.queried('the linked community', notes, there);
    if (since === 0) checker.counts.crossed = there.length;
    await this.#far.listening();
  }

  async stop(): Promise<void> {
    await this.#far.stop();
    this.#balancer.close();
  }

  async #manage<Result>(method: string, ...params: unknown[]): Promise<Result> {
    const { community } = this.#near;
    const { json, text } = await community.call(this.#pods[0], '/', { as: community.owner, body: { method, params } });
    if (json?.result === undefined || json.error) throw new Error(`${method} answered ${text}`);
    return json.result;
  }
}
