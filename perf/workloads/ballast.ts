import { randomUUID } from 'node:crypto';
import { generateDataset } from '../load/dataset.ts';
import type { Traffic } from '../load/traffic.ts';
import type { Relay } from '../relays/relay.ts';
import { load } from './writes.ts';

const PART = 250_000;

/** Publishes events that no workload asks for, one a second up to `end`. Each part has authors and topics of its own. */
export async function addBallast(relays: Relay[], traffic: Traffic, count: number, end: number): Promise<void> {
  for (let left = count; left > 0; left -= PART) {
    const part = generateDataset(traffic, randomUUID(), Math.min(left, PART), end - left);
    for (const relay of relays) await load(relay, traffic, part);
  }
}
