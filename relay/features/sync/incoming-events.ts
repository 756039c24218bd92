import { LRUCache } from 'lru-cache';
import { Audience, audienceIn, Visibility } from '../../../schema/audience.ts';
import { Batcher } from '../../../schema/batcher.ts';
import { type NostrEvent, readEvent, serializeEvent } from '../../../schema/event.ts';
import { matches } from '../../../schema/filter.ts';
import { addressOf } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { followedTargetsOf, targetsOf } from '../../../schema/targets.ts';
import { asFiltered } from '../../core/access/accepted-event.ts';
import { channelIdOf } from '../../core/admission/placement.ts';
import { refusalOfVerdict } from '../../core/ingest/verify-queue.ts';
import { Committer, type Signed, type Transfer } from '../../core/transfer/committer.ts';
import { isWider } from '../../core/transfer/source.ts';
import { Spool, type Waiting } from '../../core/transfer/spool.ts';
import type { SyncLink } from './link.ts';
import type { Peer } from './peer.ts';
import { visibilityProbe } from './visibility-probe.ts';

/** About what deciding an event takes of the thread. */
const EVENT_MS = 0.02;
const BATCH_BYTES = 512 * 1024;
/** The connection is not read while this much waits to be committed. */
const MOST_BYTES = 4 * BATCH_BYTES;
/** On a pod, an event that comes before its target is skipped once this much waits, and left to the next catch-up. */
const MOST_SPOOLED_BYTES = 64 * 1024 * 1024;
/** On average. An address and a channel's id are as long as the other relay likes. */
const KEPT_OUT_CHARACTERS = 256;

/**
 * Verifies and commits what one connection brings. A failure to do so ends the connection. During a download, an event
 * that came before its target waits in the spool. At the download's end, and between downloads, none waits.
 */
export class IncomingEvents {
  readonly #link: SyncLink;
  readonly #peer: Peer;
  readonly #committer: Committer;
  readonly #probe: ReturnType<typeof visibilityProbe> | undefined;
  /** One batch is verified while another is committed. */
  readonly #batches = new Batcher<Signed, void>((batch) => this.#take(batch), {
    concurrency: 2,
    maxWeight: BATCH_BYTES,
    weigh: ({ json }) => json.length,
  });
  /** The channels of events that have not gone in. A reaction to one names no channel, and would come in as public. */
  readonly #keptOut: LRUCache<string, string>;
  #spool = new Spool();
  #committing: Promise<void> = Promise.resolve();
  #last: Promise<void> | undefined;
  #bytes = 0;
  #spooled = 0;

  constructor(link: SyncLink, peer: Peer) {
    this.#link = link;
    this.#peer = peer;
    const { max } = link.received;
    const sizeCalculation = (channel: string, target: string): number => channel.length + target.length;
    this.#keptOut = new LRUCache({ max, maxSize: max * KEPT_OUT_CHARACTERS, sizeCalculation });
    const intake = link.options.keeper?.intake;
    this.#committer = new Committer(link.access, link.context, {
      type: 'sync',
      url: link.options.url,
      source: link.source,
      gated: link.options.gated,
      select: this.#select,
      intake,
    });
    this.#probe = intake ? undefined : visibilityProbe(link, peer);
    this.#committer.complete = true;
  }

  /** Takes whatever the other relay sent as an event, and returns it if it has the shape of one. */
  readonly add = (value: unknown, bytes: number): NostrEvent | undefined => {
    const event = readEvent(value);
    if (event instanceof Refusal) return void this.#refuse('an event', event);
    this.#count(bytes);
    this.#last = this.#batches.add({ event, json: serializeEvent(event) }).then(
      () => this.#count(-bytes),
      (error: unknown) => this.#peer.close(error),
    );
    return event;
  };

  /** Runs a download, and resolves when all of it is committed. What came before its target goes in last. */
  async during<T>(download: () => Promise<T>): Promise<T> {
    this.#committer.complete = false;
    try {
      const result = await download();
      await this.#last;
      this.#peer.ended.throwIfAborted();
      await this.#inTurn(async () => {
        this.#committer.complete = true;
        for await (const early of this.#spool.batches()) {
          await this.#link.confirm();
          await this.#commit(early.map(({ found }) => found));
        }
      });
      return result;
    } finally {
      await this.settled();
      await this.#spool.close();
      this.#spool = new Spool();
      this.#spooled = 0;
    }
  }

  /** Resolves once what has arrived is committed, or has failed. */
  async settled(): Promise<void> {
    await this.#last;
  }

  /** The channels that named events have made. */
  get created(): string[] {
    return this.#committer.created;
  }

  readonly #select: Transfer['select'] = (event, channel) => {
    const { policy, access, options } = this.#link;
    if (channel) this.#keepOut(event, channel.id);
    const audience = channel ? audienceIn(channel.number, Visibility.contents) : Audience.everyone;
    if (!matches(options.filter, asFiltered(event, audience, access.view))) return 'skipped';
    return (channel ? policy.letsIn(event, channel) : !this.#followsKeptOut(event)) ? 'wanted' : 'unkept';
  };

  /** Whether, at the other relay, it was in the channel of a target that has not gone in here. */
  #followsKeptOut(event: NostrEvent): boolean {
    const followed = followedTargetsOf(event);
    return targetsOf(event).some((target) => {
      const channel = this.#keptOut.get(target);
      if (channel === undefined) return false;
      return followed.includes(target) || !isWider(this.#link.source.readers({}, channel), 'channel');
    });
  }

  #keepOut(event: NostrEvent, channel: string): void {
    this.#keptOut.set(event.id, channel);
    const address = addressOf(event);
    if (address) this.#keptOut.set(address, channel);
  }

  async #take(batch: Signed[]): Promise<never[]> {
    const link = this.#link;
    const checked = Promise.all([link.context.verifier.verify(batch.map(({ json }) => json)), link.confirm()]);
    // Its failure is met in its turn.
    checked.catch(() => {});
    await this.#inTurn(async () => {
      const [verdicts] = await checked;
      await this.#probe?.readState(batch);
      await link.options.keeper?.holder.queue(batch.length * EVENT_MS);
      const wanted = batch.filter(({ event }, i) => this.#screen(event, refusalOfVerdict(verdicts[i])));
      await this.#commit((await this.#probe?.mark(wanted)) ?? wanted);
    });
    return [];
  }

  /** Whether an event goes on to the committer, which would make any channel that it names. */
  #screen(event: NostrEvent, forged: Refusal | undefined): boolean {
    const { policy, counts, access, options, received } = this.#link;
    if (forged) {
      this.#refuse(`event ${event.id}`, forged);
      return false;
    }
    if (options.push) received.set(event.id, true);
    const id = channelIdOf(event);
    if (typeof id !== 'string') return true;
    this.#keepOut(event, id);
    if (access.view.channel(id) || policy.names(id)) return true;
    counts.skipped++;
    return false;
  }

  async #commit(batch: readonly Signed[]): Promise<void> {
    const early: Waiting[] = [];
    for (const [i, outcome] of (await this.#committer.commit(batch)).entries()) {
      if (outcome === 'stored' || outcome === 'duplicate') this.#keptOut.delete(batch[i].event.id);
      if (outcome instanceof Refusal) this.#refuse(`event ${batch[i].event.id}`, outcome);
      else if (outcome !== 'early') this.#link.counts[outcome]++;
      else if (this.#maySpool(batch[i])) early.push({ number: 0, found: batch[i] });
      else this.#link.counts.skipped++;
    }
    await this.#spool.add(early);
  }

  #maySpool({ json }: Signed): boolean {
    this.#spooled += json.length;
    return !this.#link.options.keeper || this.#spooled <= MOST_SPOOLED_BYTES;
  }

  /** After a failure every later turn fails too, so no cursor passes a batch that was lost. */
  #inTurn(work: () => Promise<void>): Promise<void> {
    this.#committing = this.#committing.then(work);
    return this.#committing;
  }

  #refuse(subject: string, { cause }: Refusal): void {
    this.#link.counts.bad++;
    this.#link.complain(`${subject} is left out`, cause);
  }

  #count(bytes: number): void {
    this.#bytes += bytes;
    // A parsed event takes more than its text.
    this.#link.options.keeper?.holder.hold(3 * bytes);
    this.#peer.hold(this.#bytes > MOST_BYTES);
  }
}
