import { setTimeout as sleep } from 'node:timers/promises';
import type { Job } from '../../../schema/jobs.ts';
import type { Shard } from '../../../subsystems/store/index.ts';
import { tally } from '../../runtime/metrics/tally.ts';
import { CommunityAccess, type HistoryLost } from '../access/community-access.ts';
import { AccessView } from '../access/view.ts';
import type { Pod } from './pod.ts';
import { reinstate } from './reinstate.ts';
import { Tenant } from './tenant.ts';

/** How often a pod looks for what other processes did. Twice this is how late such an event can be. */
export const POLL_MS = 250;
const PATIENCE_MS = 1000;
const LOAD_PART_MS = 1;
/** A view that cannot be confirmed for this long is no ground for a gated subscription. */
const CUT_OFF_MS = 5000 - 2 * POLL_MS;
export const FORGET_MS = 10 * 60_000;

/**
 * The communities that this pod is serving, found by host and loaded on first use. Each is in one of these states:
 *
 * - In use, with connections or events under way: its view is confirmed at each poll. If that fails for `CUT_OFF_MS`,
 *   subscriptions that depend on a grant are ended.
 * - Idle: its view is confirmed when it is next asked for. After `FORGET_MS` it is unloaded.
 * - Lost, since the database lacks commits that it saw: what those denied is denied again, and it is unloaded.
 */
export class Tenants {
  readonly pod: Pod;
  readonly #isCommitting: (tenant: Tenant) => boolean;
  readonly #byId = new Map<number, Tenant>();
  readonly #byHost = new Map<string, Tenant>();
  /** Those with a poll under way, and since when each one's polls have gone unanswered. */
  readonly #checking = new Set<Tenant>();
  readonly #unconfirmedSince = new WeakMap<Tenant, number>();
  readonly #reading = new Map<number, Promise<Tenant | undefined>>();
  readonly #replacing = new Map<Tenant, Promise<void>>();

  constructor(pod: Pod, isCommitting: (tenant: Tenant) => boolean) {
    this.#isCommitting = isCommitting;
    this.pod = pod;
  }

  [Symbol.iterator](): Iterator<Tenant> {
    return this.#byId.values();
  }

  /** The community that has this host, in whatever state. A known host is still bound while Postgres is away. */
  async bind(host: string): Promise<Tenant | undefined> {
    let tenant = this.#byHost.get(host);
    // Before any wait: a community that is forgotten meanwhile would be handed out and never polled.
    if (tenant) tenant.usedAt = performance.now();
    // Only a community with connections is polled.
    const stale = tenant && (tenant.connections.size === 0 || tenant.view.community.state !== 'active');
    if (stale) await Promise.race([tenant?.tryConfirm(), sleep(PATIENCE_MS)]);
    if (tenant?.lost || !tenant?.view.community.hosts.includes(host)) {
      this.#byHost.delete(host);
      tenant = await this.#lookUp(host);
    }
    if (!tenant) return undefined;
    this.#byHost.set(host, tenant);
    return tenant;
  }

  /** The community that had this host when it was last bound. It is for charging, and decides nothing. */
  lastBound(host: string): Tenant | undefined {
    return this.#byHost.get(host);
  }

  /** Confirms the views that are in use, fills the gaps in their delivery, and forgets communities that nobody has asked for. */
  poll(): void {
    const now = performance.now();
    for (const tenant of this.#byId.values()) {
      tenant.link?.tidy(now);
      if (tenant.lost) {
        void this.pod.errors.guard(this.#replace(tenant, tenant.lost));
      } else if (tenant.connections.size > 0 || this.#isCommitting(tenant)) {
        tenant.usedAt = now;
        this.#check(tenant, now);
      } else if (now - tenant.usedAt > FORGET_MS) {
        this.#forget(tenant);
      } else if (
        tenant.view.community.state !== 'deleted' &&
        tenant.timeline < (tenant.router.shard.monitor.timeline ?? 0)
      ) {
        // Its view may be the only one that knows of a removal that was lost.
        this.#check(tenant, now);
      }
    }
  }

  /** Those of one shard. */
  on(shard: Shard): Tenant[] {
    return [...this].filter(({ router }) => router.shard === shard);
  }

  /** Makes a job's step of one that needs the job's community. It does nothing if that has been erased. */
  forJob(step: (tenant: Tenant, job: Job, error?: unknown) => Promise<void>) {
    return async (job: Job, error?: unknown): Promise<void> => {
      const tenant = await this.load(job.community);
      if (tenant) await step(tenant, job, error);
    };
  }

  /** The repair stops at the watermark from before this poll: commits since then are most likely being announced. */
  #check(tenant: Tenant, now: number): void {
    void this.pod.errors.guard(tenant.delivery.repair(tenant.confirmed));
    const since = this.#unconfirmedSince.get(tenant);
    if (since !== undefined && now - Math.max(since, tenant.confirmedAt) > CUT_OFF_MS) {
      for (const connection of tenant.connections) connection.accessUnknown();
    }
    if (this.#checking.has(tenant)) return;
    this.#checking.add(tenant);
    this.#unconfirmedSince.set(tenant, since ?? now);
    void tenant.tryConfirm().then((confirmed) => {
      this.#checking.delete(tenant);
      if (confirmed) this.#unconfirmedSince.delete(tenant);
    });
  }

  #forget(tenant: Tenant): void {
    this.#byId.delete(tenant.id);
    tenant.index.drop();
    tenant.holder.close();
    for (const [host, bound] of this.#byHost) if (bound === tenant) this.#byHost.delete(host);
  }

  #replace(tenant: Tenant, lost: HistoryLost): Promise<void> {
    const replacing =
      this.#replacing.get(tenant) ?? this.#recover(tenant, lost).finally(() => this.#replacing.delete(tenant));
    this.#replacing.set(tenant, replacing);
    return replacing;
  }

  async #recover(tenant: Tenant, { seen }: HistoryLost): Promise<void> {
    const { store, settings, log } = this.pod;
    const { id, router, view } = tenant;
    if (this.#byId.get(id) !== tenant) return;
    // A server that was restored with its memory has not begun a new timeline by itself.
    await router.shard.beginTimeline(Math.max(seen, view.epoch));
    const first = await store.directory.access(id, 0);
    const same = first?.community.self === view.community.self && first.community.state !== 'deleted';
    const found = same && (await reinstate(new CommunityAccess(store, first, settings.ceilings), view, seen));
    tally.historiesLost++;
    log.error(
      { code: 'history-lost', community: id, seen, ...found },
      `The database has lost commits of ${view.community.hosts[0] ?? 'a community'}, by a failover or a restore. ` +
        'Check its access: a removal that no running pod had seen is undone.',
    );
    this.#forget(tenant);
  }

  async #lookUp(host: string): Promise<Tenant | undefined> {
    const id = await this.pod.store.directory.lead(host);
    const tenant = id === undefined ? undefined : await this.load(id);
    return tenant?.view.community.hosts.includes(host) ? tenant : undefined;
  }

  /** After a restart all of a community's clients ask at once, and share one read of its grants. */
  #readOnce(id: number): Promise<Tenant | undefined> {
    const reading = this.#reading.get(id) ?? this.#read(id).finally(() => this.#reading.delete(id));
    this.#reading.set(id, reading);
    return reading;
  }

  async #read(id: number): Promise<Tenant | undefined> {
    const { budget, store, settings } = this.pod;
    const holder = budget.open(`community ${id}`);
    const pause = (): Promise<void> => holder.queue(LOAD_PART_MS);
    try {
      // A read keeps its connection through a pause, and several could take all those that check access.
      const first = await store.directory.access(id, 0, async () => (this.#reading.size > 1 ? undefined : pause()));
      if (!first) return undefined;
      const view = await AccessView.load(first, settings.ceilings, pause);
      const tenant = new Tenant(this.pod, first, view);
      this.#byId.set(id, tenant);
      return tenant;
    } finally {
      holder.close();
    }
  }

  /** The community with this number, in whatever state, with a view that is true as of this call. */
  async load(id: number): Promise<Tenant | undefined> {
    // A read that began before this call may have come too early to find it.
    const tenant = this.#byId.get(id) ?? (await this.#reading.get(id)) ?? (await this.#readOnce(id));
    if (!tenant) return undefined;
    tenant.usedAt = performance.now();
    // A new view too: reading the head ends an epoch whose time ran out while no pod was looking.
    await tenant.confirm().catch((error: unknown) => (tenant.lost ? undefined : Promise.reject(error)));
    if (!tenant.lost) return tenant;
    await this.#replace(tenant, tenant.lost);
    return this.load(id);
  }
}
