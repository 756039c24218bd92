import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { readEvent } from '../../../schema/event.ts';
import { readFilters } from '../../../schema/filter.ts';
import { bodyJson } from '../../../schema/messages.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Holder } from '../../runtime/budget/holder.ts';
import type { Reader } from '../access/reader.ts';
import { countHistory, type Recipient, sendHistory } from '../query/history.ts';
import { CORS_HEADERS, jsonResponse } from '../transport/responses.ts';
import { bodyOf } from './body.ts';
import type { Caller } from './caller.ts';
import type { JsonHandler } from './calls.ts';
import type { HttpSlots, QueryItem } from './slots.ts';
import { readQueryItems } from './views.ts';

export async function postEvent(caller: Caller, input: unknown): Promise<Response | Refusal> {
  const event = readEvent(input);
  if (event instanceof Refusal) return event;
  const answer = await caller.publish(event);
  if (typeof answer === 'string') return jsonResponse({ event_id: event.id, accepted: true, message: answer });
  if (answer.prefix !== 'duplicate') return answer;
  return jsonResponse({ event_id: event.id, accepted: false, message: answer.message });
}

const NOT_A_LIST = invalid('the body must be a JSON array of filters');

/** Writes pages of events as one JSON array, at the pace of the client. */
class ArrayWriter implements Recipient {
  readonly stream = new PassThrough({ highWaterMark: 32 * 1024 });
  readonly holder: Holder;
  readonly #caller: Caller;
  #separator = '[';

  constructor(caller: Caller) {
    this.#caller = caller;
    this.holder = caller.holder;
  }

  get reader(): Reader {
    return this.#caller.reader;
  }

  get cancelled(): boolean {
    return this.#caller.cancelled;
  }

  page(_entries: unknown, bodies: readonly (Uint8Array | undefined)[]): Promise<void> | undefined {
    const parts: Buffer[] = [];
    for (const body of bodies) {
      if (!body) continue;
      parts.push(Buffer.from(this.#separator), bodyJson(body));
      this.#separator = ',';
    }
    if (this.stream.write(Buffer.concat(parts))) return undefined;
    const waiting = this.stream.writableLength + this.stream.readableLength;
    this.holder.hold(waiting);
    const settled = (): void => this.holder.hold(-waiting);
    return once(this.stream, 'drain', { signal: this.#caller.signal }).then(settled, settled);
  }

  end(): void {
    this.stream.end(this.#separator === '[' ? '[]' : ']');
  }
}

/** The events of the plain filters, newest first, and then each view's. */
async function answer(caller: Caller, items: readonly QueryItem[], writer: ArrayWriter): Promise<Refusal | undefined> {
  const plain = items.filter(({ view }) => !view).map(({ filter }) => filter);
  const sent = plain.length > 0 ? await sendHistory(caller.tenant, plain, writer) : undefined;
  if (sent instanceof Refusal) return sent;
  for (const { view } of items) {
    const bodies = (await view?.()) ?? [];
    if (bodies instanceof Refusal) {
      // As with plain filters, a channel that may not be read is left out, and the rest is served.
      if (items.length > 1 && (bodies.prefix === 'restricted' || bodies.prefix === 'auth-required')) continue;
      return bodies;
    }
    for (const body of bodies) await writer.page(undefined, [body]);
  }
  return undefined;
}

export const postQuery =
  (features: readonly HttpSlots[]): JsonHandler =>
  async (caller, input) => {
    const items = Array.isArray(input)
      ? (caller.spendOnValues(input) ?? readQueryItems(features, caller, input))
      : NOT_A_LIST;
    if (items instanceof Refusal) return items;
    const check = (): Refusal | undefined => caller.reader.check(items.map(({ filter }) => filter));
    const refusal = await caller.decide(check);
    if (refusal) return refusal;
    const writer = new ArrayWriter(caller);
    const outcome = caller.tenant.guard(answer(caller, items, writer)).then((result) => check() ?? result);
    // A failure gets its own status if nothing was ready before it. Later, it cuts the array short of its bracket.
    const early = await Promise.race([outcome, once(writer.stream, 'readable')]);
    if (early instanceof Refusal) return early;
    const body = bodyOf(writer.stream.on('error', () => undefined));
    void outcome.then((result) =>
      result instanceof Refusal ? writer.stream.destroy(new Error(result.message)) : writer.end(),
    );
    return new Response(body, { headers: { ...CORS_HEADERS, 'content-type': 'application/json' } });
  };

export async function postCount(caller: Caller, input: unknown): Promise<Response | Refusal> {
  const { tenant } = caller;
  const filters = Array.isArray(input)
    ? (caller.spendOnValues(input) ?? readFilters(input, tenant.view.limits, true))
    : NOT_A_LIST;
  if (filters instanceof Refusal) return filters;
  const refusal = await caller.decide(() => caller.reader.check(filters));
  if (refusal) return refusal;
  const count = await tenant.guard(countHistory(tenant, filters, caller));
  const result = caller.reader.check(filters) ?? count;
  return result instanceof Refusal ? result : jsonResponse({ count: result });
}
