// Times the index in memory on the harness's notes: node dist/perf/micro/memory-index.js [events]
import { viewed } from '../../schema/body-list.ts';
import { serializeEvent } from '../../schema/event.ts';
import { IndexEntry } from '../../schema/index-entry.ts';
import { toBody } from '../../schema/messages.ts';
import { MemoryIndex } from '../../subsystems/store/index.ts';
import { cachedDataset, eventOf } from '../load/dataset.ts';
import { OPEN_NOTES } from '../load/traffic.ts';

const PAGE = 500;

const count = Number(process.argv[2] ?? 1_000_000);
const dataset = cachedDataset(OPEN_NOTES, count, console.error);
const index = new MemoryIndex();
index.floor = -1;

/** Each step is `PAGE` events. It is prepared outside the timing. */
function time(name: string, prepare: (first: number) => () => void): void {
  const steps: number[] = [];
  for (let first = 0; first + PAGE <= count; first += PAGE) {
    const step = prepare(first);
    const began = performance.now();
    step();
    steps.push(performance.now() - began);
  }
  steps.sort((a, b) => a - b);
  const each = (1000 * steps[steps.length >> 1]) / PAGE;
  console.log(
    `${name}: ${each.toFixed(2)} µs an event at the median; the longest ${PAGE} took ${steps.at(-1)?.toFixed(1)} ms`,
  );
}

let bodyBytes = 0;
time('load', (first) => {
  const page = Array.from({ length: PAGE }, (_, i) => {
    const seq = count - first - i;
    const event = eventOf(dataset, seq - 1);
    const body = toBody(serializeEvent(event));
    bodyBytes += body.length;
    return { entry: IndexEntry.of(seq, event, 0, body.length), body };
  });
  return () => {
    for (const { entry, body } of page) index.add(entry, body, []);
  };
});
console.log(
  `${Math.round(index.bytes / index.size)} bytes an event, for bodies of ${Math.round(bodyBytes / index.size)}`,
);

const out = viewed(Buffer.alloc(64 * 1024));
time('write', (first) => {
  const events = Array.from({ length: PAGE }, (_, i) => index.events.withSeq(1 + (((first + i) * 7919) % count)));
  return () => {
    for (const event of events) index.events.writeBody(event, out, 0);
  };
});
time('evict', () => () => {
  for (let i = 0; i < PAGE; i++) index.evict();
  while (index.compact());
});
