import { encodeMessage } from '../load/frames.ts';
import { PUBLIC_CONNECTIONS, PublicMix } from '../load/public-mix.ts';
import { Demand, secondsSince, type Workload } from './workload.ts';

/** Many connections with one event in flight each, of the kinds that a public relay is sent. */
export const publicMix: Workload = {
  name: 'public',
  class: "a public relay's mix of kinds from 50,000 authors, 5% of it ephemeral",
  unit: 'events/s',
  operation: 'event',
  better: 'higher',
  goal: { floor: 1.5, target: 2 },
  schedule: 'timed',
  async prepare({ connections, traffic }) {
    const clients = await traffic.connect(connections, PUBLIC_CONNECTIONS);
    const mix = new PublicMix();
    const demand = new Demand(12_000);
    // What a round leaves unsent opens the next, so every event that is referred to arrives in the end.
    const queues = clients.map((): Buffer[] => []);
    return async ({ seconds }) => {
      const each = 1 + Math.ceil(demand.for(seconds) / clients.length);
      for (let place = 0; place < each; place++) {
        for (const [index, queue] of queues.entries()) queue[place] ??= encodeMessage('EVENT', mix.next(index));
      }
      const started = performance.now();
      let sent = 0;
      let accepted = 0;
      for (const [index, client] of clients.entries()) {
        const sendNext = (): void => {
          const frame = secondsSince(started) < seconds && queues[index].shift();
          if (!frame) return;
          sent++;
          client.send(frame);
        };
        client.onAccepted = () => {
          accepted++;
          sendNext();
        };
        sendNext();
      }
      await connections.until('OK', () => accepted === sent);
      const value = accepted / secondsSince(started);
      demand.record(value);
      return { value, operations: accepted };
    };
  },
};
