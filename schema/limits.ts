import { z } from 'zod';

/** What a community accepts. Each one is enforced, and NIP-11 shows those that it has a name for. */
export const DEFAULT_LIMITS = {
  /** The bytes of a WebSocket message or an HTTP body. */
  maxMessageBytes: 1024 * 1024,
  /** The Unicode characters of an event's content. */
  maxContentLength: 256 * 1024,
  /** The tags of an event. */
  maxTags: 10_000,
  /** The subscriptions of a connection. */
  maxSubscriptions: 1024,
  /** The filters of a request. */
  maxFilters: 50,
  /** The values in all the lists of one filter. */
  maxFilterValues: 5000,
  /** The bytes of a subscription's id. */
  maxSubidLength: 256,
  /** The stored events that a filter without a `limit` gets. */
  defaultLimit: 500,
  /** The stored events that a filter with a `limit` can get. */
  maxLimit: 2000,
  /** How far ahead an event may be dated. */
  maxFutureSeconds: 900,
  /** How old a channel's event or a command may be. */
  maxChannelPastSeconds: 900,
  /** The community's channels, including direct and deleted ones. */
  maxChannels: 100_000,
  /** The bytes of an upload. */
  maxBlobBytes: 50 * 1024 * 1024,
  /** The pixels of an image that gets a thumbnail. */
  maxImagePixels: 50_000_000,
  /** The megabytes of one key's uploads. */
  maxKeyStorageMb: 2048,
  /** The megabytes of all the community's uploads. */
  maxStorageMb: 51_200,
  /** The repositories that have had a push. */
  maxRepositories: 1000,
  /** The megabytes of a repository's packs. */
  maxRepositoryMb: 1024,
  /** The bytes of a push. */
  maxPushBytes: 256 * 1024 * 1024,
  // For one member's key in ten seconds. Other classes, addresses and the whole community get multiples.
  /** New WebSockets, and each `AUTH`. */
  rateConnections: 300,
  /** Events sent. A command counts as five. */
  rateEvents: 1000,
  /** Blossom calls, HTTP calls with a body, and messages other than `EVENT`, `CLOSE` and `NEG-CLOSE`. */
  rateRequests: 3000,
  /** The bytes that the relay receives. */
  rateBytes: 16 * 1024 * 1024,
  /** The bytes of media that are uploaded, or downloaded through the pod. */
  rateMediaBytes: 512 * 1024 * 1024,
  /** The new keys of one address in an hour, and its other [allowances](public-relay.md#what-is-stopped-by-default). */
  strangersPerHour: 50,
};

export type Limits = typeof DEFAULT_LIMITS;

/** `storedMb` bounds events, uploads and repositories together. */
export type Ceilings = Partial<Limits> & { storedMb?: number };

export const LIMIT_NAMES = Object.keys(DEFAULT_LIMITS) as (keyof Limits)[];

export const HIGHEST_LIMIT = 2 ** 30;

/** Some limits by name, as numbers or as the digits that an operator typed. */
export const limitsSchema = z.partialRecord(z.enum(LIMIT_NAMES), z.coerce.number().int().min(1).max(HIGHEST_LIMIT));

/** A community's own choices over the defaults, none above the operator's ceiling. */
export function effectiveLimits(chosen: Partial<Limits>, ceilings: Limits): Limits {
  const limits = { ...DEFAULT_LIMITS, ...chosen };
  for (const name of LIMIT_NAMES) limits[name] = Math.min(limits[name], ceilings[name]);
  limits.defaultLimit = Math.min(limits.defaultLimit, limits.maxLimit);
  return limits;
}

/** The `rate` limits count over this long. */
export const WINDOW_MS = 10_000;
