import { randomUUID } from 'node:crypto';
import { scopeOf } from '../../../schema/audience.ts';
import { type Batch, type Consumer, inPieces, type LoggedEvent } from '../../../schema/consumer.ts';
import { deletionOf } from '../../../schema/deletion.ts';
import type { NostrEvent } from '../../../schema/event.ts';
import { groupBy } from '../../../schema/group-by.ts';
import { isWorkflowOutput, Kind } from '../../../schema/kinds.ts';
import type { Queries } from '../../../schema/sql.ts';
import {
  evaluateConditions,
  fieldsOfEvent,
  fitsEmoji,
  flatten,
  forgetOld,
  type Listener,
  type NewRun,
  newState,
  Runs,
  TRIGGER_KINDS,
  type Verdict,
  WorkflowStore,
} from '../../../subsystems/workflow/index.ts';
import { WORKFLOW_ID } from './define.ts';
import { FilterTimeouts } from './filter-timeouts.ts';
import { startRuns } from './start.ts';

const PAGE_EVENTS = 256;
const PAGE_BYTES = 2 * 1024 * 1024;
/** A batch that takes longer is given up, and comes again at half the size. */
const BATCH_MS = 4000;
const FORGET_MS = 60_000;

interface TriggerEvent {
  readonly seq: number;
  readonly event: NostrEvent;
}

async function* bodiesOf(runs: Runs, entries: readonly LoggedEvent[]): AsyncGenerator<TriggerEvent[]> {
  for (const piece of inPieces(entries, PAGE_BYTES, PAGE_EVENTS)) yield await runs.events(piece.map(({ seq }) => seq));
}

/** The runs that some events of one channel and trigger set off, a turn of the sandbox at a time. */
async function* runsFor(
  page: TriggerEvent[],
  listeners: Listener[],
  timeouts: FilterTimeouts,
): AsyncGenerator<NewRun[]> {
  const [{ channel }] = listeners;
  const filters = listeners.map(({ trigger }) => ('filter' in trigger && trigger.filter) || 'true');
  const always = filters.every((filter) => filter === 'true') && filters.map((_, i) => [i, true] as const);
  const fields = page.map(({ event }) => fieldsOfEvent(event, channel));
  const subjects = fields.map((trigger) => flatten({ trigger, outputs: new Map() }));
  for (let at = 0; at < page.length; ) {
    const conditions = (): string[] => filters.map((filter, i) => (timeouts.isPaused(i) ? 'false' : filter));
    const turn = always
      ? [always]
      : await evaluateConditions({ conditions: conditions(), subjects: subjects.slice(at) });
    yield turn.flatMap((findings, i) => {
      const { seq, event } = page[at + i];
      timeouts.note(new Map<number, Verdict>(findings));
      return findings.flatMap(([index, verdict]) => {
        const { number: workflow, version, since, trigger } = listeners[index];
        if (seq <= since || !fitsEmoji(trigger, fields[at + i].emoji)) return [];
        const paused = timeouts.isPaused(index) ? '; the workflow is paused until it is applied again' : '';
        const error = verdict === true ? undefined : `the filter failed: ${verdict}${paused}`;
        return { id: randomUUID(), workflow, version, seq, state: newState({ event: event.id, error }) };
      });
    });
    at += turn.length;
  }
}

/** Bodies are read only in channels where a workflow listens for their kind. */
async function trigger({ community }: Batch, entries: readonly LoggedEvent[], sql: Queries): Promise<void> {
  const workflows = new WorkflowStore(sql, community.id);
  const runs = new Runs(sql, community.id);
  const listening = await workflows.listeners([...new Set(entries.map(({ audience }) => scopeOf(audience)))]);
  const listeners = groupBy(listening, ({ scope, trigger }) => `${scope} ${trigger.on}`);
  const started: NewRun[] = [];
  const deadline = performance.now() + BATCH_MS;
  let room: number | undefined;
  for (const [key, posted] of groupBy(entries, (each) => `${scopeOf(each.audience)} ${TRIGGER_KINDS.get(each.kind)}`)) {
    const here = listeners.get(key);
    if (!here) continue;
    const timeouts = new FilterTimeouts(here);
    for await (const page of bodiesOf(runs, posted)) {
      const fresh = page.filter(({ event }) => event.pubkey !== community.self && !isWorkflowOutput(event));
      for await (const found of runsFor(fresh, here, timeouts)) {
        started.push(...found);
        if (started.length > 0) room ??= await runs.room();
        // The log keeps the events until there is room, so none is lost.
        if (started.length > (room ?? 0)) throw new Error('Too many workflow runs are under way');
        if (performance.now() > deadline && entries.length > 1) throw new Error("The workflows' filters are too slow");
      }
    }
    for (const statement of timeouts.save(workflows)) await statement;
  }
  if (started.length > 0) await sql.batch(startRuns(sql, community.id, started));
}

async function retire({ community, entries }: Batch, deletions: readonly LoggedEvent[], sql: Queries): Promise<void> {
  const workflows = new WorkflowStore(sql, community.id);
  const removed = entries.flatMap((entry) =>
    entry.type === 'removal' && entry.kind === Kind.workflow ? entry.eventSeq : [],
  );
  if (removed.length > 0) await workflows.retireDefinedBy(removed);
  if (deletions.length === 0 || (await workflows.count()) === 0) return;
  for await (const page of bodiesOf(new Runs(sql, community.id), deletions)) {
    for (const { seq, event } of page) {
      const prefix = `${Kind.workflow}:${event.pubkey}:`;
      const ids = deletionOf(event, [])?.addresses.flatMap((a) => (a.startsWith(prefix) ? a.slice(prefix.length) : []));
      const valid = ids?.filter((id) => WORKFLOW_ID.test(id)) ?? [];
      if (valid.length > 0) await workflows.retireAddresses(valid, event.pubkey, seq);
    }
  }
}

/** Turns events into runs, in the transaction that moves its cursor, so each sets off a workflow exactly once. */
export function workflowConsumer(): Consumer {
  let forgetAt = 0;
  return {
    name: 'workflows',
    interest: { kinds: [...TRIGGER_KINDS.keys(), Kind.deletion, Kind.workflow], removals: true },
    batchSize: 2048,
    rebuildable: false,
    enqueues: true,
    async apply(batch, sql) {
      const live = batch.entries.filter((entry) => entry.type === 'event' && !entry.imported) as LoggedEvent[];
      const posted = live.filter(({ kind, audience }) => TRIGGER_KINDS.has(kind) && scopeOf(audience) > 0);
      await retire(
        batch,
        live.filter(({ kind }) => kind === Kind.deletion),
        sql,
      );
      if (posted.length > 0) await trigger(batch, posted, sql);
    },
    async tend({ sql }) {
      if (performance.now() < forgetAt) return false;
      const more = await forgetOld(sql);
      if (!more) forgetAt = performance.now() + FORGET_MS;
      return more;
    },
  };
}
