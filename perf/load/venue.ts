// For harnesses that read and check their answers: the tests' plain client, with keys that sign quickly.

import { deepStrictEqual, equal } from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '../../relay/test/support/client.ts';
import { type CallOptions, call } from '../../relay/test/support/http.ts';
import type { Key } from '../../relay/test/support/keys.ts';
import { type NostrEvent, nowSeconds, type Tag } from '../../schema/event.ts';
import { Kind } from '../../schema/kinds.ts';
import type { OwnRelay } from '../relays/meridian.ts';
import { createCommunity, OWNER } from './community.ts';
import { createSigner, type Key as Throwaway, throwawayKeys } from './signer.ts';

/** Within what a relay holds for one connection. */
const EVENTS_IN_FLIGHT = 1000;

const sign = createSigner(randomUUID());
const keys = throwawayKeys(randomUUID());

export function signing(key: Throwaway): Key {
  return {
    pubkey: key.pubkey,
    secret: Buffer.from(key.secret.toString(16).padStart(64, '0'), 'hex'),
    sign: (template) => sign(key, { kind: 1, created_at: nowSeconds(), tags: [], content: randomUUID(), ...template }),
  };
}

export const owner = signing(OWNER);
export const newcomer = (): Key => signing(keys.next().value);
export const times = <Item>(count: number, make: (index: number) => Item): Item[] =>
  Array.from({ length: count }, (_, index) => make(index));
export const pTags = (people: readonly Key[]): Tag[] => people.map(({ pubkey }) => ['p', pubkey]);

/** The header that lets a key upload or get a blob. */
export function blossomToken(verb: 'upload' | 'get', sha256: string, key = owner): { authorization: string } {
  const tags = Object.entries({ t: verb, x: sha256, expiration: String(nowSeconds() + 600) });
  return { authorization: `Nostr ${btoa(JSON.stringify(key.sign({ kind: Kind.blossomAuth, tags })))}` };
}

/** Sends events without waiting for each, and throws unless all are accepted as new. */
export async function publish(client: Client, events: readonly NostrEvent[]): Promise<void> {
  let sent = 0;
  for (let answered = 0; answered < events.length; answered++) {
    while (sent < Math.min(events.length, answered + EVENTS_IN_FLIGHT)) client.send('EVENT', events[sent++]);
    const [, , ok, message] = await client.take(([verb]) => verb === 'OK');
    if (!ok || message.startsWith('duplicate:')) throw new Error(`an event was answered with "${message}"`);
  }
}

/** A community as its users reach it. The relay may be replaced by one on the same data. */
export class Venue {
  readonly host: string;
  readonly #on: { relay: OwnRelay };

  private constructor(on: { relay: OwnRelay }, host: string) {
    this.#on = on;
    this.host = host;
  }

  static async create(on: { relay: OwnRelay }, name: string, mode: 'open' | 'members'): Promise<Venue> {
    return new Venue(on, (await createCommunity(on.relay, name, mode)).urls[0].hostname);
  }

  get port(): number {
    return this.#on.relay.port;
  }

  async connect(as?: Key): Promise<Client> {
    const client = await Client.connect(this.port, { host: this.host });
    if (as) deepStrictEqual(await client.auth(as), { ok: true, message: '' });
    return client;
  }

  /** The body of an HTTP call that must succeed. */
  async text(path: string, options: Omit<CallOptions, 'host'>): Promise<string> {
    const { status = 0, text } = await call(this.port, path, { ...options, host: this.host });
    if (status >= 300) throw new Error(`${path} answered ${status}: ${text}`);
    return text;
  }

  async call<Answer>(path: string, options: Omit<CallOptions, 'host'>): Promise<Answer> {
    return JSON.parse(await this.text(path, options));
  }

  /** Consumers give way to a burst, so an idle moment after one does not mean that they are done. */
  async caughtUp(): Promise<void> {
    const lags = (): Promise<Record<string, { lag_seconds: number }>> => this.call('/lag', { as: owner });
    while (Object.values(await lags()).some((lag) => lag.lag_seconds > 0)) await sleep(200);
  }

  /** Calls a NIP-86 method as the owner. */
  async manage<Result>(method: string, ...params: unknown[]): Promise<Result> {
    const answer = await this.call<{ result: Result; error?: string }>('/', { as: owner, body: { method, params } });
    equal(answer.error, undefined);
    return answer.result;
  }
}

/** Publishes one event at a time until the work ends, and resolves to the milliseconds from each EVENT to its OK. */
export async function waitsDuring(
  client: Client,
  work: Promise<unknown>,
  pauseMs: number,
  next: (serial: number) => NostrEvent,
): Promise<number[]> {
  let working = true;
  const waits: number[] = [];
  void Promise.allSettled([work]).then(() => (working = false));
  for (; working; await sleep(pauseMs)) {
    const [event, sent] = [next(waits.length), performance.now()];
    await publish(client, [event]);
    waits.push(performance.now() - sent);
  }
  await work;
  return waits;
}
