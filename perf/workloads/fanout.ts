import type { Connections } from '../load/connections.ts';
import { serialOf } from '../load/live-notes.ts';
import { quantile } from '../load/statistics.ts';
import { type Audience, Broadcast, gather, LISTENERS } from './audience.ts';
import { type Context, Demand, type Play, secondsSince, type Workload } from './workload.ts';

const MAX_UNDELIVERED = 100_000;
export const ROOMS = 40;
export const STEADY_PER_SECOND = 500;

/** Publishes as fast as the listeners are served. The time runs until the last frame is in. */
export function flooded(audience: Audience, connections: Connections, topicCount: number): Play {
  const reach = LISTENERS / topicCount;
  const demand = new Demand(500_000 / reach);
  return async ({ seconds }) => {
    const notes = audience.source.sign(MAX_UNDELIVERED / reach + demand.for(seconds));
    const started = performance.now();
    let scheduled = false;
    const isOver = (): boolean => broadcast.published === notes.length || secondsSince(started) >= seconds;
    const refill = (): void => {
      scheduled = false;
      if (!isOver()) broadcast.publishTo(Math.floor((broadcast.delivered + MAX_UNDELIVERED) / reach));
    };
    const broadcast: Broadcast = new Broadcast(audience, notes, () => {
      if (!scheduled) setImmediate(refill);
      scheduled = true;
    });
    refill();
    await connections.until('deliveries', () => isOver() && broadcast.drained);
    const value = broadcast.delivered / secondsSince(started);
    demand.record(value / reach);
    return { value, operations: broadcast.delivered, checked: broadcast.verify() };
  };
}

function flood(name: string, goal: Workload['goal'], topicCount: number): Workload {
  const prepare = async (context: Context): Promise<Play> =>
    flooded(await gather(context, topicCount), context.connections, topicCount);
  return { name, unit: 'frames/s', operation: 'frame', better: 'higher', goal, schedule: 'timed', prepare };
}

export const crowd = flood('crowd', { floor: 7, target: 10 }, 1);
export const rooms = flood('rooms', { floor: 2.5, target: 4 }, ROOMS);

/** Publishes by the clock, however far behind the relay is, and times the deliveries that are `timed`. */
export function paced(
  audience: Audience,
  connections: Connections,
  timed = (_serial: number, _listener: number): boolean => true,
): Play {
  return async ({ seconds }) => {
    const notes = audience.source.sign(Math.ceil(STEADY_PER_SECOND * seconds));
    const sentAt = new Float64Array(notes.length);
    const delays = new Float64Array((notes.length * LISTENERS) / ROOMS);
    let count = 0;
    const broadcast = new Broadcast(audience, notes, (bytes, start, listener) => {
      const serial = serialOf(bytes, start);
      if (timed(serial, listener)) delays[count++] = performance.now() - sentAt[serial];
    });
    const started = performance.now();
    const pacer = setInterval(() => {
      const due = Math.floor(secondsSince(started) * STEADY_PER_SECOND);
      sentAt.fill(performance.now(), broadcast.published, due);
      broadcast.publishTo(due);
    }, 1);
    await connections
      .until('deliveries', () => broadcast.published === notes.length && broadcast.drained)
      .finally(() => clearInterval(pacer));
    return {
      value: quantile(delays.subarray(0, count), 0.99),
      operations: broadcast.delivered,
      checked: broadcast.verify(),
    };
  };
}

export const steady: Workload = {
  name: 'steady',
  unit: 'ms p99',
  operation: 'frame',
  better: 'lower',
  goal: { floor: 12, target: 25 },
  schedule: 'timed',
  prepare: async (context) => paced(await gather(context, ROOMS), context.connections),
};
