import { collectDefaultMetrics, type Metric } from 'prom-client';
import { expose, registry } from './registry.ts';
import { BOUNDS, busBatches, outcomes, refusals, slowLanes, stages, tally } from './tally.ts';

/** prom-client's own histogram takes only single observations, and these are counted already. */
function stageHistogram(): Metric {
  const name = 'meridian_stage_seconds';
  const about = { name, help: 'The time that a batch spent in a stage.', type: 'histogram', aggregator: 'sum' };
  const values = (): object[] =>
    Object.entries(stages).flatMap(([stage, { batches, microseconds }]) => {
      let count = 0;
      const buckets = batches.map((some, i) => {
        count += some;
        const le = i < BOUNDS.length ? BOUNDS[i] / 1e6 : '+Inf';
        return { metricName: `${name}_bucket`, labels: { stage, le }, value: count };
      });
      return [
        ...buckets,
        { metricName: `${name}_sum`, labels: { stage }, value: microseconds / 1e6 },
        { metricName: `${name}_count`, labels: { stage }, value: count },
      ];
    });
  return { ...about, labelNames: ['stage'], get: async () => ({ ...about, values: values() }) } as unknown as Metric;
}

/** Registers what this process has counted, and Node's own metrics. */
export function exposeTraffic(): void {
  collectDefaultMetrics({ register: registry });
  registry.registerMetric(stageHistogram());
  expose({
    name: 'meridian_stage_events_total',
    help: 'Events that went through a stage.',
    labelNames: ['stage'],
    read: () => Object.fromEntries(Object.entries(stages).map(([stage, { events }]) => [stage, events])),
  });
  expose({
    name: 'meridian_events_total',
    help: "Clients' events that passed every check, by what became of them.",
    labelNames: ['outcome'],
    read: () => outcomes,
  });
  expose({
    name: 'meridian_refusals_total',
    help: 'Refusals on WebSockets, by the message that carried them and their prefix.',
    labelNames: ['frame', 'reason'],
    read: () => refusals,
  });
  expose({
    name: 'meridian_sent_bytes_total',
    help: 'The length of the messages that outboxes wrote to their sockets.',
    read: () => tally.sentBytes,
  });
  expose({
    name: 'meridian_slow_reader_total',
    help: 'Times that a lane met a slow reader: stored closes the connection, history waits, conflated holds an event back.',
    labelNames: ['lane'],
    read: () => slowLanes,
  });
  expose({
    name: 'meridian_volatile_dropped_total',
    help: 'Ephemeral events and audio frames that were not sent to a reader who was too far behind.',
    read: () => tally.volatileDropped,
  });
  expose({
    name: 'meridian_bus_batches_total',
    help: 'Batches that were offered to the bus, and that came from it.',
    labelNames: ['direction'],
    read: () => busBatches,
  });
  expose({
    name: 'meridian_repaired_events_total',
    help: 'Stored events that were read from the log for subscribers, because nothing had announced them.',
    read: () => tally.repaired,
  });
  expose({
    name: 'meridian_histories_lost_total',
    help: 'Times that a community was found to have lost commits, by a failover or a restore.',
    read: () => tally.historiesLost,
  });
  expose({
    name: 'meridian_errors_total',
    help: 'Failures in the process or in a server that it uses, including those that the log left out as repeats.',
    read: () => tally.errors,
  });
  expose({
    name: 'meridian_thread_busy_seconds_total',
    help: 'The time for which the thread that serves the sockets was not idle.',
    read: () => performance.eventLoopUtilization().active / 1000,
  });
}
