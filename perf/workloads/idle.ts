import { liveNotes } from '../load/live-notes.ts';
import { topicFilter } from '../load/traffic.ts';
import { residentKb } from '../relays/processes.ts';
import { settledMemoryKb } from '../relays/rest.ts';
import type { Workload } from './workload.ts';

const CONNECTIONS = 10_000;
const TOPICS = 200;

/** Played once and first: a relay reuses the memory that earlier work freed, and would seem not to grow. */
export const idle: Workload = {
  name: 'idle',
  unit: 'KB each',
  operation: 'connection',
  better: 'lower',
  goal: { floor: 6, target: 4, absolute: true },
  schedule: 'once',
  async prepare({ relay, connections, traffic }) {
    if (relay.pids.length === 0) throw new Error("its memory cannot be read: that takes Linux and the relay's pid");
    const { topics } = liveNotes(traffic, 0, TOPICS);
    const before = await settledMemoryKb(relay);
    const restingMb = residentKb(relay.pids, 'VmRSS') / 1024;
    return async () => {
      const clients = await traffic.connect(connections, CONNECTIONS);
      await connections.subscribe(clients, (index) => topicFilter(traffic, topics[index % TOPICS]));
      const after = await settledMemoryKb(relay);
      connections.check();
      // Frees the file descriptors for the other relay's turn.
      connections.close();
      return { value: (after - before) / CONNECTIONS, operations: CONNECTIONS, restingMb };
    };
  },
};
