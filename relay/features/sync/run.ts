import { setTimeout as sleep } from 'node:timers/promises';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { isUnreachable } from '../../../subsystems/store/index.ts';
import { reportCreated } from '../../core/transfer/committer.ts';
import { compare } from './compare.ts';
import { IncomingEvents } from './incoming-events.ts';
import type { SyncLink } from './link.ts';
import { opening } from './negentropy/reconcile.ts';
import { PeerRefusal } from './peer.ts';
import { type Download, pullIds, pullPages } from './pull.ts';
import { logPusher, pushIds } from './push.ts';

export type Method = 'negentropy' | 'paging';
type CaughtUp = (method: Method) => void;

const POLL_MS = 250;
/** A subscription promises less than a comparison does, so a link that stays up compares again this often. */
const ROUND_MS = 3_600_000;
const LONGEST_PAUSE_MS = 60_000;

/** One connection's work. */
interface Run extends Download {
  readonly method: Method;
  pushLog?: () => Promise<void>;
}

/** Connects, and pulls and pushes until the two relays are in step. With `caughtUp` it then goes on until it fails. */
export async function connect(link: SyncLink, stop: AbortSignal, full: boolean, caughtUp?: CaughtUp): Promise<Method> {
  await link.confirm();
  let peer = await link.connect(stop);
  const method = (await peer.probe(opening())) ? 'negentropy' : 'paging';
  if (peer.ended.aborted) peer = await link.connect(stop);
  const run: Run = { link, peer, method, incoming: new IncomingEvents(link, peer) };
  const { pull, push, conditions, keeper } = link.options;
  const pushLog = async (): Promise<void> => (push ? run.pushLog?.() : undefined);
  const flush = async (): Promise<void> => {
    await Promise.all([pushLog(), peer.ping()]);
    await run.incoming.settled();
  };
  try {
    // It subscribes first, so that nothing falls between the two. Some relays take a limit of 0 for none.
    const live = caughtUp && pull && (await peer.request({ ...conditions, limit: 1 }, run.incoming.add, true));
    if (live instanceof PeerRefusal) throw link.failure(live);
    await catchUp(run, full);
    if (!caughtUp) return method;
    caughtUp(method);
    for (;;) {
      for (const until = performance.now() + ROUND_MS; performance.now() < until; ) {
        peer.ended.throwIfAborted();
        await pushLog();
        await (keeper ? keeper.idle(peer, flush) : sleep(POLL_MS));
      }
      await catchUp(run, false);
    }
  } finally {
    peer.close();
    await run.incoming.settled();
  }
}

/** Pulls before it pushes, so that what the other relay has deleted or replaced is not offered to it. */
async function catchUp(run: Run, full: boolean): Promise<void> {
  const { link, peer, incoming } = run;
  const { options, access } = link;
  await link.confirm();
  try {
    if (run.method === 'paging') {
      if (options.pull) await pullPages(run, full);
      run.pushLog ??= logPusher(link, peer, full ? 0 : (await link.cursors.read(link.name)).pushed, true);
      if (options.push) await run.pushLog();
      return;
    }
    run.pushLog = logPusher(link, peer, access.confirmed, false);
    for await (const { ours, theirs } of compare(link, peer)) {
      if (options.pull) await incoming.during(() => pullIds(run, theirs));
      if (options.push) await pushIds(link, peer, ours);
    }
  } finally {
    reportCreated(link.context, incoming.created.splice(0));
  }
}

/** Keeps them in step until `stop`, through whatever may pass. `caughtUp` is called once for each connection. */
export async function follow(link: SyncLink, stop: AbortSignal, caughtUp: CaughtUp): Promise<void> {
  let { full } = link.options;
  for (let failures = 0; !stop.aborted; failures++) {
    try {
      await connect(link, stop, full, (method) => {
        [full, failures] = [false, 0];
        caughtUp(method);
      });
    } catch (error) {
      if (stop.aborted) return;
      if (error instanceof Failure ? error.status !== EXIT.tryLater : !isUnreachable(error)) throw error;
      const ms = Math.min(1000 * 2 ** failures, LONGEST_PAUSE_MS);
      link.context.report(`${(error as Error).message.replace(/\.$/, '')}. Trying again in ${ms / 1000} s.`);
      await sleep(ms, undefined, { signal: stop }).catch(() => {});
    }
  }
}
