import { hasTag, type NostrEvent } from '../../../schema/event.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Budget } from '../../runtime/budget/budget.ts';
import type { CallHolder } from '../../runtime/budget/call.ts';
import { clientName } from '../access/client-name.ts';
import {
  asUnauthorized,
  checkToken,
  readAuthorization,
  type SignedRequest,
  spentUntil,
} from '../access/credentials.ts';
import { Reader } from '../access/reader.ts';
import { mayBeStale, UNAVAILABLE } from '../access/refusals.ts';
import type { Answer } from '../admission/admission.ts';
import { type Answered, Sender } from '../ingest/submission.ts';
import { type RateLimiter, valuesCost } from '../limits/rate-limiter.ts';
import type { Requester } from '../query/requester.ts';
import type { Origin } from '../tenants/origin.ts';
import type { Tenant } from '../tenants/tenant.ts';
import { refusalResponse } from '../transport/responses.ts';
import type { RouteContext } from './slots.ts';

/** The client of one HTTP request. It reads and writes through the same paths as a WebSocket. */
export class Caller implements Answered, Requester {
  readonly tenant: Tenant;
  readonly holder: CallHolder;
  /** Aborts when the client leaves, or the call is evicted. */
  readonly signal: AbortSignal;
  readonly origin: Origin;
  readonly request: Request;
  /** Whether its token has a `payload` tag. */
  signedBody = false;
  readonly #limiter: RateLimiter | undefined;
  readonly #sender: Sender;
  #reader: Reader;
  #answer: ((answer: Answer) => void) | undefined;

  constructor({ req, var: { tenant, origin, limiter, holder } }: RouteContext) {
    this.tenant = tenant;
    this.origin = origin;
    this.request = req.raw;
    this.#limiter = limiter;
    this.holder = holder;
    this.signal = holder.signal;
    this.#sender = new Sender(tenant, this, 'http', origin.address);
    this.#reader = tenant.anonymous;
  }

  get cancelled(): boolean {
    return this.signal.aborted;
  }

  get reader(): Reader {
    const { view } = this.tenant;
    if (this.#reader.epoch !== view.epoch) this.#reader = new Reader(view, this.#reader.authenticated);
    return this.#reader;
  }

  /** The key that the request has proved, if any. */
  get key(): string | undefined {
    return this.reader.authenticated[0];
  }

  header(name: string): string | undefined {
    return this.request.headers.get(name) ?? undefined;
  }

  /** The response that the work comes to. A refusal or a failure gets its status. */
  async respond(work: Promise<Response | Refusal>): Promise<Response> {
    const outcome = await this.tenant.guard(work);
    return outcome instanceof Refusal ? refusalResponse(outcome) : outcome;
  }

  /** Counts against the caller's rate limits. */
  spend(resource: Parameters<RateLimiter['spend']>[1], amount?: number): Refusal | undefined {
    return this.#limiter?.spend(this.reader.authenticated, resource, amount);
  }

  /** The event in an `Authorization` header, if it passes `check` and its signature is good. */
  async readToken(header: string, check: (event: NostrEvent) => Refusal | undefined): Promise<NostrEvent | Refusal> {
    const event = readAuthorization(header);
    if (event instanceof Refusal) return event;
    const refusal = check(event) ?? (await this.verify(event));
    return refusal ? asUnauthorized(refusal) : event;
  }

  verify(event: NostrEvent): Promise<Refusal | undefined> {
    return this.#sender.verify(event);
  }

  /** Call it only for a key that the request has proved. */
  actAs(key: string): void {
    this.#reader = new Reader(this.tenant.view, [key]);
    this.holder.belongTo(clientName(this.tenant.view, this.origin.address, [key]));
  }

  /** Takes a NIP-98 `Authorization` header, once. */
  async authenticate(header: string, request: SignedRequest): Promise<Refusal | undefined> {
    const { store, view } = this.tenant;
    const event = await this.readToken(header, (token) => checkToken(token, request, view.community));
    if (event instanceof Refusal) return event;
    const spending = this.inTurn('writes', () => store.spendToken(event.sig, spentUntil(event)));
    const fresh = await this.tenant.guard(spending);
    if (fresh instanceof Refusal) return fresh;
    if (!fresh) return new Refusal('auth-required', 'this token was already used');
    this.actAs(event.pubkey);
    this.signedBody = request.body.length === 0 || hasTag(event, 'payload');
    return undefined;
  }

  async inTurn<T>(pool: keyof Budget['pools'], work: () => Promise<T>): Promise<T> {
    return this.holder.budget.pools[pool].during(this.holder, work);
  }

  spendOnValues(filters: readonly unknown[]): Refusal | undefined {
    const cost = valuesCost(filters);
    return cost > 0 ? this.spend('requests', cost) : undefined;
  }

  /** Runs a decision, and once more on a fresh view if it refused for lack of access. */
  async decide(decision: () => Refusal | undefined): Promise<Refusal | undefined> {
    const failure = await this.tenant.guard(Promise.resolve(this.tenant.confirmForRead()));
    const refusal = failure ?? decision();
    if (!refusal || !mayBeStale(refusal)) return refusal;
    return (await this.tenant.tryCatchUp()) ? decision() : UNAVAILABLE;
  }

  async publish(event: NostrEvent): Promise<Answer> {
    const answer = new Promise<Answer>((resolve) => {
      this.#answer = resolve;
    });
    const keys = this.reader.authenticated;
    const limited = this.#limiter?.spendOn(keys, ['EVENT', event]);
    return (
      limited ??
      (await this.decide(() => this.holder.budget.thread.step(this.holder, () => this.#sender.submit(event, keys)))) ??
      answer
    );
  }

  answered(_event: NostrEvent, answer: Answer): void {
    this.#answer?.(answer);
  }
}
