import { z } from 'zod';
import type { Channel } from '../../../schema/channel.ts';
import { COMMUNITY, type Grant, type NewGrant } from '../../../schema/grants.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { type Action, barrier, roleIn } from '../../core/access/can.ts';
import { everGranted, type HistoryPage, historyPages, readListing } from '../../core/access/history.ts';
import { isOthersDirect } from '../../core/access/oversight.ts';
import { NOT_A_MEMBER } from '../../core/access/refusals.ts';
import { grantRole, need, planOf, type RoleChange, revoke } from '../../core/access/roles.ts';
import { type MethodCall, method } from '../../core/management/method.ts';
import { channelNamed, key, kind, NO_CHANNEL, optional, text, time } from '../../core/management/params.ts';
import { BLOCKED_BY_SUBJECT, isBlockedByAny } from './blocks.ts';
import {
  type AccessQuestion,
  disclosureTo,
  type Explanation,
  explain,
  explainFully,
  listGrants,
  type ShownGrant,
  showGrant,
  whoCan,
  withVouchers,
} from './explain.ts';

const channel = z.string().optional();
const action = z.enum(['read', 'write']);
const asOf = optional({ asOf: time });
const kinds = z.array(kind).max(1000);
const grantTerms = optional({ channel, since: time, until: time, justification: text, owner: key, kinds });

/** The row that is asked for, or that row and then those that go with it. */
type Decided = NewGrant | NewGrant[] | Refusal;
type Decide = (request: RoleChange) => Decided | Promise<Decided>;

interface RowOptions {
  channel?: string;
  justification?: string;
}

/** Commits a row about each key in one act, and answers with those rows. One refusal refuses them all. */
async function putRows(
  { access, actor, act }: MethodCall,
  subjects: readonly string[],
  options: RowOptions,
  decide: Decide,
): Promise<ShownGrant[] | Refusal> {
  const { view } = access;
  const scope = await act(async () => {
    const channel = channelNamed(access, options.channel);
    if (channel instanceof Refusal) return channel;
    const rows: NewGrant[] = [];
    for (const subject of subjects) {
      const row = await decide({ view, actor, subject, channel, justification: options.justification });
      if (row instanceof Refusal)
        return subjects.length > 1 ? new Refusal(row.prefix, `for ${subject}: ${row.cause}`) : row;
      rows.push(...[row].flat());
    }
    return planOf(rows, channel?.number ?? COMMUNITY);
  });
  if (scope instanceof Refusal) return scope;
  const own = (await access.grants.latest(subjects, [scope])).filter(({ granter }) => granter === actor);
  const latest = new Map(own.map((row) => [row.subject, row]));
  return subjects.map((subject) => showGrant(view, latest.get(subject) as Grant));
}

/** The same for one key. */
export async function putRow(
  call: MethodCall,
  subject: string,
  options: RowOptions,
  decide: Decide,
): Promise<ShownGrant | Refusal> {
  const rows = await putRows(call, [subject], options, decide);
  return rows instanceof Refusal ? rows : rows[0];
}

function granting(call: MethodCall, role: string, options: z.output<typeof grantTerms>): Decide {
  const { since, until, owner: sponsor, kinds } = options;
  return async (request) => {
    const granted = grantRole(request, role, { since, until, sponsor, kinds });
    const { view, actor, subject, channel: named } = request;
    const adds = named && !(granted instanceof Refusal) && !roleIn(view, subject, named.number);
    return adds && (await isBlockedByAny(call.access, actor, [subject])) ? BLOCKED_BY_SUBJECT : granted;
  };
}

const manyKeys = z.array(key).max(10_000, 'give 10,000 keys at most in one command');

/** `addgrant` for the command line, which takes many keys. */
export const addGrants = method(z.tuple([manyKeys, z.string(), grantTerms]), (call, subjects, role, options) =>
  putRows(call, [...new Set(subjects)], options, granting(call, role, options)),
);

/** A list of keys is answered in steps of this many, and each takes about this much memory until the answer is sent. */
const KEYS_PER_STEP = 250;
const KEY_BYTES = 500;

interface Question {
  readonly key?: string;
  readonly channel?: string;
  readonly asOf?: number;
  /** Whether rows that have ended change nothing in the answer for now. */
  isOfPresent?(channel: Channel | undefined): boolean;
}

/** The keys that a question is about, with their rows: from the pod's own view if that is enough, or else from Postgres. */
async function* pagesFor(
  { access, actor, holder }: MethodCall,
  about: Question,
  channel: Channel | undefined,
): AsyncGenerator<HistoryPage> {
  const { view, grants } = access;
  const charged = (keys: string[]): string[] => {
    const refusal = holder?.reserve(keys.length * KEY_BYTES);
    if (refusal) throw refusal;
    return keys;
  };
  const named = about.key === undefined ? undefined : [about.key];
  if (about.asOf === undefined && about.isOfPresent?.(channel)) {
    const keys = charged(named ?? [...view.subjectsOf(channel?.number)]);
    for (let at = 0; at === 0 || at < keys.length; at += KEYS_PER_STEP)
      yield { view, keys: keys.slice(at, at + KEYS_PER_STEP) };
    return;
  }
  const scopes = channel && need(view, actor, 'moderate') ? [COMMUNITY, channel.number] : undefined;
  const asOf = about.asOf === undefined ? undefined : new Date(about.asOf);
  const keys = named ?? (await readListing(holder, () => grants.subjects({ scopes })));
  yield* historyPages(access, charged(keys), asOf, holder);
}

/**
 * Answers, in parts, as things stand now or at another time. The community's admins may ask about any channel but a direct one,
 * a channel's moderators about theirs, and anyone about their own key in a channel that they can find.
 */
async function consult<Part>(
  call: MethodCall,
  about: Question,
  answer: (question: AccessQuestion) => Part,
  join: (parts: Part[]) => Part = ([only]) => only,
): Promise<Part | Refusal> {
  const { access, actor } = call;
  const live = channelNamed(access, about.channel);
  if (live instanceof Refusal || isOthersDirect(access.view, actor, live))
    return need(access.view, actor, 'manage') ?? NO_CHANNEL;
  const own = about.key === actor;
  // A guest cannot read the community at large, and may still ask what it holds there.
  const lesser =
    own && !live
      ? barrier(access.view, actor, 'read')?.refusal
      : need(access.view, actor, own ? 'find' : 'moderate', live);
  const refusal = lesser && need(access.view, actor, 'manage');
  if (refusal) return refusal;
  const disclose = disclosureTo(access.view, actor);
  const parts: Part[] = [];
  for await (const { view, keys } of pagesFor(call, about, live)) {
    if (parts.length > 0) await call.holder?.queue(1);
    // A channel that was not there yet was as closed as one that is gone.
    const then = live && (view.channelAt(live.number) ?? { ...live, deleted: true });
    parts.push(answer({ view, keys, channel: then, disclose }));
  }
  return join(parts);
}

/** Many times as fast as `flat`, which matters since it is one step. */
const joined = <Item>(parts: Item[][]): Item[] => ([] as Item[]).concat(...parts);

const aboutOneKey = <Answer extends Explanation>(
  answer: (question: AccessQuestion, key: string, action: Action) => Answer,
) =>
  method(z.tuple([key, action, channel, asOf]), async (call, subject, verb, id, options) => {
    const about = { key: subject, channel: id, ...options };
    const answered = await consult(call, about, (question) => answer(question, subject, verb));
    if (answered instanceof Refusal || verb !== 'write' || options.asOf !== undefined) return answered;
    return withVouchers(call, answered, subject, id === undefined ? undefined : call.access.view.channel(id));
  });

export const ACCESS_METHODS = {
  /**
   * Gives a key a role in the community or in a channel.
   * @params key role terms
   * @who Admins, and a channel's moderators for that channel
   */
  addgrant: method(z.tuple([key, z.string(), grantTerms]), (call, subject, role, options) =>
    putRow(call, subject, options, granting(call, role, options)),
  ),
  /**
   * Removes a key from the community or from a channel.
   * @params key options
   * @who Admins, a channel's moderators, the key itself, and an agent's owner
   */
  revokegrant: method(z.tuple([key, optional({ channel, justification: text })]), (call, subject, options) =>
    putRow(call, subject, options, async (request) => {
      const stranger = request.actor === subject && !(await everGranted(call.access, [subject])).has(subject);
      return stranger ? NOT_A_MEMBER : revoke(request);
    }),
  ),
  /**
   * Lists grants, with `all` including those that have ended.
   * @params options
   * @who The moderators of the scope, and a key about itself
   */
  listgrants: method(z.tuple([optional({ key, channel, all: z.boolean(), asOf: time })]), (call, options) =>
    consult(
      call,
      { ...options, isOfPresent: () => !options.all },
      ({ view, keys, channel: named, disclose }) =>
        listGrants(view, { keys, all: options.all, channel: named }, disclose),
      (parts) => joined(parts).sort((a, b) => a.row - b.row),
    ),
  ),
  /**
   * Says whether a key may read or write, now or at another time.
   * @params key action channel options
   * @who The moderators of the scope, and a key about itself
   */
  can: aboutOneKey(explain),
  /**
   * Answers as `can` does, and adds the history behind the answer.
   * @params key action channel options
   * @who The moderators of the scope, and a key about itself
   */
  why: aboutOneKey(explainFully),
  /**
   * Lists the keys that may read or write, now or at another time.
   * @params action channel options
   * @who The moderators of the scope
   */
  who: method(z.tuple([action, channel, asOf]), (call, verb, id, options) =>
    consult(
      call,
      {
        channel: id,
        ...options,
        isOfPresent: (named) => (verb === 'read' ? named?.private : named?.restricted) === true,
      },
      (question) => whoCan(question, verb),
      (parts) => ({ anyone: parts[0].anyone, keys: joined(parts.map(({ keys }) => keys)) }),
    ),
  ),
};
