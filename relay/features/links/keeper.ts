import { setTimeout as sleep } from 'node:timers/promises';
import { EXIT, Failure } from '../../../schema/failure.ts';
import type { Filter } from '../../../schema/filter.ts';
import type { ExtraStatements, Job } from '../../../schema/jobs.ts';
import { OutgoingError } from '../../../schema/outgoing.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { isLostLease } from '../../../subsystems/jobs/index.ts';
import { type Link, type LinkState, LinkStore, type Share } from '../../../subsystems/links/index.ts';
import { admissionOf } from '../../core/admission/admission.ts';
import { verifiedRulesFor } from '../../core/admission/verified-rule.ts';
import type { Pod } from '../../core/tenants/pod.ts';
import type { OpenSocket, Tenant } from '../../core/tenants/tenant.ts';
import type { TransferContext } from '../../core/transfer/context.ts';
import { Holder } from '../../runtime/budget/holder.ts';
import { backoff } from '../../runtime/jobs/queue.ts';
import { FULL } from '../hosting/index.ts';
import { type Keeper, loadSync, type Peer, readSyncFilter, type SyncCounts, syncKeyOf } from '../sync/index.ts';
import { agree, endShare } from './agreement.ts';
import { crossed } from './metrics.ts';
import { shareKeyOf, whyOver } from './share.ts';
import { openShareIntake, type ShareIntake } from './share-intake.ts';
import { allowedFor, checkLink, hostOf, isShare, keptHere, LinkPolicy } from './terms.ts';

const REPORT_MS = 4000;
const FIRST_PAUSE_MS = 1000;
const MOST_DOUBLINGS = 5;
const OFFER_CHECK_MS = 3_600_000;
/** How long the side that was first to agree waits for the other, each time and at most. */
const AGREEMENT = { ms: 100, times: 20 };
/** Its sockets, and the ids that it remembers. */
const LINK_BYTES = 2 * 1024 * 1024;
const LOST = 'the database lost commits in a failover or a restore';

/** The link is paused, removed or ended, so its job is done. */
const STOPPED = new Error('The link has stopped');
/** It is to be taken up again at once: by another pod, or on a fresh view. */
const HANDED_BACK = new Error('The link was handed back');

/** Its state may lag behind: the pod that agreed may have handed it back at once. */
const isOffer = ({ side, peerKey }: Link): boolean => side === 'offered' && peerKey === null;

/**
 * One connection of a stored link, under the lease of its job. When the pod dies, the lease lapses and another takes it.
 *
 * - `offered`, a share only: it waits until the peer greets it, and then asks the peer for its key.
 * - `starting`: it is new or was resumed, and no pod has connected yet.
 * - `catching-up`: it connects, subscribes, and compares the two sides.
 * - `live`: new events cross as they come. Every `REPORT_MS` it checks that all have, which gives its lag.
 * - `retrying`: it failed, and its job sleeps for a time that doubles. Then it is `catching-up` again.
 * - `paused`, until it is resumed, and for a share `ended`, for good: it has no job.
 */
export class LinkKeeper implements Keeper, OpenSocket {
  readonly holder: Holder;
  readonly allowed: Keeper['allowed'];
  readonly policy: LinkPolicy;
  intake: ShareIntake | undefined;
  readonly #tenant: Tenant;
  readonly #pod: Pod;
  readonly #job: Job;
  readonly #store: LinkStore;
  readonly #ending = new AbortController();
  #link: Link;
  #counts: SyncCounts | undefined;
  #state: LinkState;
  /** What its row has been told of the counts, and what it has yet to be told. */
  #reported = { received: 0, sent: 0 };
  #complaint: string | undefined;
  #reportedAt = 0;
  /** The epoch in which its terms last held, and the number up to which the log has lost nothing. */
  #epoch = -1;
  #checked: number;
  #wake: (() => void) | undefined;
  #woken = false;

  constructor(tenant: Tenant, pod: Pod, job: Job, link: Link) {
    this.#tenant = tenant;
    this.#pod = pod;
    this.#job = job;
    this.#link = link;
    this.#state = link.state;
    this.#checked = link.checked;
    this.#store = new LinkStore(tenant);
    const evicted = ({ cause }: Refusal): void => this.#ending.abort(new Failure(EXIT.tryLater, cause));
    this.holder = new Holder(pod.budget, tenant.holder.community, `link ${link.id}`, { evicted });
    this.allowed = allowedFor(link, pod.settings);
    this.policy = new LinkPolicy(tenant.view, link.gated, admissionOf(pod.features));
  }

  /** Runs until the connection ends, and then lets go of the job for as long as the cause calls for. */
  async run(stopping: AbortSignal): Promise<void> {
    const { signal } = this.#ending;
    for (const each of [stopping, this.#job.signal]) each.addEventListener('abort', () => this.leave(), { signal });
    // So that the pod confirms its view and delivers to it, as for any client.
    this.#tenant.connections.add(this);
    this.holder.hold(LINK_BYTES);
    const reporting = setInterval(() => this.#watch().catch((error) => this.#ending.abort(error)), REPORT_MS);
    const failure = await this.#connect().catch((error: unknown) => error);
    clearInterval(reporting);
    this.#ending.abort(failure);
    this.#tenant.connections.delete(this);
    this.holder.close();
    await this.#release(signal.reason);
  }

  async check(): Promise<void> {
    this.#ending.signal.throwIfAborted();
    const { view } = this.#tenant;
    const { epoch } = view;
    if (epoch === this.#epoch) return;
    const link = await this.#store.get(this.#link.id);
    // A view that is older than the row may lack a grant that the row relies on.
    await this.#tenant.confirm();
    if (!link || link.state === 'paused' || link.state === 'ended') throw STOPPED;
    if (link.author !== this.#link.author || link.created !== this.#link.created) throw HANDED_BACK;
    this.#link = link;
    const over = isShare(link) ? whyOver(view, link) : undefined;
    if (over) await this.#stop(over);
    const terms = isShare(link) ? undefined : checkLink(view, admissionOf(this.#pod.features), link);
    if (terms instanceof Refusal) await this.#stop(terms.cause);
    if (view.community.settings.full && link.direction !== 'push') throw new Failure(EXIT.tryLater, FULL.cause);
    if (!isShare(link)) this.policy.kept = new Set(keptHere(await this.#store.shares()).map(({ channel }) => channel));
    this.#epoch = epoch;
  }

  async idle(peer: Peer, flush: () => Promise<void>): Promise<void> {
    await this.check();
    await this.intake?.learnNames(peer);
    const began = performance.now();
    if (this.#state !== 'live' || began - this.#reportedAt >= REPORT_MS) {
      await this.#heedLoss();
      await flush();
      peer.ended.throwIfAborted();
      this.#state = 'live';
      await this.#job.advance(this.#report({ lagMs: performance.now() - began }));
    }
    if (!this.#woken && !peer.ended.aborted) {
      await new Promise<void>((resolve) => {
        const done = (): void => {
          clearTimeout(timer);
          peer.ended.removeEventListener('abort', done);
          resolve();
        };
        const timer = setTimeout(done, REPORT_MS + 1 - (performance.now() - this.#reportedAt));
        peer.ended.addEventListener('abort', done);
        this.#wake = done;
      });
    }
    [this.#woken, this.#wake] = [false, undefined];
  }

  isConcerned(): boolean {
    return true;
  }

  accessChanged(): void {
    this.#stir();
  }

  /** Nothing crosses without a fresh view anyway. */
  accessUnknown(): void {}

  historyLost(): void {
    this.leave();
  }

  leave(): void {
    this.#ending.abort(HANDED_BACK);
  }

  readonly #stir = (): void => {
    this.#woken = true;
    this.#wake?.();
  };

  async #connect(): Promise<unknown> {
    const [tenant, pod] = [this.#tenant, this.#pod];
    await this.#heedLoss();
    await this.check();
    if (isShare(this.#link) && !(await this.#agree(this.#link))) return undefined;
    const { id, url, direction, filter: conditions, gated } = this.#link;
    const { community, limits } = tenant.view;
    const secret = pod.settings.secret as Buffer;
    const secretKey = this.intake ? shareKeyOf(secret, community, id) : syncKeyOf(secret, community);
    const filter = readSyncFilter(conditions, limits);
    if (filter instanceof Refusal) throw new Failure(EXIT.failed, filter.cause);
    const { SyncLink, noSync, connect } = await loadSync();
    const [pull, push] = [direction !== 'push', direction !== 'pull'];
    const options = { url, pull, push, conditions, filter, gated, secretKey, full: false, keeper: this };
    this.#counts = noSync();
    this.#state = 'catching-up';
    await this.#job.advance(this.#report());
    const unlisten = push ? this.#listen(filter) : undefined;
    const link = new SyncLink(this.#context(), tenant, options, this.#counts);
    return connect(link, this.#ending.signal, false, () => {}).finally(unlisten);
  }

  /** Says whether the share can run. An offer that the peer knows nothing of goes on waiting. */
  async #agree(first: Share): Promise<boolean> {
    const { signal } = this.#ending;
    for (let times = 0; ; times++) {
      const theirs = await agree(this.#tenant, this.#pod, this.#link as Share, signal);
      await this.check();
      if (theirs === 'agreed') break;
      if (theirs === 'unknown' && isOffer(first)) return false;
      if (theirs === 'unknown') throw new Failure(EXIT.failed, `${hostOf(first)} does not know this share.`);
      if (times === AGREEMENT.times)
        throw new Failure(EXIT.tryLater, `${hostOf(first)} has not reached this community yet.`);
      await sleep(AGREEMENT.ms, undefined, { signal });
    }
    this.intake = await openShareIntake(this.#tenant, this.#link as Share, this.#stir);
    this.policy.takes = this.intake.takes;
    return true;
  }

  /** Wakes it for each new match, from this pod or over the bus. What it then pushes, it reads from the log. */
  #listen(filter: Filter): () => void {
    const { delivery, link: bus, confirmed } = this.#tenant;
    const listener = { filters: [filter], receive: ({ seq }: { seq: number }) => void (seq > 0 && this.#stir()) };
    const topics = bus?.topicsOf(listener.filters) ?? [];
    delivery.skipTo(confirmed);
    delivery.index.add(listener);
    void bus?.hold(topics);
    return () => {
      delivery.index.remove(listener);
      bus?.release(topics);
    };
  }

  #context(): TransferContext {
    const { store, verifier, features, settings } = this.#pod;
    return {
      store,
      verifier,
      community: this.#tenant.view.community,
      ceilings: settings.ceilings,
      admission: admissionOf(features),
      records: [],
      verifiedRules: (access) => verifiedRulesFor(features, access, this.#pod),
      report: (message) => (this.#complaint = message),
    };
  }

  /** A lost commit may have been this link's removal. An agreed share needs no such care: the pod removes its grant again. */
  async #heedLoss(): Promise<void> {
    const { confirmed } = this.#tenant;
    if (this.#link.peerKey === null && (await this.#store.lostHistoryAfter(this.#checked))) await this.#stop(LOST);
    this.#checked = Math.max(this.#checked, confirmed);
  }

  async #stop(cause: string): Promise<never> {
    const { id } = this.#link;
    if (isShare(this.#link)) await endShare(this.#tenant, id, cause);
    else await this.#job.advance((sql) => [this.#store.stop(sql, id, 'paused', cause)]);
    throw STOPPED;
  }

  /** The statement that tells its row what has happened since the last. */
  #report(more: { lagMs?: number; error?: string } = {}): ExtraStatements {
    const total = { received: this.#counts?.stored ?? 0, sent: this.#counts?.sent ?? 0 };
    const [received, sent] = [total.received - this.#reported.received, total.sent - this.#reported.sent];
    const said = more.error ?? this.#complaint;
    const error = said && this.#fitToShow(said);
    const progress = { state: this.#state, checked: this.#checked, received, sent, lagMs: more.lagMs, error };
    crossed.received += received;
    crossed.sent += sent;
    [this.#reported, this.#complaint, this.#reportedAt] = [total, undefined, performance.now()];
    return (sql) => [this.#store.report(sql, this.#link.id, progress)];
  }

  /** Every owner reads it, and the URL's path may hold a token. */
  #fitToShow(error: string): string {
    const { url } = this.#link;
    const bare = error.replaceAll(url.slice(new URL(url).origin.length), '/');
    return bare.replace(/[\p{Cc}\p{Cs}]/gu, ' ').slice(0, 500);
  }

  /** The other relay can keep the connection's own work waiting for ever. */
  async #watch(): Promise<void> {
    await this.check();
    if (this.#state === 'catching-up') await this.#job.advance(this.#report());
  }

  async #release(cause: unknown): Promise<void> {
    if (cause === STOPPED) return;
    if (isLostLease(cause)) throw cause;
    if (cause === HANDED_BACK) return this.#job.sleep(0, this.#report());
    const expected = cause instanceof Failure || cause instanceof OutgoingError;
    if (isOffer(this.#link)) {
      this.#state = 'offered';
      return this.#job.sleep(OFFER_CHECK_MS, this.#report({ error: expected ? cause.message : undefined }));
    }
    if (!expected) this.#pod.errors.report(cause);
    const failures = this.#state === 'live' ? 0 : this.#link.failures;
    const pause = backoff(FIRST_PAUSE_MS, 1 + Math.min(failures, MOST_DOUBLINGS));
    this.#state = 'retrying';
    const error = expected ? cause.message : 'The relay failed. See its log.';
    const { id, view } = this.#tenant;
    const line = `The link ${this.#link.id} of ${view.community.hosts[0]}: ${this.#fitToShow(error)}`;
    if (failures === 0) this.#pod.log.warn({ code: 'link-failed', community: id }, line);
    await this.#job.sleep(pause, this.#report({ error }));
  }
}
