import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { readEvent, serializeEvent } from '../../../schema/event.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { Kind } from '../../../schema/kinds.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import {
  AUDIT,
  type AuditReader,
  Chain,
  type ChainHead,
  type CheckEvents,
  headOf,
  listEntries,
  prove,
  type Report,
  readStored,
  type VerifyRange,
  verify,
} from '../../../subsystems/audit/index.ts';
import { createVerifier, Verdict } from '../../../subsystems/verify/index.ts';
import { WorkflowStore } from '../../../subsystems/workflow/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { need } from '../../core/access/roles.ts';
import { methodFor } from '../../core/management/method.ts';
import { eventId, optional } from '../../core/management/params.ts';
import { readSettings } from '../../runtime/settings.ts';
import { describerOf } from './describe.ts';
import { disclosureTo } from './disclosure.ts';

/** A running consumer reaches the watermark well within this, unless it has a backlog. */
const CATCH_UP_MS = 3000;
/** What one call over HTTP checks, which takes a few seconds. */
const LEAVES_A_CALL = 50_000;

export const NOT_SIGNED = new Refusal('error', 'no signed head covers it yet; try again later');
export const BROKEN = new Refusal('blocked', 'the chain does not hold there; verify it');
const ABSENT = invalid('the log has no such event or number that you may see');
const NO_SUCH_ENTRY = invalid('the chain ends before that entry');
const NOT_A_HEAD = invalid("a head must be an audit head, signed by this community's key");
const BUSY = new Refusal('rate-limited', 'another verification is running; retry in 5 s');

let verifying = false;

/** Runs `work` with a thread of its own for checking signatures, so that no client's event waits behind an audit. */
export async function withCheck<T>(work: (check: CheckEvents) => Promise<T>): Promise<T> {
  const verifier = createVerifier({ engine: readSettings(process.env).verify, threads: 1 });
  try {
    return await work(async (events) =>
      Array.from(await verifier.verify(events.map(serializeEvent)), (verdict) => verdict === Verdict.valid),
    );
  } finally {
    await verifier.close();
  }
}

function chainReaderOf({ id, view, store: { records } }: CommunityAccess): AuditReader {
  return { self: view.community.self, chain: new Chain(records.sql, id), page: (...range) => records.page(...range) };
}

async function readHead(input: unknown, self: string, check: CheckEvents): Promise<ChainHead | undefined> {
  const event = readEvent(input);
  return event instanceof Refusal || !(await check([event]))[0] ? undefined : headOf(event, self);
}

/** The newest published head. If it is not sound, the walk finds that out when it comes to the event. */
async function publishedHead({ store, view }: CommunityAccess, check: CheckEvents): Promise<ChainHead[]> {
  const text = await store.records.newestOfKind(Kind.auditHead);
  const head = await readHead(text && readStored(text), view.community.self, check);
  return head ? [head] : [];
}

async function verifyChain(
  access: CommunityAccess,
  given: unknown[],
  scope: VerifyRange,
  check: CheckEvents,
): Promise<Report | Refusal> {
  const { records } = access.store;
  const reader = chainReaderOf(access);
  const kept = await publishedHead(access, check);
  for (const input of given) {
    const head = await readHead(input, reader.self, check);
    if (!head) return NOT_A_HEAD;
    if (head.entry < scope.from) return invalid(`a head is of entry ${head.entry}, before the start`);
    kept.push(head);
  }
  if (scope.from > 1 && (await reader.chain.from(scope.from, 1)).length === 0) return NO_SUCH_ENTRY;
  const watermark = access.confirmed;
  let cursor = await reader.chain.cursorOf(AUDIT);
  for (const end = performance.now() + CATCH_UP_MS; cursor < watermark && performance.now() < end; ) {
    await sleep(100);
    cursor = await reader.chain.cursorOf(AUDIT);
  }
  const [unlogged, stray] = await Promise.all([reader.chain.firstUnlogged(), reader.chain.stray()]);
  return verify(reader, { watermark, cursor, unlogged, stray, kept, check, texts: records.texts.bind(records) }, scope);
}

/** By id, for the workflows that the caller can read. */
async function workflowNames({ view, tables, id }: CommunityAccess, actor: string): Promise<Map<string, string>> {
  const all = await new WorkflowStore(tables, id).search({});
  const readable = all.filter(({ scope }) => !need(view, actor, 'read', view.channelAt(scope)));
  return new Map(readable.map((workflow) => [workflow.id, workflow.name]));
}

const number = z.int().min(1);
const listing = optional({ before: number, limit: number.max(100), acts: z.boolean(), enough: number });
const verification = optional({ heads: z.array(z.unknown()).max(1000), from: number });
const provable = z.union([eventId, number], 'an event id or a number of the log is needed');

/** The chain covers every channel, so these are for those who manage the whole community. */
export const AUDIT_METHODS = {
  /** Lists entries of the [audit chain](audit.md), newest first, with its last signed head. @params options */
  listaudit: methodFor('manage', z.tuple([listing]), async ({ access, actor }, options) => {
    const { before = Number.MAX_SAFE_INTEGER, limit = 20, acts = false } = options;
    const reader = chainReaderOf(access);
    const signed = await reader.chain.lastHead();
    const entries = await listEntries(reader, before, limit, acts, options.enough);
    // The entries may be of a channel that was made since this call began.
    await access.confirm();
    const disclosure = disclosureTo(access, actor);
    const shown = entries.map((entry) => ({ ...entry, log: entry.log.flatMap((act) => disclosure.show(act) ?? []) }));
    const logged = shown.flatMap(({ log }) => log);
    const namesWorkflow = logged.some((each) => each.type === 'act' && each.detail?.workflow);
    const describe = await describerOf(access, logged, namesWorkflow ? await workflowNames(access, actor) : new Map());
    return {
      head: (signed && readStored(signed.event)) ?? null,
      entries: shown.map((entry) => ({ ...entry, log: entry.log.map((act) => ({ ...act, sentence: describe(act) })) })),
    };
  }),
  /** Checks the audit chain against the log, and against any heads that the caller has kept. @params options */
  verifyaudit: methodFor('manage', z.tuple([verification]), async ({ access, actor }, { heads = [], from = 1 }) => {
    if (verifying) return BUSY;
    verifying = true;
    const scope = { from, mostLeaves: actor === OPERATOR ? Number.POSITIVE_INFINITY : LEAVES_A_CALL };
    return withCheck((check) => verifyChain(access, heads, scope, check)).finally(() => {
      verifying = false;
    });
  }),
  /** Proves that an event, or a number of the log, is covered by a signed head. @params event */
  proveaudit: methodFor('manage', z.tuple([provable]), async ({ access, actor }, what) => {
    const seq = typeof what === 'number' ? what : await access.store.records.seqOf(what);
    const there = seq !== undefined && seq <= access.confirmed;
    const shown = there && (await disclosureTo(access, actor).mayProve(seq, typeof what === 'string'));
    const proof = shown ? await prove(chainReaderOf(access), seq) : 'absent';
    return typeof proof === 'string' ? { absent: ABSENT, unsigned: NOT_SIGNED, broken: BROKEN }[proof] : proof;
  }),
};
