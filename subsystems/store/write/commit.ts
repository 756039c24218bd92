import type postgres from 'postgres';
import type { AcceptedEvent, Commit, Outcome } from '../../../schema/accepted-event.ts';
import { highestSortKey } from '../../../schema/index-entry.ts';
import { plainArray, type Sql } from '../../../schema/sql.ts';
import { EventRows, type Put, putEvents, splitPut, type Target, type Written } from './event-rows.ts';
import { barCopies, noteDeletions } from './removals.ts';
import { splitIntoRuns } from './runs.ts';

export type Statement = postgres.PendingQuery<Written[]>;

/** Events stay rows until they are sent, since they may yet share a statement. */
type Step = Statement | EventRows;

/** Other statements of the same transaction. */
export interface Along {
  readonly before?: Statement[];
  readonly after?: Statement[];
}

const REFUSALS = ['duplicate', 'deleted', 'replaced'] as const;

function putTombstones(sql: Sql, { community, indexKeys, epoch }: Target, events: readonly AcceptedEvent[]): Statement {
  const stones = events.flatMap(({ event, deletion }) => {
    if (!deletion) return [];
    const author = indexKeys.author(event.pubkey);
    const until = highestSortKey(event.created_at);
    return [
      ...deletion.ids.map((id) => ({
        author,
        target: indexKeys.id(id),
        until: highestSortKey(Number.POSITIVE_INFINITY),
      })),
      ...deletion.addresses.map((address) => ({ author, target: indexKeys.address(address), until })),
      ...(deletion.everything ? [{ author, target: author, until }] : []),
    ];
  });
  return sql`
    select * from put_tombstones(${community}, ${epoch}, ${plainArray(stones.map((stone) => stone.author))},
      ${plainArray(stones.map((stone) => stone.target))}, ${plainArray(stones.map((stone) => stone.until))})`;
}

/** The steps that store the events with the outcomes that they would have one by one. */
export function plan(sql: Sql, target: Target, events: readonly AcceptedEvent[]): Step[] {
  const steps: Step[] = [];
  for (const run of splitIntoRuns(events)) {
    const kept = run.filter((accepted) => !accepted.unkept);
    if (kept.length > 0) steps.push(...barCopies(sql, target, kept), new EventRows(target, kept));
    if (run.some((accepted) => accepted.deletion))
      steps.push(putTombstones(sql, target, run), ...noteDeletions(sql, target, run));
  }
  for (const { onCommit } of target.tableSets) if (onCommit) steps.push(...onCommit(sql, target, events));
  return steps;
}

/** Runs them in one transaction and one round trip. They are built at once, and sent when `turn` resolves. */
export async function send(sql: Sql, steps: readonly Step[], turn?: Promise<unknown>): Promise<Written[]> {
  const statements = steps.map((step) => (step instanceof EventRows ? putEvents(sql, [step], false) : step));
  if (turn) await turn;
  const results = await sql.batch(statements);
  return steps.flatMap((step, i) =>
    step instanceof EventRows ? (splitPut(results[i][0] as Put, [step]) as Written[]) : (results[i] as Written[]),
  );
}

export function commitOf(events: readonly AcceptedEvent[], rows: readonly Written[]): Commit {
  const codes = ([] as number[]).concat(...rows.map((row) => row.outcomes ?? []));
  let next = 0;
  const outcomes = events.map((accepted): Outcome => {
    if (accepted.unkept) return 'unkept';
    const code = codes[next++];
    return code > 0 ? code : REFUSALS[Math.abs(code)];
  });
  const erased = new Set(rows.flatMap((row) => row.erased ?? []));
  const head = rows.reduce((highest, row) => Math.max(highest, row.head ?? 0), 0);
  return { previous: rows[0].previous as number, head, outcomes, erased };
}
