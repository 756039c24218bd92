// What an index in memory is filled from: a community's older events, and the changes in its log.

import { entriesIn } from '../../../schema/index-entry.ts';
import type { IndexKeys } from '../../../schema/index-keys.ts';
import { CommunitySql, plainArray, type Querier } from '../../../schema/sql.ts';
import { StoredEvent } from './stored-event.ts';

/** About two milliseconds of work for whoever takes it in. */
const PAGE_BYTES = 256 * 1024;

/** A stretch of a community's log in full: what happened to its events above the number `previous`, up to `head`. */
export interface LogSpan {
  readonly previous: number;
  readonly head: number;
  /** It may leave out events that have been removed since. */
  readonly added: readonly StoredEvent[];
  readonly removed: Iterable<number>;
  /** It also leaves out events at and below this sort key. */
  readonly floor: number;
}

export interface LogPage extends LogSpan {
  /** The community's watermark and epoch when it was read. */
  readonly end: number;
  readonly epoch: number;
}

interface Events {
  entries: Buffer;
  bodies: Buffer;
}

function eventsIn({ entries, bodies }: Events): StoredEvent[] {
  let at = 0;
  return entriesIn(entries).map((entry) => {
    at += entry.size;
    return new StoredEvent(entry, new Uint8Array(bodies.buffer, bodies.byteOffset + at - entry.size, entry.size));
  });
}

/** Both give nothing for a community that has been erased. */
export class Pages extends CommunitySql<Querier> {
  readonly #indexKeys: IndexKeys;

  constructor(sql: Querier, community: number, indexKeys: IndexKeys) {
    super(sql, community);
    this.#indexKeys = indexKeys;
  }

  /** The newest events at and below a sort key. */
  async older(top: number) {
    const keys = plainArray([false, true].map((inChannel) => this.#indexKeys.time(inChannel)));
    const [row] = await this.sql<(Events & { head: number | null; lowest: number; horizon: number })[]>`
      select * from read_older_events(${this.community}, ${keys}, ${top}, ${PAGE_BYTES})`;
    if (row.head === null) return undefined;
    return {
      /** The watermark when it was read. */
      head: row.head,
      events: eventsIn(row),
      /** They are all the events above this sort key. */
      floor: row.lowest,
      /** Whether anything older is in the archive, or nowhere. */
      last: row.lowest <= row.horizon,
    };
  }

  /** The next stretch of the log, with the events above a sort key. */
  async log(previous: number, floor: number): Promise<LogPage | undefined> {
    type Row = Events & { head: number | null; epoch: number; through: number; removed: number[]; archived: number };
    const [row] = await this.sql<Row[]>`
      select * from read_changes(${this.community}, ${previous}, ${floor}, ${PAGE_BYTES})`;
    const { head: end, epoch, through: head, removed, archived } = row;
    if (end === null) return undefined;
    return { previous, head, added: eventsIn(row), removed, floor: Math.max(floor, archived), end, epoch };
  }
}
