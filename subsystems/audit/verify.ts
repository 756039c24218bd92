import { inPieces, type LogEntry } from '../../schema/consumer.ts';
import {
  type ChainEntry,
  type ChainHead,
  type CheckEvents,
  extend,
  headOf,
  linkOf,
  origin,
  type SignedHead,
} from './format.ts';
import { type AuditReader, logOf, readStored } from './reader.ts';

/** What a verification holds the chain against. The numbers were read before it began. */
export interface Evidence {
  readonly watermark: number;
  /** How far the consumer says that it has chained. */
  readonly cursor: number;
  /** The number of the first grant or version of a channel that no act accounts for. */
  readonly unlogged: number | undefined;
  /** The number of a row outside the log, which no entry would ever cover. */
  readonly stray: number | undefined;
  /** Heads from elsewhere, whose signatures have been checked. */
  readonly kept: readonly SignedHead[];
  /** The stored texts of the events above `after` and up to `through`, past any cache. */
  texts(after: number, through: number): Promise<{ seq: number; body: string }[]>;
  readonly check: CheckEvents;
}

export interface VerifyRange {
  readonly from: number;
  /** It stops at the first entry after this many leaves. */
  readonly mostLeaves: number;
}

export interface Fault {
  readonly entry: number;
  readonly cause: string;
  /** The head may be of a history that was lost: after it was signed, a new timeline went on from this number. */
  readonly partedAfter?: number;
}

export interface Report {
  readonly status: 'valid' | 'invalid' | 'indeterminate';
  /** The entries from `from` to `through` hold, and those up to `signed` are under a signed head. */
  readonly from: number;
  readonly through: number;
  readonly signed: number;
  readonly leaves: number;
  /** The first bad entry. */
  readonly fault?: Fault;
  /** The numbers of the log that it could not cover. `next` is the entry to go on from, if it stopped early. */
  readonly uncovered?: { after: number; through: number; cause: string; next?: number };
}

const ENTRIES_AT_ONCE = 200;
const TEXT_BYTES = 1024 * 1024;

/** The chain holds ids, so this is what shows that each event is still the one with its id. */
async function changedEvent({ texts, check }: Evidence, log: readonly LogEntry[]): Promise<number | undefined> {
  for (const piece of inPieces(
    log.filter((logged) => logged.type === 'event'),
    TEXT_BYTES,
  )) {
    const rows = await texts(piece[0].seq - 1, piece[piece.length - 1].seq);
    const events = rows.map(({ body }) => readStored(body));
    const sound = events.filter((event) => event !== undefined);
    const bad = sound.length < rows.length ? events.indexOf(undefined) : (await check(sound)).indexOf(false);
    if (bad >= 0) return rows[bad].seq;
  }
  return undefined;
}

async function faultIn(
  reader: AuditReader,
  evidence: Evidence,
  before: ChainHead & Pick<ChainEntry, 'through'>,
  entry: ChainEntry,
): Promise<string | undefined> {
  if (entry.entry !== before.entry + 1) return 'it is missing';
  if (extend(before, entry).hash !== entry.hash) return 'it was changed, moved or inserted';
  const log = await logOf(reader, before.through, entry);
  if (log.length < entry.size) return 'something that it covers is gone, with no recorded deletion';
  if (log.length > entry.size) return 'something was inserted among what it covers';
  if (linkOf(log, entry.through).root !== entry.root) return 'something that it covers was changed or moved';
  const { unlogged = Number.POSITIVE_INFINITY } = evidence;
  if (unlogged <= entry.through) return `the grant or channel numbered ${unlogged} has no act`;
  const changed = await changedEvent(evidence, log);
  return changed === undefined ? undefined : `the event numbered ${changed} was changed`;
}

/** The stored heads from some entry on, by entry. One that is not the community's has no hash. */
async function storedHeads({ chain, self }: AuditReader, { check }: Evidence, first: number): Promise<ChainHead[]> {
  const heads: ChainHead[] = [];
  for (const { entry, event: text } of await chain.heads(first, ENTRIES_AT_ONCE)) {
    const event = readStored(text);
    const head = event && (await check([event]))[0] ? headOf(event, self) : undefined;
    heads.push({ entry, hash: head?.entry === entry ? head.hash : '' });
  }
  return heads;
}

/** Whoever rewrites a chain can also add the act that explains it, so the chain stays invalid. */
async function explained({ chain }: AuditReader, fault: Fault, head: SignedHead | undefined): Promise<Fault> {
  const partedAfter = head?.signedAt === undefined ? undefined : await chain.divergenceSince(head.signedAt);
  if (partedAfter === undefined) return fault;
  const cause = `${fault.cause}; a failover or a restore may have lost what came after number ${partedAfter}`;
  return { ...fault, cause, partedAfter };
}

/** Walks the chain, and works out each entry again from the log. It holds one entry's log at a time. */
export async function verify(
  reader: AuditReader,
  evidence: Evidence,
  { from, mostLeaves }: VerifyRange,
): Promise<Report> {
  const { chain } = reader;
  const { watermark, cursor, unlogged, stray, kept } = evidence;
  // In this order, since a running chain only grows: the last entry is then at least the last head's.
  const lastSigned = Math.max((await chain.lastHead())?.entry ?? 0, ...kept.map(({ entry }) => entry));
  const end = (await chain.last())?.entry ?? 0;
  let [before = origin(reader.self)] = from > 1 ? await chain.before(from, 1) : [];
  let [signed, leaves] = [0, 0];
  const report = (status: Report['status'], more: Pick<Report, 'fault' | 'uncovered'> = {}): Report => ({
    status,
    from,
    through: before.entry,
    signed,
    leaves,
    ...more,
  });
  const invalid = (cause: string): Report => report('invalid', { fault: { entry: before.entry + 1, cause } });
  const stopped = (cause: string, next?: number): Report =>
    report('indeterminate', { uncovered: { after: before.through, through: watermark, cause, next } });

  while (before.entry < end) {
    const first = before.entry === 0 ? Number.MIN_SAFE_INTEGER : before.entry + 1;
    const heads = [...(await storedHeads(reader, evidence, first)), ...kept];
    const entries = await chain.from(first, ENTRIES_AT_ONCE);
    if (entries.length === 0) return invalid('it is missing');
    for (const entry of entries) {
      if (leaves >= mostLeaves) return stopped('one call checks only so much', entry.entry);
      const own = heads.filter((head) => head.entry === entry.entry);
      const cause = await faultIn(reader, evidence, before, entry);
      if (cause) return invalid(cause);
      const other = own.find(({ hash }) => hash !== entry.hash);
      if (other) {
        const fault = { entry: signed + 1, cause: `the signed head of entry ${entry.entry} does not match the chain` };
        return report('invalid', { fault: await explained(reader, fault, other) });
      }
      if (own.length > 0) signed = entry.entry;
      leaves += entry.size;
      before = entry;
    }
  }
  if (lastSigned > before.entry) {
    const fault = { entry: before.entry + 1, cause: `it is missing, and a head was signed for entry ${lastSigned}` };
    const head = kept.find(({ entry }) => entry === lastSigned);
    return report('invalid', { fault: await explained(reader, fault, head) });
  }
  if (cursor > before.through) return invalid(`it is missing, and the chain had reached number ${cursor}`);
  if (unlogged !== undefined) return invalid(`the grant or channel numbered ${unlogged} has no act`);
  if (stray !== undefined) return invalid(`a row numbered ${stray} was inserted outside the log`);
  return before.through < watermark ? stopped('the chain has not reached them') : report('valid');
}
