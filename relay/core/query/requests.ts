import { countSearches, countValues, type Filter, readFilters } from '../../../schema/filter.ts';
import type { Limits } from '../../../schema/limits.ts';
import { countFrame, eoseFrame, eventHead, type Message } from '../../../schema/messages.ts';
import { asksForOrder, readOrderedFilters } from '../../../schema/order.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { MOST_SEARCHES } from '../../../schema/search.ts';
import { requestBytes } from '../../runtime/budget/costs.ts';
import { closedFrame } from '../../runtime/metrics/frames.ts';
import { UNAVAILABLE } from '../access/refusals.ts';
import { countHistory } from './history.ts';
import { querySlotsOf } from './slots.ts';
import { type Client, Subscription } from './subscription.ts';

/** One connection's queries take turns beyond this, so that a thousand of them cannot crowd out another client. */
const AT_ONCE = 4;
const MOST_VALUES = 250_000;
/** A stranger to a `members` community only waits for handshakes. */
const MOST_FOR_STRANGERS = 32;

const TOO_MANY = new Refusal('rate-limited', 'too many requests are under way; retry in 1 s');

export function readSubscriptionId(id: unknown, { maxSubidLength }: Limits): string | Refusal {
  if (typeof id === 'string' && id !== '' && Buffer.byteLength(id) <= maxSubidLength) return id;
  return new Refusal('invalid', `a subscription id must be a string of 1 to ${maxSubidLength} bytes`);
}

function readRequest([verb, subject, ...inputs]: Message, client: Client): { id: string; filters: Filter[] } | Refusal {
  const { limits } = client.tenant.view;
  const id = readSubscriptionId(subject, limits);
  if (id instanceof Refusal) return id;
  const ordered = verb === 'REQ' && inputs.some(asksForOrder) && querySlotsOf(client.tenant.pod).ordered;
  const filters = ordered ? readOrderedFilters(inputs, limits) : readFilters(inputs, limits, true);
  if (filters instanceof Refusal) return filters;
  const { reader } = client;
  return (verb === 'REQ' ? reader.checkSubscription(filters) : reader.check(filters)) ?? { id, filters };
}

/**
 * One connection's subscriptions, and the queue of their histories and its counts. A REQ starts at `subscribe`, and goes
 * on through `subscription.ts` and `history.ts` to `memory-scan.ts`, or else to `query.ts` and `filter-scan.ts`.
 */
export class Requests {
  readonly #client: Client;
  readonly #subscriptions = new Map<string, Subscription>();
  #waiting: Map<object, () => Promise<void>> | undefined;
  #running = 0;
  /** Requests that get one answer and are no subscription. */
  #answering = 0;
  /** How many values the filters of its subscriptions and counts hold. */
  #values = 0;

  constructor(client: Client) {
    this.#client = client;
  }

  get depth(): number {
    return this.#running + (this.#waiting?.size ?? 0);
  }

  subscribe(message: Message): Refusal | undefined {
    // The refusal's CLOSED ends an older subscription of the same id too.
    this.close(message[1]);
    const request = readRequest(message, this.#client);
    if (request instanceof Refusal) return request;
    const { tenant, reader } = this.#client;
    const { view, pod } = tenant;
    const most = Math.min(view.limits.maxSubscriptions, reader.isStranger ? MOST_FOR_STRANGERS : Infinity);
    if (this.#subscriptions.size >= most) return new Refusal('blocked', `a connection may have ${most} subscriptions`);
    const searches = countSearches(request.filters);
    if (searches > 0 && this.#searches + searches > MOST_SEARCHES) {
      return new Refusal('blocked', `a connection may have ${MOST_SEARCHES} open searches`);
    }
    const [{ kinds, limit }] = request.filters;
    const alone = request.filters.length === 1 && kinds?.size === 1 && limit > 0;
    const make = alone && querySlotsOf(pod).onRequest.get([...kinds][0]);
    if (make) return this.#answerWith(request.id, () => make(tenant, reader.keys, this.#client.holder));
    const full = this.#takeValues(request.filters);
    if (full) return full;
    const subscription = new Subscription(this.#client, request.id, request.filters);
    this.#subscriptions.set(request.id, subscription);
    if (!this.#answerAtOnce(subscription)) this.#load(subscription);
    return undefined;
  }

  count(message: Message): Refusal | undefined {
    const client = this.#client;
    const { tenant, outbox } = client;
    const request = readRequest(message, client);
    if (request instanceof Refusal) return request;
    if (this.#answering >= tenant.view.limits.maxSubscriptions) return TOO_MANY;
    const full = this.#takeValues(request.filters);
    if (full) return full;
    const requester = {
      holder: client.holder,
      askedAt: performance.now(),
      get reader() {
        return client.reader;
      },
      get cancelled() {
        return outbox.closed;
      },
    };
    this.#answering++;
    this.#inTurn(request, async () => {
      const counting = Promise.resolve(tenant.checkForRead()).then(() =>
        countHistory(tenant, request.filters, requester),
      );
      const count = await tenant.pod.errors.guard(counting);
      const result = client.reader.check(request.filters) ?? count;
      this.#answering--;
      this.#freeValues(request.filters);
      outbox.control(result instanceof Refusal ? this.#closed(request.id, result) : countFrame(request.id, result));
    });
    return undefined;
  }

  close(id: unknown): void {
    const subscription = this.#subscriptions.get(id as string);
    if (!subscription) return;
    subscription.close();
    this.#freeValues(subscription.filters);
    this.#subscriptions.delete(subscription.id);
    this.#waiting?.delete(subscription);
  }

  closeAll(): void {
    for (const id of this.#subscriptions.keys()) this.close(id);
    this.#waiting = undefined;
  }

  endAll(refusal: Refusal): void {
    for (const subscription of this.#subscriptions.values()) this.#end(subscription, refusal);
  }

  /** Ends the subscriptions that the reader may no longer have, and brings the others up to date with it. */
  recheck(): void {
    for (const subscription of this.#subscriptions.values()) {
      const refusal = this.#client.reader.checkSubscription(subscription.filters);
      if (refusal) this.#end(subscription, refusal);
      else if (subscription.readerChanged()) this.#load(subscription);
    }
  }

  #answerAtOnce(subscription: Subscription): boolean {
    try {
      return this.#running < AT_ONCE && subscription.answerFromMemory();
    } catch (error) {
      this.#client.tenant.pod.errors.report(error);
      this.#end(subscription, UNAVAILABLE);
      return true;
    }
  }

  #load(subscription: Subscription): void {
    this.#inTurn(subscription, async () => {
      const refusal = await this.#client.tenant.pod.errors.guard(subscription.run());
      if (refusal && !subscription.cancelled) this.#end(subscription, refusal);
    });
  }

  get #searches(): number {
    return countSearches([...this.#subscriptions.values()].flatMap(({ filters }) => filters));
  }

  /** A value takes far more memory than its text, so a connection's are bounded. The largest request always fits. */
  #takeValues(filters: readonly Filter[]): Refusal | undefined {
    const { maxFilters, maxFilterValues } = this.#client.tenant.view.limits;
    const most = Math.max(MOST_VALUES, maxFilters * maxFilterValues);
    const values = this.#values + countValues(filters);
    if (values > most) return new Refusal('blocked', `a connection's open requests may hold ${most} values`);
    const refusal = this.#client.holder.reserve(requestBytes(filters));
    if (!refusal) this.#values = values;
    return refusal;
  }

  #freeValues(filters: readonly Filter[]): void {
    this.#values -= countValues(filters);
    this.#client.holder.hold(-requestBytes(filters));
  }

  #answerWith(id: string, make: () => Promise<string | Refusal>): Refusal | undefined {
    const { tenant, outbox } = this.#client;
    if (this.#answering >= tenant.view.limits.maxSubscriptions) return TOO_MANY;
    this.#answering++;
    this.#inTurn({}, async () => {
      const json = await tenant.pod.errors.guard(make());
      this.#answering--;
      const frames =
        json instanceof Refusal ? [this.#closed(id, json)] : [`${eventHead(id)}${json}]`, eoseFrame(id, undefined)];
      for (const frame of frames) outbox.control(frame);
    });
    return undefined;
  }

  #end(subscription: Subscription, refusal: Refusal): void {
    this.close(subscription.id);
    this.#client.outbox.control(this.#closed(subscription.id, refusal));
  }

  #closed(id: string, refusal: Refusal): string {
    return closedFrame(id, this.#client.tenant.activity.note(refusal));
  }

  #inTurn(owner: object, work: () => Promise<void>): void {
    if (this.#running < AT_ONCE) {
      void this.#work(work);
      return;
    }
    this.#waiting ??= new Map();
    this.#waiting.set(owner, work);
  }

  async #work(first: () => Promise<void>): Promise<void> {
    this.#running++;
    await first();
    while (this.#waiting?.size) {
      const [[owner, work]] = this.#waiting;
      this.#waiting.delete(owner);
      await work();
    }
    this.#running--;
  }
}
