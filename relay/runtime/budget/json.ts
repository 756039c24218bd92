import { readJsonInParts, writeJsonInParts } from '../../../schema/json-parts.ts';
import type { Limits } from '../../../schema/limits.ts';
import { parsedBytes } from './costs.ts';
import type { Holder } from './holder.ts';
import { HOLDS_MOST } from './memory.ts';

/** Longer JSON is parsed in parts. */
export const LONG_JSON_BYTES = 64 * 1024;
const PART_MS = 1;
/** Room for the lists of filters and methods, and for an event with too many tags, which has a refusal of its own. */
const SPARE_CONTAINERS = 20_000;

/**
 * Parses long JSON over several turns, and gives `use` the value or a refusal, in a step of its own. Few are parsed at
 * once, since each takes many times its size. It rejects with a refusal if the holder is closed or waits too long.
 */
export async function parseInTurns<T>(
  holder: Holder,
  bytes: Buffer,
  { maxTags }: Pick<Limits, 'maxTags'>,
  use: (value: unknown) => T,
): Promise<T> {
  return holder.budget.pools.parsing.during(holder, async () => {
    // Parsing what is then refused would keep the collector busy, for which every client waits.
    if (holder.toldToWait) return use(HOLDS_MOST);
    holder.hold(parsedBytes(bytes.length));
    const parts = readJsonInParts(bytes, maxTags + SPARE_CONTAINERS);
    let part = await holder.run(() => parts.next(), PART_MS);
    while (!part.done) part = await holder.run(() => parts.next(), PART_MS);
    await holder.queue(PART_MS);
    holder.hold(-parsedBytes(bytes.length));
    return use(part.value);
  });
}

/** A body that is written a part at a time, as its client takes it. */
export function jsonStream(holder: Holder, value: unknown): ReadableStream<Uint8Array> {
  const parts = writeJsonInParts(value);
  return new ReadableStream({
    async pull(controller) {
      const { done, value: text } = await holder.run(() => parts.next(), PART_MS);
      if (done) controller.close();
      else controller.enqueue(Buffer.from(text));
    },
  });
}
