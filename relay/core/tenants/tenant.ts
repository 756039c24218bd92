import type { Channel } from '../../../schema/channel.ts';
import { uniqueNameOf } from '../../../schema/community.ts';
import { type EventTemplate, type NostrEvent, nowSeconds, serializeEvent } from '../../../schema/event.ts';
import { isEphemeral } from '../../../schema/kinds.ts';
import { toBody } from '../../../schema/messages.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { AccessDelta } from '../../../schema/workspace.ts';
import type { AcceptedEvent, Commit } from '../../../subsystems/store/index.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import { Activity } from '../../runtime/metrics/activity.ts';
import { signingKeyOf } from '../../runtime/seal.ts';
import { asAccepted, asFiltered } from '../access/accepted-event.ts';
import { CommunityAccess, type Plan, type Planner } from '../access/community-access.ts';
import { Reader } from '../access/reader.ts';
import type { AccessView } from '../access/view.ts';
import { catchUp, type Voucher } from '../access/voucher.ts';
import { CachedIndex } from '../cache/cached-index.ts';
import { indexCacheOf } from '../cache/index-cache.ts';
import { BusLink } from '../cluster/link.ts';
import { Delivery } from '../fanout/delivery.ts';
import type { LiveEvent, Span } from '../fanout/live-event.ts';
import type { Socket } from '../transport/transport.ts';
import type { Pod } from './pod.ts';
import { createSigner, type Sign } from './signer.ts';

const UNSURE_MS = 1000;

export interface TenantSlots {
  readonly name: string;
  /** Runs when a client's act has moved access on from `epoch`, before the client is answered. The act stands if it fails. */
  readonly afterAct?: (tenant: Tenant, epoch: number) => Promise<void>;
  /** The same one on each call for a community. */
  readonly voucher?: (access: CommunityAccess) => Voucher;
  /** Sees each ephemeral event that began on this pod. False holds it back, and the feature may `announce` it later. */
  readonly onEphemeral?: (tenant: Tenant, live: LiveEvent) => boolean;
}

/** What a connection has waiting: messages to read, requests to answer and bytes to send. */
export interface Backlog {
  readonly inbox: number;
  readonly query: number;
  readonly outbox: number;
}

/** An open socket of a community: a Nostr connection, or a peer in a huddle. */
export interface OpenSocket {
  readonly backlog?: Backlog;
  /** Whether an epoch that changed only these keys' access may have changed its own. */
  isConcerned(keys: ReadonlySet<string>): boolean;
  /** Called with such an epoch, before anything of that epoch is delivered. */
  accessChanged(): void;
  /** The pod can no longer tell whether a grant still holds. */
  accessUnknown(): void;
  /** The database has lost commits that it may have been shown, so it ends at once. */
  historyLost(): void;
  /** The pod is stopping. */
  leave(): void;
}

/** For work that signs as the community or acts for a client, and needs none of its connections. */
export type SigningAccess = CommunityAccess & Pick<Tenant, 'act' | 'sign' | 'signToStore'>;

/** One community on this pod: its access, with its connections, its delivery and its signing key. */
export class Tenant extends CommunityAccess {
  /** What ingest and queries share across communities. A feature takes its services where it is wired. */
  readonly pod: Pick<Pod, 'features' | 'errors' | 'verifier' | 'log' | 'throttle'>;
  /** Its name on the bus. */
  readonly name: string;
  /** For the work that it does for all its clients. Their holders are opened beside it. */
  readonly holder: Holder;
  readonly link: BusLink | undefined;
  readonly delivery: Delivery;
  readonly index: CachedIndex;
  readonly activity = new Activity();
  readonly connections = new Set<OpenSocket>();
  /** The reader that every connection is until it authenticates. */
  anonymous: Reader;
  usedAt = performance.now();
  readonly #pod: Pod;
  readonly #hooks: readonly TenantSlots[];
  #sign: Sign | undefined;

  constructor(pod: Pod, first: AccessDelta, view: AccessView) {
    super(pod.store, first, view);
    this.pod = pod;
    this.#pod = pod;
    this.#hooks = pod.features.filter(({ afterAct, onEphemeral }: TenantSlots) => afterAct || onEphemeral);
    this.name = uniqueNameOf(first.community);
    this.holder = pod.budget.open(first.community.hosts[0] ?? `community ${this.id}`);
    this.link = pod.bus && new BusLink(this, pod.bus);
    this.delivery = new Delivery(this.store, first.seq, this.holder, {
      asFiltered: (event, audience) => asFiltered(event, audience, this.view),
      wants: (audience) => this.link?.wants(audience) ?? true,
      hosts: () => this.view.community.hosts,
    });
    this.index = new CachedIndex(this, indexCacheOf(pod));
    this.anonymous = new Reader(this.view, []);
    this.view.vouchers = pod.features.flatMap(({ voucher }: TenantSlots) => voucher?.(this) ?? []);
  }

  /** Whether some of its events are for some readers only, by a grant that another pod could take away. */
  get gated(): boolean {
    return this.view.community.mode === 'members' || this.view.channels.length > 0;
  }

  isGated(audience: number): boolean {
    return audience > 0 || this.view.community.mode === 'members';
  }

  /** Whether the view is too old to say who is in this audience. Ephemeral events carry no proof that it is not. */
  isUnsureOf(audience: number): boolean {
    return this.isGated(audience) && performance.now() - this.confirmedAt > UNSURE_MS;
  }

  /** In a cluster, a gated read waits for a check of Postgres that began after it arrived, unless a lease spares it. */
  confirmForRead(): Promise<void> | undefined {
    return this.link && this.gated && this.store.lease.left <= 0 ? this.confirm() : undefined;
  }

  /** The same before a query, for which the index in memory needs such a check in any community. */
  checkForRead(): Promise<void> | undefined {
    return this.index.current() ? undefined : (this.index.check() ?? this.confirmForRead());
  }

  /** Only for `perCommunity`. */
  wire<State>(create: (tenant: Tenant, pod: Pod) => State): State {
    return create(this, this.#pod);
  }

  opened(connection: OpenSocket, socket: Socket): void {
    this.connections.add(connection);
    this.#pod.heartbeat.add(socket);
  }

  closed(connection: OpenSocket, socket: Socket): void {
    this.connections.delete(connection);
    this.#pod.heartbeat.delete(socket);
  }

  /** Logs a failure of the work, and resolves to a refusal instead. */
  guard<T>(work: Promise<T>): Promise<T | Refusal> {
    return this.#pod.errors.guard(work);
  }

  async tryConfirm(): Promise<boolean> {
    return (await this.guard(this.confirm())) === undefined;
  }

  /** Before a refusal for lack of access is final: a fresh view, and vouchers that have caught up with it. */
  async tryCatchUp(): Promise<boolean> {
    if (!(await this.tryConfirm())) return false;
    return !((await this.guard(Promise.resolve(catchUp(this.view.vouchers)))) instanceof Refusal);
  }

  /** `change`, for a client: a failure is a refusal, and features follow it up before it returns. */
  async act<Result>(actor: string, planner: Planner<Result>, command?: string): Promise<Result | Refusal> {
    const { epoch } = this.view;
    const result = await this.guard(this.change(actor, () => this.#withNotices(planner), command));
    if (this.view.epoch === epoch) return result;
    for (const { afterAct } of this.#hooks) if (afterAct) await this.guard(afterAct(this, epoch));
    return result;
  }

  async #withNotices<Result>(planner: Planner<Result>): Promise<Plan<Result> | Refusal> {
    const plan = await planner();
    if (plan instanceof Refusal || !plan.notices?.length) return plan;
    const created_at = nowSeconds();
    const signed = plan.notices.map(({ template, channel }) => this.signToStore({ ...template, created_at }, channel));
    return { ...plan, events: [...(plan.events ?? []), ...(await Promise.all(signed))] };
  }

  /** Signs as the community. */
  async sign(template: EventTemplate): Promise<NostrEvent> {
    const { verifier, settings } = this.#pod;
    this.#sign ??= createSigner(verifier, signingKeyOf(settings.secret as Buffer, this.view.community));
    return this.#sign(template);
  }

  /** Signs an event to store, in a channel or with none, in the community at large. */
  async signToStore(template: EventTemplate, channel?: Channel): Promise<AcceptedEvent> {
    const event = await this.sign(template);
    return asAccepted(event, serializeEvent(event), this.view, channel);
  }

  /** Fans out a batch that has taken effect. `commit` has an outcome for each event that is not ephemeral. */
  override committed(batch: readonly AcceptedEvent[], commit: Commit | undefined): void {
    const events: LiveEvent[] = [];
    let next = 0;
    for (const accepted of batch) {
      const { audience, implied } = accepted;
      const seq = isEphemeral(accepted.event.kind) && !accepted.unkept ? 0 : (commit as Commit).outcomes[next++];
      if (typeof seq !== 'number' || commit?.erased.has(seq)) continue;
      const event = implied.length > 0 ? asFiltered(accepted.event, audience, this.view) : accepted.event;
      const body = seq === 0 ? toBody(accepted.json) : this.store.remember(accepted, seq);
      const live = { event, seq, audience, body };
      if (seq !== 0 || this.#hooks.every(({ onEphemeral }) => onEphemeral?.(this, live) ?? true)) events.push(live);
    }
    this.activity.events += events.length;
    if (commit?.plain) {
      this.index.take(commit, events, commit.erased);
      this.link?.sendLog(commit, events, commit.erased);
    }
    this.announce(events, commit);
    if (commit) this.#pod.throttle.commits++;
  }

  /** Sends events that began on this pod to its own subscribers and to the other pods. */
  announce(events: readonly LiveEvent[], span: Span | undefined): void {
    if (this.lost) return;
    this.link?.send(events, span);
    this.delivery.publish(events, span);
  }

  /** Takes another pod's commit from the bus. */
  heard(span: Span, events: readonly LiveEvent[], removed: Iterable<number>): void {
    this.store.lease.end();
    this.index.take(span, events, removed);
  }

  protected override historyLost(): void {
    for (const connection of this.connections) connection.historyLost();
    this.link?.close();
  }

  protected override deliveredBelow(limit: number): number {
    return Math.max(this.delivery.highestBelow(limit), this.index.seq < limit ? this.index.seq : 0);
  }

  protected override accessChanged(affected: ReadonlySet<string> | 'everyone'): void {
    if (affected === 'everyone') this.anonymous = new Reader(this.view, []);
    for (const connection of this.connections) {
      if (affected === 'everyone' || connection.isConcerned(affected)) {
        connection.accessChanged();
      }
    }
  }
}
