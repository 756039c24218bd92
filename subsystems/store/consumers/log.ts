import { offsetsOf } from '../../../schema/bytes.ts';
import type { Interest, LogEntry, LoggedEvent, LogPage } from '../../../schema/consumer.ts';
import type { NostrEvent } from '../../../schema/event.ts';
import { IndexEntry, viewOf } from '../../../schema/index-entry.ts';
import { plainArray, type Sql } from '../../../schema/sql.ts';
import type { Archived } from '../read/archived.ts';

const MOST_BODY_BYTES = 2 * 1024 * 1024;
const [NEWLINE, ZERO, OPENING_BRACE] = Buffer.from('\n0{');
/** Postgres counts microseconds from this moment. */
const POSTGRES_EPOCH_MS = Date.UTC(2000, 0, 1);

/** What `read_log` gives for each event. */
const AT = offsetsOf({ entry: IndexEntry.BYTES, acceptedAt: 8, imported: 1, id: 64 });

class LoggedEntry extends IndexEntry implements LoggedEvent {
  readonly type = 'event';
  body: Buffer | undefined;
  #event: NostrEvent | undefined;
  readonly #page: Buffer;
  readonly #at: number;

  constructor(page: Buffer, view: DataView, at: number) {
    super(view, at);
    this.#page = page;
    this.#at = at;
  }

  /** Parsed on first use: a whole page at once would hold up the pod's clients. */
  get event(): NostrEvent | undefined {
    this.#event ??= this.body && JSON.parse(this.body.toString());
    return this.#event;
  }

  get entry(): Uint8Array {
    return this.#page.subarray(this.#at, this.#at + IndexEntry.BYTES);
  }

  get acceptedAt(): number {
    return POSTGRES_EPOCH_MS + Number(this.#page.readBigInt64BE(this.#at + AT.acceptedAt) / 1000n);
  }

  get imported(): boolean {
    return this.#page[this.#at + AT.imported] === 1;
  }

  get id(): string {
    return this.#page.toString('latin1', this.#at + AT.id, this.#at + AT.end);
  }
}

function indexEntriesOf(page: Buffer): LoggedEntry[] {
  const view = viewOf(page);
  const entries: LoggedEntry[] = [];
  for (let at = 0; at < page.length; at += AT.end) entries.push(new LoggedEntry(page, view, at));
  return entries;
}

/** The number of the last event whose body still fits, if some do not. */
function lastThatFits(entries: readonly IndexEntry[]): number | undefined {
  let bytes = 0;
  for (const [i, entry] of entries.entries()) {
    bytes += entry.size;
    if (bytes > MOST_BODY_BYTES && i > 0) return entries[i - 1].seq;
  }
  return undefined;
}

/** Each line is a number and a body. */
function bodiesBySeq(lines: Buffer | null): Map<number, Buffer> {
  const bodies = new Map<number, Buffer>();
  for (let at = 0; lines && at < lines.length; ) {
    let seq = 0;
    for (; lines[at] !== OPENING_BRACE; at++) seq = seq * 10 + lines[at] - ZERO;
    const newline = lines.indexOf(NEWLINE, at);
    const end = newline < 0 ? lines.length : newline;
    bodies.set(seq, lines.subarray(at, end));
    at = end + 1;
  }
  return bodies;
}

/** The entries come from one snapshot. An event that is erased before its body is read is left out, or shown as erased. */
export async function readLogPage(
  sql: Sql,
  archived: Archived,
  community: number,
  interest: Interest,
  after: number,
  most: number,
  until = Number.MAX_SAFE_INTEGER,
): Promise<LogPage> {
  const { bodies = false, removals = false, acts = false, erased = false } = interest;
  const kinds = interest.kinds ? plainArray(interest.kinds) : null;
  const [page] = await sql<{ through: number | null; events: Buffer | null; others: LogEntry[] | null }[]>`
    select * from read_log(${community}, ${after}, ${most}, ${until}, ${kinds}, ${removals}, ${acts}, ${erased})`;
  const logged = page.events ? indexEntriesOf(page.events) : [];
  const through = (bodies ? lastThatFits(logged) : undefined) ?? Math.max(after, page.through ?? 0);
  let entries: LogEntry[] = logged;
  if (bodies && logged.length > 0) {
    const [{ lines }] = await sql<{ lines: Buffer | null }[]>`
      select textsend(read_log_bodies(${community}, ${after}, ${through}, ${kinds})) as lines`;
    const texts = bodiesBySeq(lines);
    const missing = logged.filter(({ seq }) => seq <= through && !texts.has(seq));
    for (const [seq, text] of await archived.texts(community, missing)) texts.set(seq, Buffer.from(text));
    entries = logged.flatMap((entry): LogEntry | never[] => {
      entry.body = texts.get(entry.seq);
      return entry.body ? entry : erased ? { type: 'erased', seq: entry.seq, id: entry.id } : [];
    });
  }
  if (page.others) entries = entries.concat(page.others).sort((a, b) => a.seq - b.seq);
  return { after, through, entries: bodies ? entries.filter(({ seq }) => seq <= through) : entries };
}
