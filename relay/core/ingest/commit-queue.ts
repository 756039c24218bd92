import { setTimeout as sleep } from 'node:timers/promises';
import { TAGS_PER_PART } from '../../../schema/index-keys.ts';
import { isEphemeral } from '../../../schema/kinds.ts';
import type { Refusal } from '../../../schema/reasons.ts';
import { attached } from '../../runtime/attached.ts';
import { SATURATED } from '../../runtime/consumers/throttle.ts';
import { STOPPING } from '../access/refusals.ts';
import { runCommand } from '../commands/run.ts';
import type { Tenant } from '../tenants/tenant.ts';
import { BatchWriter } from './batch-writer.ts';
import { pace } from './pacing.ts';
import type { Sender, Submission } from './submission.ts';
import { SHORT_BATCH, verifyQueueOf } from './verify-queue.ts';

/** Postgres takes a community's commits one at a time. Other pipelines have the next one ready when it does. */
const PIPELINES = 3;
const LIGHT_LOAD = 64;
/** Larger batches make the socket thread, the pool and Postgres wait for each other. */
const BATCH_EVENTS = 768;
/** Preparing a batch is one step of the socket thread, which this keeps to a few milliseconds. */
const BATCH_BYTES = 1024 * 1024;
const SHORT_BATCH_BYTES = 256 * 1024;
/** A short tag can be a posting and a tombstone, so it weighs more than its text. */
const TAG_BYTES = 200;
/** Hashing the keys of a batch takes the thread about this long for each such byte. */
const BYTE_MS = 5e-6;
/** And storing them takes Postgres about this long. */
const STORED_BYTE_MS = 4e-5;
const PART_MS = 1;
const LONGEST_REST_MS = 20;
/** An event passes one that weighs this many times as much. */
const HEAVIER = 64;
/** A sender with more events under way passes nobody. */
const MOST_PASSING = 8;

const weightOf = ({ json, event }: Submission): number => json.length + event.tags.length * TAG_BYTES;

const hasManyTags = ({ event }: Submission): boolean => event.tags.length > TAGS_PER_PART && !isEphemeral(event.kind);

interface Pipeline {
  readonly waiting: Submission[];
  /** Senders whose events have waited for the archive, and go first in the next batch. */
  readonly resumed: Sender[];
  /** Events that wait or are being committed. */
  load: number;
  /** How many at the front of `waiting` are light senders', which were put ahead of the others. */
  ahead: number;
  running: boolean;
}

/** Whether an event goes ahead of the heavy senders' that wait. It never passes one of its own sender. */
function passes(submission: Submission, { waiting, ahead }: Pipeline): boolean {
  const { sender } = submission;
  if (ahead === waiting.length || sender.committing > MOST_PASSING) return false;
  const weight = weightOf(submission);
  // Large events keep Postgres busy and the thread idle, so their senders look light too.
  if (!(sender.isLight && weight < SHORT_BATCH_BYTES) && HEAVIER * weight >= weightOf(waiting[ahead])) return false;
  return sender.committing === 1 || waiting.findLastIndex((each) => each.sender === sender) < ahead;
}

/**
 * One community's queue for the commit. A sender's events stay in one pipeline, which is idle or running. A running pipeline
 * commits a batch of what arrived during its last commit, starts that batch's commands, and goes idle when none wait.
 */
export class CommitQueue {
  readonly #writer: BatchWriter;
  readonly #tenant: Tenant;
  readonly #pipelines = Array.from(
    { length: PIPELINES },
    (): Pipeline => ({ waiting: [], resumed: [], load: 0, ahead: 0, running: false }),
  );
  #closed = false;
  #events = 0;

  constructor(tenant: Tenant) {
    this.#tenant = tenant;
    this.#writer = new BatchWriter(tenant, (sender) => {
      const pipeline = this.#pipelines[sender.commitPipeline];
      pipeline.resumed.push(sender);
      this.#start(pipeline);
    });
  }

  get idle(): boolean {
    return this.#events === 0;
  }

  get depth(): number {
    return this.#pipelines.reduce((sum, { load }) => sum + load, 0);
  }

  /** Makes room for an event, until it leaves with its answer. */
  reserve({ sender, bytes }: Submission): Refusal | undefined {
    const refusal = this.#closed ? STOPPING : sender.client.holder.reserve(bytes);
    if (refusal) return refusal;
    this.#events++;
    this.#tenant.pod.throttle.waiting++;
    return undefined;
  }

  leave({ sender, bytes }: Submission): void {
    this.#events--;
    this.#tenant.pod.throttle.waiting--;
    sender.client.holder.hold(-bytes);
  }

  close(): void {
    this.#closed = true;
  }

  /** A promise if a verified event must wait before it is added. Consumers need not give way to it meanwhile. */
  paced(submission: Submission): Promise<void> | undefined {
    if (!hasManyTags(submission)) return undefined;
    const turn = pace(submission.sender.client.holder, weightOf(submission) * STORED_BYTE_MS, () => this.#closed);
    const { throttle } = this.#tenant.pod;
    if (turn) throttle.waiting--;
    return turn?.finally(() => throttle.waiting++);
  }

  /** Takes a verified event. An ephemeral one skips the queue, unless that would pass its sender's earlier events. */
  add(submission: Submission): void {
    const { sender } = submission;
    if (sender.committing === 0 && !this.#tenant.delivery.fanout.behind && this.#writer.passAtOnce(submission)) return;
    if (sender.committing++ === 0) sender.commitPipeline = this.#pipelineForNewcomer();
    const pipeline = this.#pipelines[sender.commitPipeline];
    pipeline.load++;
    const { waiting } = pipeline;
    if (passes(submission, pipeline)) waiting.splice(pipeline.ahead++, 0, submission);
    else waiting.push(submission);
    this.#start(pipeline);
  }

  #start(pipeline: Pipeline): void {
    if (pipeline.running) return;
    pipeline.running = true;
    queueMicrotask(() => void this.#run(pipeline));
  }

  /**
   * Under light load one pipeline is faster, since commits that wait for each other may as well be one. A community that
   * has active neighbours keeps to one too, so that a flood holds one connection and brings one batch to each turn.
   */
  #pipelineForNewcomer(): number {
    if (verifyQueueOf(this.#tenant.pod).yielding) return 0;
    const loads = this.#pipelines.map(({ load }) => Math.max(load, LIGHT_LOAD - 1));
    return loads.indexOf(Math.min(...loads));
  }

  /** A flood that fills the cores delays every step of a quiet neighbour's events, so it then works half of the time. */
  get #crowdsOthers(): boolean {
    const others = this.#tenant.pod.throttle.waiting - this.#events;
    return this.#events >= SATURATED && others > 0 && others < SATURATED;
  }

  /** Ten thousand tags would be one step of over 10 ms. */
  async #prepare({ sender, accepted }: Submission): Promise<void> {
    const parts = this.#tenant.store.prepare(accepted);
    while (!(await sender.client.holder.run(() => parts.next(), PART_MS)).done);
  }

  async #run(pipeline: Pipeline): Promise<void> {
    const { waiting, resumed } = pipeline;
    for (let alone = false; waiting.length + resumed.length > 0; ) {
      for (const sender of resumed.splice(0)) {
        const held = this.#writer.archiveWaits.release(sender);
        waiting.unshift(...held);
        sender.committing += held.length;
        pipeline.load += held.length;
      }
      const room = this.#tenant.delivery.fanout.room();
      if (room) await room;
      const { yielding } = verifyQueueOf(this.#tenant.pod);
      const [most, mostBytes] = yielding ? [SHORT_BATCH, SHORT_BATCH_BYTES] : [BATCH_EVENTS, BATCH_BYTES];
      // Light senders have every other commit to themselves, so that theirs do not wait for a long one.
      alone = !alone && pipeline.ahead > 0;
      const end = Math.min(alone ? pipeline.ahead : waiting.length, most);
      let [count, bytes] = [0, 0];
      for (; count < end && bytes < mostBytes; count++) bytes += weightOf(waiting[count]);
      const batch = waiting.splice(0, count);
      pipeline.ahead = Math.max(0, pipeline.ahead - count);
      const began = performance.now();
      this.#tenant.holder.community.load.add(bytes * STORED_BYTE_MS, began);
      const commands = batch.filter(({ isCommand }) => isCommand);
      const plain = commands.length === 0 ? batch : batch.filter(({ isCommand }) => !isCommand);
      for (const each of plain) if (hasManyTags(each)) await this.#prepare(each);
      const { holder } = batch.at(-1)?.sender.client ?? this.#tenant;
      await holder.run(() => this.#writer.write(plain), bytes * BYTE_MS);
      // A command's sender sends nothing until it is answered, so the pipeline need not wait for it.
      for (const command of commands.filter((each) => !this.#writer.archiveWaits.hold(each)))
        void runCommand(this.#tenant, command.arrival).then((answer) => command.answer(answer));
      for (const { sender } of batch) sender.committing--;
      pipeline.load -= batch.length;
      if (this.#crowdsOthers) await sleep(Math.min(performance.now() - began, LONGEST_REST_MS));
    }
    pipeline.running = false;
  }
}

export const commitQueueOf = attached((tenant: Tenant) => new CommitQueue(tenant));
