import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster } from '../../relay/test/support/cluster.ts';
import { newKey } from '../../relay/test/support/keys.ts';
import type { TestPostgres } from '../../relay/test/support/postgres.ts';
import { meridian } from '../../relay/test/support/relay-process.ts';
import { joinShard } from '../../relay/test/support/shards.ts';
import { cachedDataset, eventOf } from '../load/dataset.ts';
import { quantile } from '../load/statistics.ts';
import { OPEN_NOTES } from '../load/traffic.ts';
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

  const waits: number[] = [];
  let moving = true;
  const write = async (): Promise<void> => {
    const [client, key] = [await community.connect(pod), newKey()];
    for (let i = 0; moving; i++) {
      const event = key.sign(i % 4 === 0 ? { kind: 30_078, tags: [['d', String(i)]] } : { content: `note ${i}` });
      const sent = performance.now();
      const { ok, message } = await client.publish(event);
      if (!ok) throw new Error(`An event was refused during the move: ${message}`);
      waits.push(performance.now() - sent);
      await sleep(BEAT_MS);
    }
  };
  const began = performance.now();
  const mover = run(['community', 'move', community.host, '--to', 'second']).finally(() => {
    moving = false;
  });
  const [result] = await Promise.all([mover, ...Array.from({ length: WRITERS }, write)]);
  const seconds = (performance.now() - began) / 1000;
  return (
    `${events} events moved in ${seconds.toFixed(1)} s beside ${Math.round(waits.length / seconds)} writes a second; ` +
    `pause ${JSON.parse(result).pausedMs} ms; EVENT to OK p50 ${quantile(waits, 0.5).toFixed(1)} ms, ` +
    `longest ${Math.round(Math.max(...waits))} ms`
  );
}
