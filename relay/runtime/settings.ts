import { homedir, totalmem } from 'node:os';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { EXIT, Failure } from '../../schema/failure.ts';
import { HOSTING_VARIABLES, hostingSettings } from '../../schema/hosting/settings.ts';
import { DEFAULT_LIMITS, HIGHEST_LIMIT, LIMIT_NAMES, limitsSchema } from '../../schema/limits.ts';
import { readSecrets } from '../../schema/sealed.ts';
import { addressList } from './addresses.ts';
import { threadsFor, usableCores } from './threads.ts';

export type Settings = ReturnType<typeof readSettings>;

type Environment = Record<string, string | undefined>;

const address = z.union([z.ipv4(), z.ipv6()]);
const decimal = z
  .string()
  .regex(/^\d*\.?\d+$/)
  .transform(Number);
const seconds = (usual: number) =>
  decimal.pipe(z.number().positive().max(3600)).default(usual).describe('a number above 0, up to 3600');
const commaList = z.string().transform((text) => text.split(',').map((item) => item.trim()));
const ranges = commaList
  .pipe(z.array(z.union([address, z.cidrv4(), z.cidrv6()])))
  .default([])
  .describe('IP addresses and CIDR ranges with commas between them, such as 127.0.0.1,10.0.0.0/8');
/** Several hosts with commas between them make no URL, so it is tried with each alone. */
const postgresUrl = z.string().refine((text) => {
  const [, before, hosts, after] = /^(postgres(?:ql)?:\/\/(?:[^/?#]*@)?)([^/?#]*)(.*)$/s.exec(text) ?? [];
  return hosts?.split(',').every((host) => URL.canParse(before + host + after));
});
const httpUrl = z
  .url({ protocol: /^https?$/ })
  .optional()
  .describe('an http:// or https:// URL');
const POSTGRES_URL = 'a URL such as postgres://USER:PASSWORD@HOST/DATABASE, with special characters percent-encoded';

/** Each description completes the sentence "NAME must be ...". No message quotes a value, since it may be a secret. */
export const variables = z.object({
  /** The address to listen on. Use `0.0.0.0` or `::` to accept connections from other machines. */
  MERIDIAN_BIND: z.union([address, z.hostname()]).default('127.0.0.1').describe('an IP address or a host name'),
  /** The port for WebSockets and HTTP. With `0`, the system picks a free one. */
  MERIDIAN_PORT: decimal.pipe(z.int().max(65535)).default(7447).describe('a whole number from 0 to 65535'),
  /** The folder for the embedded database, uploads and caches. @default [by user](settings.md#storage) */
  MERIDIAN_DATA_DIR: z.string().optional(),
  /** Connects to an [outside Postgres](database.md) as the runtime role. @default the embedded database */
  DATABASE_URL: postgresUrl.optional().describe(POSTGRES_URL),
  /** Connects as an administrator, for `meridian db init` and `db migrate` only. */
  MERIDIAN_ADMIN_DATABASE_URL: z
    .string()
    .transform((text) => text.trim().split(/[\s,]+(?=postgres(?:ql)?:\/\/)/))
    .pipe(z.array(postgresUrl))
    .default([])
    .describe(`${POSTGRES_URL}, or several with spaces between them`),
  /**
   * [Seals every stored key](backup.md#rotating-the-secret). **Keep a copy,** since the database is useless without it.
   * @default generated for the embedded database
   */
  MERIDIAN_SECRET: z
    .string()
    .refine(readSecrets)
    .optional()
    .describe('64 hex digits, as `openssl rand -hex 32` prints, or two such with a comma between them'),
  /** The bus that joins the pods of a [cluster](cluster.md). */
  REDIS_URL: z
    .url({ protocol: /^rediss?$/ })
    .optional()
    .describe('a redis:// or rediss:// URL'),
  /** An existing private bucket to use as [the object store](settings.md#the-object-store). */
  MERIDIAN_S3_BUCKET: z
    .string()
    .regex(/^[\w.-]{3,255}$/)
    .optional()
    .describe('the name of a bucket'),
  /** Another S3 server, on which the bucket is addressed by path. @default Amazon S3 */
  MERIDIAN_S3_ENDPOINT: httpUrl,
  /** Where clients reach the S3 server, for [direct downloads](media.md#downloads). */
  MERIDIAN_S3_PUBLIC_ENDPOINT: httpUrl,
  /** How many megabytes of packs each process keeps in `git-cache/`, besides those in use. */
  MERIDIAN_GIT_CACHE_MB: decimal.pipe(z.int().min(1)).default(4096).describe('a positive whole number'),
  /** How many requests may run `git` at once. A [small pod](budget.md#memory) runs fewer. */
  MERIDIAN_GIT_PROCESSES: decimal.pipe(z.int().min(1).max(1024)).default(16).describe('a whole number from 1 to 1024'),
  /** Turning this off lifts the [rate limits](access.md#rate-limits), which is meant for benchmarks. */
  MERIDIAN_RATE_LIMITS: z.enum(['on', 'off']).default('on').describe('on or off'),
  /** The command that starts a [write-policy plugin](public-relay.md#run-a-plugin). */
  MERIDIAN_WRITE_POLICY: z.string().optional(),
  /** How long the plugin may take to answer. */
  MERIDIAN_WRITE_POLICY_SECONDS: seconds(10),
  /** Whether the relay accepts [`permessage-deflate`](protocol.md#compression). */
  MERIDIAN_COMPRESSION: z.enum(['on', 'off']).default('on').describe('on or off'),
  /** How signatures are checked. `noble` uses only the audited `@noble/curves`, which is slower. */
  MERIDIAN_VERIFY: z.enum(['batch', 'noble']).default('batch').describe('batch or noble'),
  /** Which [library](architecture.md#transports) serves sockets. `auto` takes `uws` if it loads. */
  MERIDIAN_TRANSPORT: z.enum(['auto', 'uws', 'ws']).default('auto').describe('auto, uws or ws'),
  /** The [proxies](communities.md#behind-a-proxy) whose forwarding headers the relay believes. */
  MERIDIAN_TRUSTED_PROXIES: ranges,
  /** Private addresses that any user's URLs may reach. Otherwise they reach only public ones. */
  MERIDIAN_OUTGOING_ALLOW: ranges,
  /** The page that NIP-11 gives as `software`. */
  MERIDIAN_SOFTWARE_URL: httpUrl,
  /** The lowest level that is written to the [log](monitoring.md#logs). */
  MERIDIAN_LOG_LEVEL: z
    .enum(['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'])
    .default('info')
    .describe('trace, debug, info, warn, error, fatal or silent'),
  /** The time between pings on each WebSocket. */
  MERIDIAN_PING_SECONDS: seconds(30),
  /** The period over which SIGTERM closes connections. @default `10` with a bus, and otherwise `0` */
  MERIDIAN_DRAIN_SECONDS: decimal.pipe(z.number().max(3600)).optional().describe('a number from 0 to 3600'),
  /**
   * How much [memory](budget.md#memory) the pod and its git processes may use.
   * @default the machine's or the container's
   */
  MERIDIAN_MEMORY_MB: decimal.pipe(z.int().min(1)).default(machineMb).describe('a positive whole number'),
  /** The number of cores for which the pod starts worker threads. @default the machine's or the container's */
  MERIDIAN_CORES: decimal.pipe(z.int().min(1).max(1024)).default(usableCores).describe('a whole number from 1 to 1024'),
  /** The size of the [caches](architecture.md#caches). @default a sixteenth of the memory, from 32 to 4096 */
  MERIDIAN_CACHE_MB: decimal.pipe(z.int().min(1).max(65536)).optional().describe('a whole number from 1 to 65536'),
  /** How long a deleted community or repository, or an unproven domain, is kept. */
  MERIDIAN_DELETE_GRACE_DAYS: decimal.pipe(z.number().max(3650)).default(7).describe('a number from 0 to 3650'),
  /** The port on which `MERIDIAN_BIND` serves [metrics](monitoring.md). @default off */
  MERIDIAN_METRICS_PORT: decimal.pipe(z.int().max(65535)).optional().describe('a whole number from 0 to 65535'),
  /**
   * The [consumers](consumers.md#running-them) that this pod runs, with commas between them, or `none`.
   * @default all
   */
  MERIDIAN_CONSUMERS: commaList.transform((names) => names.filter((name) => name !== 'none')).optional(),
  /** How long a new entry of the audit chain waits for a [signed head](audit.md#signed-heads). */
  MERIDIAN_AUDIT_SECONDS: decimal.pipe(z.number().max(86_400)).default(60).describe('a number from 0 to 86400'),
  ...HOSTING_VARIABLES,
  /** The [highest limits](settings.md#ceilings) that a community may choose. @default the default limits */
  MERIDIAN_CEILINGS: commaList
    .transform((pairs) => pairs.map((pair) => pair.split(/\s*=\s*/)))
    .pipe(z.array(z.tuple([z.string(), z.string()])))
    .transform((pairs) => Object.fromEntries<unknown>(pairs))
    .pipe(limitsSchema)
    .default({})
    .describe(
      `name=value pairs with commas between them, each a whole number from 1 to ${HIGHEST_LIMIT} for ${LIMIT_NAMES.join(', ')}`,
    ),
});

export const VARIABLE_NAMES = Object.keys(variables.shape);

export function readSettings(env: Environment) {
  const result = variables.safeParse(Object.fromEntries(Object.entries(env).filter(([, value]) => value)));
  if (!result.success) {
    const names = new Set(result.error.issues.map((issue) => issue.path[0] as keyof typeof variables.shape));
    const lines = [...names].map((name) => `${name} must be ${variables.shape[name].description}.`);
    throw new Failure(EXIT.config, lines.join('\n'));
  }
  const given = result.data;
  if (given.DATABASE_URL && !given.MERIDIAN_SECRET) {
    throw new Failure(
      EXIT.config,
      'MERIDIAN_SECRET must be set with DATABASE_URL. Make one with `openssl rand -hex 32` and keep it: it seals the community keys.',
    );
  }
  const {
    MERIDIAN_S3_BUCKET: bucket,
    MERIDIAN_S3_ENDPOINT: endpoint,
    MERIDIAN_S3_PUBLIC_ENDPOINT: publicEndpoint,
  } = given;
  if (!bucket && (endpoint || publicEndpoint))
    throw new Failure(EXIT.config, 'MERIDIAN_S3_BUCKET must be set with an S3 endpoint.');
  const dataDir = resolve(given.MERIDIAN_DATA_DIR ?? defaultDataDir(env));
  const files = given.REDIS_URL ? undefined : { folder: join(dataDir, 'blobs') };
  return {
    bind: given.MERIDIAN_BIND,
    /** 0 asks the system for a free port. */
    port: given.MERIDIAN_PORT,
    dataDir,
    databaseUrl: given.DATABASE_URL,
    /** The first is for `databaseUrl`, and the others for shards on other servers. */
    adminDatabaseUrls: given.MERIDIAN_ADMIN_DATABASE_URL,
    /** Always there with `databaseUrl`. The embedded database otherwise keeps one in `dataDir`. */
    secret: given.MERIDIAN_SECRET ? readSecrets(given.MERIDIAN_SECRET) : undefined,
    redisUrl: given.REDIS_URL,
    /** None in a cluster without a bucket. */
    blobs: bucket
      ? { bucket, endpoint, publicEndpoint, region: env.AWS_REGION || env.AWS_DEFAULT_REGION || 'us-east-1' }
      : files,
    git: {
      folder: join(dataDir, 'git-cache'),
      cacheBytes: given.MERIDIAN_GIT_CACHE_MB * 2 ** 20,
      processes: given.MERIDIAN_GIT_PROCESSES,
    },
    rateLimits: given.MERIDIAN_RATE_LIMITS === 'on',
    writePolicy: given.MERIDIAN_WRITE_POLICY
      ? { command: given.MERIDIAN_WRITE_POLICY, timeoutMs: given.MERIDIAN_WRITE_POLICY_SECONDS * 1000 }
      : undefined,
    compression: given.MERIDIAN_COMPRESSION === 'on',
    verify: given.MERIDIAN_VERIFY,
    transport: given.MERIDIAN_TRANSPORT,
    trustedProxies: addressList(given.MERIDIAN_TRUSTED_PROXIES),
    /** What outgoing requests may reach besides public addresses. */
    outgoingAllow: addressList(given.MERIDIAN_OUTGOING_ALLOW),
    /** NIP-11's `software`. */
    softwareUrl: given.MERIDIAN_SOFTWARE_URL,
    logLevel: given.MERIDIAN_LOG_LEVEL,
    pingSeconds: given.MERIDIAN_PING_SECONDS,
    // A lone pod's clients have nowhere else to go, so it keeps them waiting no longer than it must.
    drainSeconds: given.MERIDIAN_DRAIN_SECONDS ?? (given.REDIS_URL ? 10 : 0),
    /** What the pod may use in all. */
    memoryBytes: given.MERIDIAN_MEMORY_MB * 2 ** 20,
    // The cache takes its share only as it fills.
    cacheBytes:
      (given.MERIDIAN_CACHE_MB ?? Math.round(Math.min(Math.max(given.MERIDIAN_MEMORY_MB / 16, 32), 4096))) * 2 ** 20,
    cores: given.MERIDIAN_CORES,
    threads: threadsFor(given.MERIDIAN_CORES, given.MERIDIAN_MEMORY_MB * 2 ** 20),
    deleteGraceSeconds: Math.round(given.MERIDIAN_DELETE_GRACE_DAYS * 86_400),
    ceilings: { ...DEFAULT_LIMITS, ...given.MERIDIAN_CEILINGS },
    /** None unless hosting is turned on. */
    hosting: hostingSettings(given),
    metricsPort: given.MERIDIAN_METRICS_PORT,
    /** The consumers that a pod runs. All of them, if not given. */
    consumers: given.MERIDIAN_CONSUMERS,
    auditSeconds: given.MERIDIAN_AUDIT_SECONDS,
  };
}

function machineMb(): number {
  return Math.floor(Math.min(totalmem(), process.constrainedMemory() || Infinity) / 2 ** 20);
}

function defaultDataDir(env: Environment): string {
  if (process.getuid?.() === 0) return '/var/lib/meridian';
  if (process.platform === 'darwin') return join(homedir(), 'Library/Application Support/meridian');
  return join(env.XDG_DATA_HOME || join(homedir(), '.local/share'), 'meridian');
}
