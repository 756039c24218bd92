import { signal } from '@preact/signals';
import type { Filter as PlainFilter } from 'nostr-tools/filter';
import type { NostrEvent } from '../../../../schema/event.ts';
import { Kind } from '../../../../schema/kinds.ts';
import { Refused } from './http.ts';
import { type Draft, me, sign } from './session.ts';

export type Filter = PlainFilter & { before_id?: string; search_mode?: 'prefix' };

export interface Listener {
  /** The filters have been sent, as they are again on each new connection. */
  began?(): void;
  event(event: NostrEvent): void;
  /** History has ended, as it does again after each new connection. `more` says that a limit left some out. */
  ended?(more: boolean): void;
  closed?(refusal: Refused): void;
}

const LONGEST_PAUSE_MS = 10_000;
/** The relay ends subscriptions with this prefix while it cannot reach its database. */
const PASSING = 'error';

export const ADDRESS = location.origin.replace(/^http/, 'ws');
/** Why the connection is not as it should be. */
export const connectionProblem = signal<string>();

const subscriptions = new Map<string, { filters: Filter[]; listener: Listener }>();
const unanswered = new Map<string, { event: NostrEvent; settle(refusal?: Error): void }>();
let socket: WebSocket | undefined;
let ready = false;
let failures = 0;
let serial = 0;
let retry: number | undefined;

function send(...message: unknown[]): void {
  if (ready) socket?.send(JSON.stringify(message));
}

function ask(id: string): void {
  const { filters, listener } = subscriptions.get(id) ?? {};
  listener?.began?.();
  if (filters) send('REQ', id, ...filters);
}

/** The relay holds what follows an AUTH until it has the outcome, so nothing waits for that here. */
async function begin(own: WebSocket, challenge: string): Promise<void> {
  const tags = [
    ['relay', ADDRESS],
    ['challenge', challenge],
  ];
  const settle = (refusal?: Error): void => {
    if (socket === own) connectionProblem.value = refusal && `You could not be signed in: ${refusal.message}`;
  };
  settle();
  const auth = me.peek() ? await sign({ kind: Kind.clientAuth, tags }).catch(settle) : undefined;
  if (socket !== own || own.readyState !== WebSocket.OPEN) return;
  [ready, failures] = [true, 0];
  if (auth) send('AUTH', auth);
  for (const [id, { event }] of unanswered) {
    if (event.kind === Kind.clientAuth) unanswered.delete(id);
    else send('EVENT', event);
  }
  if (auth) unanswered.set(auth.id, { event: auth, settle });
  for (const id of subscriptions.keys()) ask(id);
}

function receive(own: WebSocket, [verb, id, first, second]: [string, string, unknown, unknown]): void {
  const listener = subscriptions.get(id)?.listener;
  if (verb === 'AUTH') void begin(own, id);
  if (verb === 'EVENT') listener?.event(first as NostrEvent);
  if (verb === 'EOSE') listener?.ended?.(Array.isArray(first) && first.includes('more'));
  if (verb === 'CLOSED') {
    const refusal = new Refused(String(first));
    listener?.closed?.(refusal);
    if (refusal.prefix === PASSING) setTimeout(ask, LONGEST_PAUSE_MS / 4, id);
  }
  if (verb === 'OK') {
    unanswered.get(id)?.settle(first ? undefined : new Refused(String(second)));
    unanswered.delete(id);
  }
}

export function reconnect(): void {
  clearTimeout(retry);
  socket?.close();
  ready = false;
  const own = new WebSocket(`${ADDRESS}/?hints=1`);
  socket = own;
  own.onmessage = ({ data }) => socket === own && receive(own, JSON.parse(data));
  own.onclose = () => {
    if (socket !== own) return;
    ready = false;
    connectionProblem.value = 'The connection to the relay was lost. Trying again…';
    retry = window.setTimeout(reconnect, Math.min(LONGEST_PAUSE_MS, 250 * 2 ** failures++) * (0.5 + Math.random() / 2));
  };
}

// A connection cannot give up a key, so another key takes another connection.
me.subscribe(() => {
  for (const { settle } of unanswered.values()) settle(new Error('You signed out.'));
  unanswered.clear();
  if (socket) reconnect();
});

/** It lasts across connections, until the function that it returns is called. */
export function subscribe(filters: Filter[], listener: Listener): () => void {
  const id = String(++serial);
  subscriptions.set(id, { filters, listener });
  if (!socket) reconnect();
  ask(id);
  return () => {
    subscriptions.delete(id);
    send('CLOSE', id);
  };
}

const LARGEST_PAGE = 2000;

/** The stored events, in the relay's order. */
export function query(...filters: Filter[]): Promise<{ events: NostrEvent[]; more: boolean }> {
  const found = new Map<string, NostrEvent>();
  let stop: () => void;
  return new Promise<{ events: NostrEvent[]; more: boolean }>((resolve, reject) => {
    stop = subscribe(filters, {
      event: (event) => found.set(event.id, event),
      ended: (more) => resolve({ events: [...found.values()], more }),
      closed: reject,
    });
  }).finally(() => stop());
}

/** Every stored match of a filter, in as many pages as the relay's limit takes. */
export async function queryAll(filter: Filter): Promise<NostrEvent[]> {
  const all: NostrEvent[] = [];
  for (let cursor = {}; ; ) {
    const { events, more } = await query({ ...filter, ...cursor, limit: LARGEST_PAGE });
    all.push(...events);
    const last = events.at(-1);
    if (!more || !last) return all;
    cursor = { until: last.created_at, before_id: last.id };
  }
}

/** Resolves once the relay has it. If the connection drops first, it is sent again on the next. */
export async function publish(draft: Draft): Promise<NostrEvent> {
  const event = await sign(draft);
  if (!socket) reconnect();
  return new Promise((resolve, reject) => {
    const twin = unanswered.get(event.id);
    unanswered.set(event.id, {
      event,
      settle(refusal) {
        twin?.settle(refusal);
        if (refusal) reject(refusal);
        else resolve(event);
      },
    });
    if (!twin) send('EVENT', event);
  });
}
