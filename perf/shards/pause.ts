import type { Cluster } from '../../relay/test/support/cluster.ts';
import { newKey } from '../../relay/test/support/keys.ts';
import type { TestPostgres } from '../../relay/test/support/postgres.ts';
import { meridian } from '../../relay/test/support/relay-process.ts';
import { joinShard } from '../../relay/test/support/shards.ts';
import { cachedDataset, eventOf } from '../load/dataset.ts';
import { quantile } from '../load/statistics.ts';
import { OPEN_NOTES } from '../load/traffic.ts';
import { times, waitsDuring } from '../load/venue.ts';
import { settled } from './idle.ts';

const WRITERS = 8;
const BEAT_MS = 40;

/** Moves a community with this much history, while writers time each EVENT to its OK. */
export async function measurePause(postgres: TestPostgres, cluster: Cluster, events: number): Promise<string> {
  const run = async (args: string[], stdin?: string): Promise<string> => {
    const { status, stdout, stderr } = await meridian([...args, '--json'], cluster.env, stdin);
    if (status !== 0) throw new Error(stderr);
    return stdout;
  };
  const community = await cluster.community();
  await joinShard(cluster, 'second', await postgres.createDatabase());
  const pod = await cluster.addPod({ direct: true });
  const dataset = cachedDataset(OPEN_NOTES, events, console.error);
  const lines = Array.from({ length: events }, (_, i) => JSON.stringify(eventOf(dataset, i)));
  await run(['import', '--host', community.host], lines.join('\n'));
  await settled(cluster);

  const began = performance.now();
  const mover = run(['community', 'move', community.host, '--to', 'second']);
  const write = async (): Promise<number[]> => {
    const key = newKey();
    const next = (i: number) =>
      key.sign(i % 4 === 0 ? { kind: 30_078, tags: [['d', String(i)]] } : { content: `note ${i}` });
    return waitsDuring(await community.connect(pod), mover, BEAT_MS, next);
  };
  const [result, ...each] = await Promise.all([mover, ...times(WRITERS, write)]);
  const waits = each.flat();
  const seconds = (performance.now() - began) / 1000;
  return (
    `${events} events moved in ${seconds.toFixed(1)} s beside ${Math.round(waits.length / seconds)} writes a second; ` +
    `pause ${JSON.parse(result).pausedMs} ms; EVENT to OK p50 ${quantile(waits, 0.5).toFixed(1)} ms, ` +
    `longest ${Math.round(Math.max(...waits))} ms`
  );
}
