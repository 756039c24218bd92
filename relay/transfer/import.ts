import type { Readable } from 'node:stream';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { Refusal } from '../../schema/reasons.ts';
import { refusalOfVerdict } from '../ingest/verify-queue.ts';
import { Ledger } from '../tenants/ledger.ts';
import { BadLines } from './bad-lines.ts';
import { Committer, type Ending, reportCreated, type Signed } from './committer.ts';
import { openDump } from './input.ts';
import { checkAhead, type Job, readAccess } from './job.ts';
import { type Line, readLines } from './lines.ts';
import { parseLine } from './parse.ts';
import { Spool, type Waiting } from './spool.ts';

export type ImportCounts = Record<Ending | 'bad', number>;

export function noImports(): ImportCounts {
  return { stored: 0, duplicate: 0, replaced: 0, deleted: 0, expired: 0, ephemeral: 0, skipped: 0, bad: 0 };
}

interface Entry {
  readonly number: number;
  found: Signed | Refusal;
}

/** A line may outgrow the largest message by this factor, through escapes, spaces and fields such as `fried`. */
const LINE_SLACK = 4;
const LINES_PER_TURN = 50;
/** Preparing a batch blocks the event loop, so the one before it gets this long to be sent. */
const SEND_MS = 4;

async function verifyLines({ verifier }: Job, lines: readonly Line[], maxBytes: number): Promise<Entry[]> {
  const entries: Entry[] = [];
  const texts: string[] = [];
  for (const [i, line] of lines.entries()) {
    // A commit takes several turns of the event loop to send, and Postgres idles until it has all of it.
    if (i % LINES_PER_TURN === 0) await nextTurn();
    const found = parseLine(line, maxBytes);
    if (!found) continue;
    entries.push({ number: line.number, found });
    if ('json' in found) texts.push(found.json);
  }
  const verdicts = await verifier.verify(texts);
  let next = 0;
  for (const entry of entries)
    if ('json' in entry.found) entry.found = refusalOfVerdict(verdicts[next++]) ?? entry.found;
  return entries;
}

/** Imports a dump in the order of its lines, adding to `counts` as each batch is committed. */
export async function importEvents(job: Job, source: Readable, counts: ImportCounts): Promise<void> {
  const ledger = new Ledger(job.store, await readAccess(job, 0), job.ceilings);
  const committer = new Committer(ledger);
  const maxBytes = LINE_SLACK * job.ceilings.maxMessageBytes;
  const batches = readLines(await openDump(source), maxBytes);
  const badLines = new BadLines(job.report);
  const spool = new Spool();
  const commit = async (entries: readonly Entry[], turn?: Promise<void>): Promise<void> => {
    const early: Waiting[] = [];
    const batch = entries.map(({ found }) => found);
    for (const [i, fate] of (await committer.commit(batch, turn)).entries()) {
      if (fate instanceof Refusal) badLines.add(entries[i].number, fate);
      else badLines.endRun();
      if (fate === 'early') early.push(entries[i] as Waiting);
      else counts[fate instanceof Refusal ? 'bad' : fate]++;
    }
    await spool.add(early);
  };
  let last = Promise.resolve();
  // Each batch is prepared while Postgres works on the one before.
  const overlap = (entries: Entry[]): Promise<void> => {
    const turn = last;
    last = sleep(SEND_MS).then(() => commit(entries, turn));
    return last;
  };
  try {
    const verified = checkAhead(job, batches, (lines) => verifyLines(job, lines, maxBytes));
    await verified.forEach(overlap, { concurrency: 2 });
    committer.complete = true;
    for await (const entries of spool.batches()) await commit(entries);
  } finally {
    await Promise.allSettled([last]);
    await spool.close();
    badLines.endRun();
    reportCreated(job, committer.created);
  }
}
