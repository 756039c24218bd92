import { z } from 'zod';
import type { NewGrant } from '../../schema/grants.ts';
import { Refusal } from '../../schema/reasons.ts';
import { barrier, roleIn } from '../access/can.ts';
import { isOthersDirect } from '../access/oversight.ts';
import { NOT_A_MEMBER } from '../access/refusals.ts';
import { BLOCKED_BY_SUBJECT, isBlockedByAny } from '../members/blocks.ts';
import {
  disclosureTo,
  explain,
  explainFully,
  type Inquiry,
  listGrants,
  showGrant,
  whoCan,
} from '../members/explain.ts';
import { grantRole, need, planOf, type Request, revoke } from '../members/roles.ts';
import { type Call, channelNamed, key, kind, type Method, method, NO_CHANNEL, text, time } from './params.ts';

const channel = z.string().optional();
const action = z.enum(['read', 'write']);
const asOf = z.strictObject({ asOf: time.optional() }).default({});

/** Commits one row about a key, and answers with that row. */
export async function putRow(
  { ledger, actor, act }: Call,
  subject: string,
  options: { channel?: string; justification?: string },
  decide: (request: Request) => NewGrant | Refusal | Promise<NewGrant | Refusal>,
): Promise<object | Refusal> {
  const { view } = ledger;
  const refusal = await act(async () => {
    const named = channelNamed(ledger, options.channel);
    if (named instanceof Refusal) return named;
    return planOf(
      [await decide({ view, actor, subject, channel: named, justification: options.justification })],
      undefined,
    );
  });
  const row = view.rowsOf(subject).findLast(({ granter }) => granter === actor);
  return refusal ?? showGrant(view, row as NonNullable<typeof row>);
}

/**
 * Answers from the view of now or of another time. The community's admins may ask about any channel but a direct one,
 * a channel's moderators about theirs, and anyone about their own key in a channel that they can find.
 */
async function consult(
  { ledger, actor }: Call,
  about: { key?: string; channel?: string; asOf?: number },
  answer: (inquiry: Inquiry) => unknown,
): Promise<unknown> {
  const live = channelNamed(ledger, about.channel);
  if (live instanceof Refusal || isOthersDirect(ledger.view, actor, live))
    return need(ledger.view, actor, 'manage') ?? NO_CHANNEL;
  const own = about.key === actor;
  // A guest cannot read the community at large, and may still ask what it holds there.
  const lesser =
    own && !live
      ? barrier(ledger.view, actor, 'read')?.refusal
      : need(ledger.view, actor, own ? 'find' : 'moderate', live);
  const refusal = lesser && need(ledger.view, actor, 'manage');
  if (refusal) return refusal;
  const view = about.asOf === undefined ? ledger.view : await ledger.viewAt(new Date(about.asOf));
  // A channel that was not there yet was as closed as one that is gone.
  const then = live && (view.channelAt(live.number) ?? { ...live, deleted: true });
  return answer({ view, channel: then, disclose: disclosureTo(ledger.view, actor) });
}

export const ACCESS_METHODS: Record<string, Method> = {
  addgrant: method(
    z.tuple([
      key,
      z.string(),
      z
        .strictObject({
          channel,
          since: time,
          until: time,
          justification: text,
          owner: key,
          kinds: z.array(kind).max(1000),
        })
        .partial()
        .default({}),
    ]),
    (call, subject, role, options) => {
      const { since, until, owner: sponsor, kinds } = options;
      return putRow(call, subject, options, async (request) => {
        const granted = grantRole(request, role, { since, until, sponsor, kinds });
        const { view, actor, channel: named } = request;
        const adds = named && !(granted instanceof Refusal) && !roleIn(view, subject, named.number);
        return adds && (await isBlockedByAny(call.ledger, actor, [subject])) ? BLOCKED_BY_SUBJECT : granted;
      });
    },
  ),
  revokegrant: method(
    z.tuple([key, z.strictObject({ channel, justification: text.optional() }).default({})]),
    (call, subject, options) =>
      putRow(call, subject, options, (request) => {
        const stranger = request.actor === subject && request.view.rowsOf(subject).length === 0;
        return stranger ? NOT_A_MEMBER : revoke(request);
      }),
  ),
  listgrants: method(
    z.tuple([z.strictObject({ key, channel, all: z.boolean(), asOf: time }).partial().default({})]),
    (call, options) =>
      consult(call, options, ({ view, channel: named, disclose }) =>
        listGrants(view, { ...options, channel: named }, disclose),
      ),
  ),
  can: method(z.tuple([key, action, channel, asOf]), (call, subject, verb, id, options) =>
    consult(call, { key: subject, channel: id, ...options }, (inquiry) => explain(inquiry, subject, verb)),
  ),
  why: method(z.tuple([key, action, channel, asOf]), (call, subject, verb, id, options) =>
    consult(call, { key: subject, channel: id, ...options }, (inquiry) => explainFully(inquiry, subject, verb)),
  ),
  who: method(z.tuple([action, channel, asOf]), (call, verb, id, options) =>
    consult(call, { channel: id, ...options }, (inquiry) => whoCan(inquiry, verb)),
  ),
};
