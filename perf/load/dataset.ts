import { hash } from 'node:crypto';
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { tmpdir, userInfo } from 'node:os';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { type NostrEvent, nowSeconds } from '../../schema/event.ts';
import { decodeMessage, encodeMessage } from './frames.ts';
import { seededRandom } from './random.ts';
import { createSigner, type Key, throwawayKey } from './signer.ts';
import { type Traffic, writeNote } from './traffic.ts';

export const AUTHORS = 200;
export const TOPICS = 100;
/** At about 550 bytes each, more would not fit the 2 GiB that Node reads from a file at once. */
export const MAX_EVENTS = 3_000_000;
const DAY = 86_400;
const CACHE_DAYS = 14;

/**
 * Signed notes, by column. Event n is by author `n % AUTHORS` and is dated `start + n`: no two share a second, so
 * every query has exactly one right answer. Authors and topics come from the seed, so data sets never overlap.
 */
export interface Dataset {
  seed: string;
  count: number;
  start: number;
  pubkeys: string[];
  topics: string[];
  ids: Buffer;
  topicOf: Uint8Array;
  /** The event that each one replies to, or -1. */
  parentOf: Int32Array;
  /** Each author's EVENT frames, end to end, so that any run of them is one write. */
  streams: Buffer[];
  /** Where each event's frame ends in its author's stream. */
  frameEnds: Uint32Array;
}

export function authorKey(seed: string, author: number): Key {
  return throwawayKey(`${seed} ${author}`);
}

export function idOf({ ids }: Pick<Dataset, 'ids'>, index: number): string {
  return ids.toString('hex', index * 32, index * 32 + 32);
}

/** The frames of one author's events from `first` to `last`. */
export function framesOf({ streams, frameEnds }: Dataset, first: number, last: number): Buffer {
  return streams[first % AUTHORS].subarray(first < AUTHORS ? 0 : frameEnds[first - AUTHORS], frameEnds[last]);
}

export function eventOf(dataset: Dataset, index: number): NostrEvent {
  return decodeMessage(framesOf(dataset, index, index))[1] as NostrEvent;
}

export function generateDataset(traffic: Traffic, seed: string, count: number, start: number): Dataset {
  const random = seededRandom(seed);
  const sign = createSigner(seed);
  const keys = Array.from({ length: AUTHORS }, (_, index) => authorKey(seed, index));
  const pubkeys = keys.map((key) => key.pubkey);
  const topics = Array.from({ length: TOPICS }, (_, index) => `topic-${hash('sha256', seed).slice(0, 8)}-${index}`);
  const ids = Buffer.alloc(count * 32);
  const topicOf = new Uint8Array(count);
  const parentOf = new Int32Array(count);
  const frameEnds = new Uint32Array(count);
  const frames: Buffer[][] = keys.map(() => []);
  for (let index = 0; index < count; index++) {
    const parent = index > 0 && random(3) === 0 ? random(index) : -1;
    const replyTo = parent < 0 ? undefined : { id: idOf({ ids }, parent), pubkey: pubkeys[parent % AUTHORS] };
    parentOf[index] = parent;
    topicOf[index] = random(TOPICS);
    const note = writeNote(traffic, random, { topic: topics[topicOf[index]], createdAt: start + index, replyTo });
    const event = sign(keys[index % AUTHORS], note);
    const frame = encodeMessage('EVENT', event);
    ids.write(event.id, index * 32, 'hex');
    frames[index % AUTHORS].push(frame);
    frameEnds[index] = (index < AUTHORS ? 0 : frameEnds[index - AUTHORS]) + frame.length;
  }
  const streams = frames.map((list) => Buffer.concat(list));
  return { seed, count, start, pubkeys, topics, ids, topicOf, parentOf, streams, frameEnds };
}

/** Whether relays will still take its dates, and today's generator would begin it the same way. */
function isCurrent(traffic: Traffic, { seed, count, start, ids }: Dataset, before: number): boolean {
  const opening = generateDataset(traffic, seed, AUTHORS, start).ids;
  const age = nowSeconds() - (start + count * (before + 1));
  return age < CACHE_DAYS * DAY && opening.equals(ids.subarray(0, opening.length));
}

/**
 * The data set of this size, which ends at a midnight, or another that lies `before` it by so many of its lengths. It is
 * kept in the temp folder, since signing it is slow.
 */
export function cachedDataset(traffic: Traffic, count: number, log: (line: string) => void, before = 0): Dataset {
  const name = `kind${traffic.kind}${traffic.vocabulary?.name ?? ''}${before > 0 ? `-before${before}` : ''}`;
  const file = join(tmpdir(), `meridian-perf-${userInfo().uid}-${name}-${count}.dataset`);
  if (existsSync(file)) {
    const cached: Dataset = deserialize(readFileSync(file));
    if (isCurrent(traffic, cached, before)) return cached;
  }
  log(`signing ${count} events into ${file}`);
  const start = Math.floor(nowSeconds() / DAY) * DAY - count * (before + 1);
  const dataset = generateDataset(traffic, `${count} from ${start}`, count, start);
  // Flushed now, or the kernel would write it out in the middle of a round.
  writeFileSync(`${file}.${process.pid}`, serialize(dataset), { flag: 'wx', flush: true });
  renameSync(`${file}.${process.pid}`, file);
  return dataset;
}
