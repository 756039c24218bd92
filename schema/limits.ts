import { z } from 'zod';

/** What a community accepts. Each one is enforced, and NIP-11 shows those that it has a name for. */
export const DEFAULT_LIMITS = {
  maxMessageBytes: 1024 * 1024,
  maxContentLength: 256 * 1024,
  maxTags: 10_000,
  maxSubscriptions: 1024,
  maxFilters: 50,
  maxFilterValues: 5000,
  maxSubidLength: 256,
  defaultLimit: 500,
  maxLimit: 2000,
  maxFutureSeconds: 900,
  maxChannelPastSeconds: 900,
  maxChannels: 100_000,
  maxBlobBytes: 50 * 1024 * 1024,
  maxImagePixels: 50_000_000,
  maxKeyStorageMb: 2048,
  maxStorageMb: 51_200,
  maxRepositories: 1000,
  maxRepositoryMb: 1024,
  maxPushBytes: 256 * 1024 * 1024,
  // For one member's key in ten seconds. Other classes, addresses and the whole community get multiples.
  rateConnections: 300,
  rateEvents: 1000,
  rateRequests: 3000,
  rateBytes: 16 * 1024 * 1024,
  rateMediaBytes: 512 * 1024 * 1024,
  // For one address: keys that are new here, and in a curated community, strangers' mentions.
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
