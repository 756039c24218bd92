import type { Interest, LogEntry, LogPage } from '../../schema/consumer.ts';
import { type NostrEvent, readEvent, serializeEvent } from '../../schema/event.ts';
import { readJson } from '../../schema/json.ts';
import { Refusal } from '../../schema/reasons.ts';
import type { Chain } from './chain.ts';
import { BATCH_SIZE } from './consumer.ts';
import { type ChainEntry, EVERYTHING, isAdministrative } from './format.ts';

/** One community's chain, and the log that it covers. */
export interface AuditReader {
  readonly self: string;
  readonly chain: Chain;
  /** At most `most` entries of the log, above `after` and up to `until`. */
  page(interest: Interest, after: number, most: number, until: number): Promise<LogPage>;
}

export interface ListedEntry extends ChainEntry {
  readonly log: LogEntry[];
}

/** What the log now holds in an entry's range. Of a range that holds more than any entry can, only the start. */
export async function logOf(reader: AuditReader, after: number, { through }: ChainEntry): Promise<readonly LogEntry[]> {
  return (await reader.page(EVERYTHING, after, BATCH_SIZE + 1, through)).entries;
}

/** A stored text is an event only if it is exactly that event's text. */
export function readStored(text: string): NostrEvent | undefined {
  const event = readEvent(readJson(Buffer.from(text)));
  return event instanceof Refusal || serializeEvent(event) !== text ? undefined : event;
}

/** Entries, newest first, each with its administrative acts. They end with the one that brings those to `enough`. */
export async function listEntries(
  reader: AuditReader,
  end: number,
  limit: number,
  withActs: boolean,
  enough = Number.POSITIVE_INFINITY,
): Promise<ListedEntry[]> {
  const listed: ListedEntry[] = [];
  for (const entry of await reader.chain.before(end, limit, withActs)) {
    const [before] = entry.acts > 0 ? await reader.chain.before(entry.entry, 1) : [];
    const log = entry.acts > 0 ? await logOf(reader, before?.through ?? 0, entry) : [];
    listed.push({ ...entry, log: log.filter(isAdministrative) });
    enough -= entry.acts;
    if (enough <= 0) break;
  }
  return listed;
}
