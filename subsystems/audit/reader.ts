import type { Interest, LogEntry, LogPage } from '../../schema/consumer.ts';
import { type NostrEvent, readEvent, serializeEvent } from '../../schema/event.ts';
import { readJson } from '../../schema/json.ts';
import { Refusal } from '../../schema/reasons.ts';
import type { Chain } from './chain.ts';
import { BATCH_SIZE } from './consumer.ts';
import { type Entry, EVERYTHING, isAdministrative } from './format.ts';

/** One community's chain, and the log that it covers. */
export interface AuditReader {
  readonly self: string;
  readonly chain: Chain;
  /** At most `most` places of the log, above `after` and up to `until`. */
  page(interest: Interest, after: number, most: number, until: number): Promise<LogPage>;
}

export interface ListedEntry extends Entry {
  readonly log: LogEntry[];
}

/** What the log now holds in an entry's range. Of a range that holds more than any entry can, only the start. */
export async function logOf(trail: AuditReader, after: number, { through }: Entry): Promise<readonly LogEntry[]> {
  return (await trail.page(EVERYTHING, after, BATCH_SIZE + 1, through)).entries;
}

/** A stored text is an event only if it is exactly that event's text. */
export function readStored(text: string): NostrEvent | undefined {
  const event = readEvent(readJson(Buffer.from(text)));
  return event instanceof Refusal || serializeEvent(event) !== text ? undefined : event;
}

/** Entries, newest first, each with its administrative acts. */
export async function listEntries(
  trail: AuditReader,
  end: number,
  limit: number,
  withActs: boolean,
): Promise<ListedEntry[]> {
  const listed: ListedEntry[] = [];
  for (const entry of await trail.chain.before(end, limit, withActs)) {
    const [before] = entry.acts > 0 ? await trail.chain.before(entry.entry, 1) : [];
    const log = entry.acts > 0 ? await logOf(trail, before?.through ?? 0, entry) : [];
    listed.push({ ...entry, log: log.filter(isAdministrative) });
  }
  return listed;
}
