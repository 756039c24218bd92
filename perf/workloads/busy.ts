import { liveNotes } from '../load/live-notes.ts';
import { secondsSince, type Workload } from './workload.ts';

const NOTES_PER_SECOND = 500;
const AUTHORS = 50;
const TOPICS = 40;

/** A query workload while notes arrive by the clock. They have authors and topics of their own, so no answer changes. */
export function busy(queries: Workload, goal: Workload['goal']): Workload {
  return {
    ...queries,
    name: `busy-${queries.name}`,
    goal,
    async prepare(context) {
      const { relay, connections, traffic } = context;
      const play = await queries.prepare(context);
      const source = liveNotes(traffic, AUTHORS, TOPICS);
      const writers = await connections.open(AUTHORS, relay.otherPod);
      return async (round) => {
        const notes = source.sign(Math.ceil(NOTES_PER_SECOND * round.seconds));
        let sent = 0;
        let accepted = 0;
        for (const writer of writers) writer.onAccepted = () => accepted++;
        // The requests are encoded and sent before this returns, so the clock starts with them.
        const playing = play(round);
        const started = performance.now();
        const pacer = setInterval(() => {
          const due = Math.min(notes.length, secondsSince(started) * NOTES_PER_SECOND);
          for (; sent < due; sent++) writers[sent % AUTHORS].send(notes[sent].frame);
        }, 1);
        const sample = await playing.finally(() => clearInterval(pacer));
        await connections.until('OK', () => accepted === sent);
        return sample;
      };
    },
  };
}
