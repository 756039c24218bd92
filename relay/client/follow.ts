import type { Client, Filter, Numbered } from './client.ts';

export interface Followed extends Numbered {
  /** Follow `after` this to go on from here. In a cluster it may be below `seq`, and this event then comes again. */
  readonly cursor: number;
}

export interface FollowOptions {
  /** `0` is the beginning. By default it starts now. */
  readonly after?: number;
  readonly signal?: AbortSignal;
}

const PAGE = 500;
/** A reader that is further behind than this stops listening, and later reads on from its cursor. */
const MOST_WAITING = 2 * PAGE;

/** A number above which come only the events that the relay has yet to accept, of those that the client may read. */
export async function newestPosition(client: Client): Promise<number> {
  const { numbered } = await client.queryOrdered({ limit: 1 });
  return numbered[0]?.seq ?? 0;
}

/**
 * Each stored match once, history first and then live, until the signal or the client ends it. Lost connections, restarts
 * and slow reading lose and repeat nothing. It throws a refusal that will not pass.
 */
export async function* follow(
  client: Client,
  filter: Filter,
  { after, signal }: FollowOptions = {},
): AsyncGenerator<Followed, void> {
  let cursor = after ?? (await newestPosition(client));
  /** The numbers above the cursor that have been seen, which are those of events that overtook others. */
  const ahead = new Set<number>();
  const waiting: Followed[] = [];
  let stop: (() => void) | undefined;
  let failure: Error | undefined;
  let wake = (): void => undefined;
  const pause = (): void => {
    stop?.();
    stop = undefined;
    wake();
  };
  const listen = (): (() => void) =>
    client.subscribe(() => [{ ...filter, order: 'accepted', after: cursor, limit: PAGE }], {
      event(event, position) {
        if (!position || position.seq <= cursor) return;
        const { seq, resume = seq } = position;
        cursor = Math.max(cursor, resume);
        if (!ahead.has(seq)) waiting.push({ event, seq, cursor });
        ahead.add(seq);
        for (const seen of ahead) if (seen <= cursor) ahead.delete(seen);
        if (waiting.length >= MOST_WAITING) pause();
        wake();
      },
      ended: (more) => more && pause(),
      closed(refusal) {
        if (refusal.retryMs !== undefined) return;
        failure = refusal;
        pause();
      },
    });
  signal?.addEventListener('abort', pause);
  try {
    while (!signal?.aborted && !client.signal?.aborted) {
      const next = waiting.shift();
      if (next) {
        yield next;
      } else {
        if (failure) throw failure;
        stop ??= listen();
        await new Promise<void>((resolve) => (wake = resolve));
      }
    }
  } finally {
    signal?.removeEventListener('abort', pause);
    pause();
  }
}
