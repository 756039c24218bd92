import { setTimeout as sleep } from 'node:timers/promises';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { isUnreachable } from '../../../subsystems/store/index.ts';
import { reportCreated } from '../../core/transfer/committer.ts';
import { compare } from './compare.ts';
import { IncomingEvents } from './incoming-events.ts';
import type { SyncLink } from './link.ts';
import { opening } from './negentropy/reconcile.ts';
import { type Peer, PeerRefusal } from './peer.ts';
import { pullIds, pullPages } from './pull.ts';
import { LogPusher, pushIds } from './push.ts';

export type Method = 'negentropy' | 'paging';

const POLL_MS = 250;
/** A subscription promises less than a comparison does, so a link that stays up compares again this often. */
const ROUND_MS = 3_600_000;
const LONGEST_PAUSE_MS = 60_000;

/** One connection's work. */
class Run {
  readonly method: Method;
  readonly #link: SyncLink;
  readonly #peer: Peer;
  readonly #incoming: IncomingEvents;
  #log: LogPusher | undefined;

  private constructor(link: SyncLink, peer: Peer, method: Method) {
    this.method = method;
    this.#link = link;
    this.#peer = peer;
    this.#incoming = new IncomingEvents(link, peer);
  }

  static async with<T>(link: SyncLink, stop: AbortSignal, work: (run: Run) => Promise<T>): Promise<T> {
    await link.confirm();
    let peer = await link.connect(stop);
    const method = (await peer.probe(opening())) ? 'negentropy' : 'paging';
    if (peer.ended.aborted) peer = await link.connect(stop);
    const run = new Run(link, peer, method);
    try {
      return await work(run);
    } finally {
      peer.close();
      await run.#incoming.settled();
    }
  }

  /** Pulls before it pushes, so that what the other relay has deleted or replaced is not offered to it. */
  async catchUp(full: boolean): Promise<void> {
    const [link, peer, incoming] = [this.#link, this.#peer, this.#incoming];
    const { options, access } = link;
    await link.confirm();
    try {
      if (this.method === 'paging') {
        if (options.pull) await pullPages(link, peer, incoming, full);
        const after = full ? 0 : (await link.cursors.read(link.name)).pushed;
        this.#log ??= new LogPusher(link, peer, after, true);
        if (options.push) await this.#log.catchUp();
        return;
      }
      this.#log = new LogPusher(link, peer, access.confirmed, false);
      for await (const { ours, theirs } of compare(link, peer)) {
        if (options.pull) await incoming.during(() => pullIds(link, peer, incoming, theirs));
        if (options.push) await pushIds(link, peer, ours);
      }
    } finally {
      reportCreated(link.context, incoming.created.splice(0));
    }
  }

  /** Subscribes before it catches up, so that nothing falls between the two. It ends only by failing. */
  async follow(full: boolean, caughtUp: () => void): Promise<never> {
    const [link, peer] = [this.#link, this.#peer];
    // Some relays take a limit of 0 for none.
    const live =
      link.options.pull && (await peer.request({ ...link.options.conditions, limit: 1 }, this.#incoming.add, true));
    if (live instanceof PeerRefusal) throw link.failure(live);
    for (let first = true; ; first = false) {
      await this.catchUp(full && first);
      if (first) caughtUp();
      for (const until = performance.now() + ROUND_MS; performance.now() < until; await sleep(POLL_MS)) {
        peer.ended.throwIfAborted();
        if (link.options.push) await this.#log?.catchUp();
      }
    }
  }
}

/** Brings the two relays into step once, and says how. */
export function syncOnce(link: SyncLink): Promise<Method> {
  return Run.with(link, new AbortController().signal, async (run) => {
    await run.catchUp(link.options.full);
    return run.method;
  });
}

/** Keeps them in step until `stop`, through whatever may pass. `caughtUp` is called once for each connection. */
export async function follow(link: SyncLink, stop: AbortSignal, caughtUp: (method: Method) => void): Promise<void> {
  let { full } = link.options;
  for (let failures = 0; !stop.aborted; failures++) {
    try {
      await Run.with(link, stop, (run) =>
        run.follow(full, () => {
          [full, failures] = [false, 0];
          caughtUp(run.method);
        }),
      );
    } catch (error) {
      if (stop.aborted) return;
      if (error instanceof Failure ? error.status !== EXIT.tryLater : !isUnreachable(error)) throw error;
      const ms = Math.min(1000 * 2 ** failures, LONGEST_PAUSE_MS);
      link.context.report(`${(error as Error).message.replace(/\.$/, '')}. Trying again in ${ms / 1000} s.`);
      await sleep(ms, undefined, { signal: stop }).catch(() => {});
    }
  }
}
