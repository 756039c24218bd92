import { writeFile } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { chunksOf, openUnnamed } from '../../../schema/files.ts';
import { CommunityAccess } from '../../core/access/community-access.ts';
import { refusalOfVerdict } from '../../core/ingest/verify-queue.ts';
import { type ImportCounts, refuseDeleted, type Signed } from '../../core/transfer/committer.ts';
import { checkAhead, readAccess, type TransferContext } from '../../core/transfer/context.ts';
import { type Line, readLines } from '../../core/transfer/lines.ts';
import { isMembership, MEMBERSHIP_KINDS } from '../../core/transfer/source.ts';

import { type Entry, type ImportOptions, importerFor } from './importer.ts';
import { CHUNK_BYTES, openDump } from './input.ts';
import { parseLine } from './parse.ts';
import { DELETED_KIND } from './records.ts';

/** A line may outgrow the largest message by this factor, through escapes, spaces and fields such as `fried`. */
const LINE_SLACK = 4;
const LINES_PER_TURN = 50;
/** Preparing a batch blocks the event loop, so the one before it gets this long to be sent. */
const SEND_MS = 4;

async function verifyLines(
  { verifier, records }: TransferContext,
  lines: readonly Line[],
  maxBytes: number,
): Promise<Entry[]> {
  const recordKinds = [DELETED_KIND, ...records.map(({ kind }) => kind)];
  const entries: Entry[] = [];
  const texts: string[] = [];
  for (const [i, line] of lines.entries()) {
    // A commit takes several turns of the event loop to send, and Postgres idles until it has all of it.
    if (i % LINES_PER_TURN === 0) await nextTurn();
    const found = parseLine(line, maxBytes, recordKinds);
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

const MEMBERSHIP_LINE = new RegExp(`"kind"\\s*:\\s*(${[...MEMBERSHIP_KINDS].join('|')})\\b`);

/** A dump's first membership event, which may be its only sign that the lines before it were for members. */
async function findMembership(
  context: TransferContext,
  source: Readable,
  maxBytes: number,
): Promise<Signed | undefined> {
  for await (const lines of readLines(await openDump(source), maxBytes)) {
    const likely = lines.filter(({ bytes }) => MEMBERSHIP_LINE.test(bytes.toString('latin1')));
    for (const { found } of await verifyLines(context, likely, maxBytes))
      if ('event' in found && isMembership(found.event)) return found;
  }
  return undefined;
}

/** A pipe can be read only once. */
async function withCopy(source: Readable, work: (open: () => Readable) => Promise<void>): Promise<void> {
  await using file = await openUnnamed('import');
  await writeFile(file, source);
  await work(() => Readable.from(chunksOf(file, CHUNK_BYTES), { objectMode: false }));
}

/** Imports a dump, adding to `counts` as each batch is committed. `again` opens it anew, if it is a file. */
export async function importEvents(
  context: TransferContext,
  source: Readable,
  counts: ImportCounts,
  { again, ...options }: ImportOptions & { again?: () => Readable },
): Promise<void> {
  const access = new CommunityAccess(context.store, await readAccess(context, 0), context.ceilings);
  const maxBytes = LINE_SLACK * context.ceilings.maxMessageBytes;
  refuseDeleted(access.view);
  const searches = access.view.community.mode !== 'members' && !options.gated?.includes('community');
  if (searches && !again)
    return withCopy(source, (again) => importEvents(context, again(), counts, { ...options, again }));
  const batches = readLines(await openDump(source), maxBytes);
  const importer = importerFor(context, access, counts, options);
  const ahead = searches ? again?.() : undefined;
  const membership = ahead && (await findMembership(context, ahead, maxBytes).finally(() => ahead.destroy()));
  if (membership) importer.note(membership);
  let last = Promise.resolve();
  // Each batch is prepared while Postgres works on the one before.
  const overlap = (entries: Entry[]): Promise<void> => {
    const turn = last;
    last = sleep(SEND_MS).then(() => importer.add(entries, turn));
    return last;
  };
  try {
    const verified = checkAhead(context, batches, (lines) => verifyLines(context, lines, maxBytes));
    await verified.forEach(overlap, { concurrency: 2 });
    await importer.finish();
  } finally {
    await Promise.allSettled([last]);
    await importer.close();
  }
}
