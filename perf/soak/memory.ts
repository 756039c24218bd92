import { metrics } from '../../relay/test/support/metrics.ts';
import { quantile } from '../load/statistics.ts';
import type { OwnRelay } from '../relays/meridian.ts';
import { descendantsKb } from '../relays/processes.ts';
import type { Probed } from './probe.ts';

/** The smallest default. The mix fills it in about five minutes, where a large machine's would fill for hours. */
const CACHE_MB = 32;

export const SETTINGS = {
  MERIDIAN_RATE_LIMITS: 'on',
  MERIDIAN_CACHE_MB: String(CACHE_MB),
  MERIDIAN_METRICS_PORT: '0',
  MERIDIAN_OUTGOING_ALLOW: '127.0.0.1',
  NODE_OPTIONS: `--expose-gc --import=${new URL('probe.js', import.meta.url)}`,
};

/** How many megabytes each may grow. V8's young generation alone moves by 32, and the cache's buffers in steps of 4. */
const ALLOWED = { rss: 32, liveHeap: 2, liveBuffers: 8, postgresPrivate: 16 };

export const RULE =
  `The first third of the run is warm-up, in which the event cache (${CACHE_MB} MB) fills. Memory is flat if no ` +
  'median of the last third exceeds that of the middle third by more than is allowed, plus what the cached index ' +
  'grew by, which fills and is dropped in turn. Each sample forces a ' +
  "collection, and `live` is what survives it. Postgres's shared buffers fill with data up to a fixed size, and are " +
  'not judged.';

/** In megabytes. */
export type Memory = Record<keyof typeof ALLOWED | 'heap' | 'indexCache' | 'postgresShared', number>;

export interface Finding {
  name: string;
  middle: number;
  last: number;
  allowed: number;
  flat: boolean;
}

export async function sampleMemory({ greeting, pids }: OwnRelay): Promise<Memory> {
  const port = /The probe is on port (\d+)/.exec(greeting)?.[1];
  const { before, collected } = (await (await fetch(`http://127.0.0.1:${port}`)).json()) as Probed;
  const mb = (bytes: number): number => Number((bytes / 2 ** 20).toFixed(2));
  return {
    rss: mb(before.rss),
    heap: mb(before.heapUsed),
    liveHeap: mb(collected.heapUsed),
    liveBuffers: mb(collected.external),
    indexCache: mb((await metrics(greeting)).meridian_index_cache_bytes),
    postgresPrivate: mb(1024 * descendantsKb(pids, 'Pss_Anon')),
    postgresShared: mb(1024 * descendantsKb(pids, 'Pss_Shmem')),
  };
}

const median = (values: number[]): number => Number(quantile(values, 0.5).toFixed(2));

export function judgeMemory(samples: readonly Memory[]): Finding[] {
  const third = Math.floor(samples.length / 3);
  const mediansOf = (name: keyof Memory): number[] =>
    [samples.slice(-2 * third, -third), samples.slice(-third)].map((some) => median(some.map((each) => each[name])));
  const [indexBefore, indexAfter] = mediansOf('indexCache');
  return Object.entries(ALLOWED).map(([name, own]) => {
    const [middle, last] = mediansOf(name as keyof Memory);
    const allowed = own + (name === 'postgresPrivate' ? 0 : Math.max(0, indexAfter - indexBefore));
    // A figure of zero was not measured.
    return { name, middle, last, allowed, flat: middle > 0 && last - middle <= allowed };
  });
}
