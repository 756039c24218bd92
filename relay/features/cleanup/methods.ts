import { z } from 'zod';
import { OPERATOR } from '../../../schema/grants.ts';
import type { ExtraStatements } from '../../../schema/jobs.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { beginDeletion, type Deletion } from '../../../subsystems/cleanup/index.ts';
import { need, planOf, restrict } from '../../core/access/roles.ts';
import { type MethodCall, method, methodFor, reading } from '../../core/management/method.ts';
import { key, text } from '../../core/management/params.ts';
import { settleReports } from '../members/index.ts';
import { deletionsOf, newDeletionId } from './deletion.ts';

/** Bans a key and records the deletion of its events in one act. A ban that is in force keeps its reason unless one is given. */
export function purge(call: MethodCall, subject: string, justification: string | undefined, byPod: boolean) {
  const { access, actor, act } = call;
  const { view } = access;
  const id = newDeletionId();
  return act(async () => {
    const ban = need(view, actor, 'moderate') ?? restrict({ view, actor, subject, justification }, 'banned');
    if (ban instanceof Refusal) return ban;
    const held = view.standing(subject).ban;
    const stands = held?.subject === subject && !held.until && !justification;
    const plan = planOf(stands ? [] : [ban], { deletion: id });
    const request = { id, actor, filter: JSON.stringify({ authors: [subject] }) };
    const along: ExtraStatements = (sql) => [beginDeletion(sql, access.id, request, byPod)];
    return plan instanceof Refusal ? plan : { ...plan, marks: await settleReports(access, actor, subject), along };
  });
}

/** The operator's filters and counts may tell of conversations that staff know nothing of. */
async function visibleTo({ access, actor }: MethodCall): Promise<Deletion[]> {
  const all = await deletionsOf(access).list();
  return all.filter((deletion) => actor === OPERATOR || deletion.actor !== OPERATOR);
}

export const CLEANUP_METHODS = {
  /**
   * Bans a key, and deletes all its events in the background.
   * @params key reason
   * @who Moderators
   */
  purgepubkey: method(z.tuple([key, text.optional()]), (call, subject, why) => purge(call, subject, why, true)),
  /** Lists the bulk deletions that are under way. */
  listdeletions: reading('manage', async (call) =>
    (await visibleTo(call)).map(({ id, actor, filter, began, erased }) => ({
      id,
      actor,
      filter: JSON.parse(filter) as { authors?: string[] },
      began,
      erased,
    })),
  ),
  /** Stops a bulk deletion, and says how many events it had erased. @params id */
  canceldeletion: methodFor('manage', z.tuple([z.string().max(100)]), async (call, id) => {
    const known = (await visibleTo(call)).some((deletion) => deletion.id === id);
    const erased = known ? await deletionsOf(call.access).end(id, call.actor) : undefined;
    return erased === undefined ? invalid('no such deletion is under way') : { erased };
  }),
};
