import { z } from 'zod';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import type { Mark } from '../../../schema/workspace.ts';
import { barrier } from '../../core/access/can.ts';
import type { CommunityAccess, Plan } from '../../core/access/community-access.ts';
import { need } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import type { Caller } from '../../core/http/caller.ts';
import { listLive } from '../../core/management/live-marks.ts';
import { method, reading } from '../../core/management/method.ts';
import { key } from '../../core/management/params.ts';
import { jsonResponse } from '../../core/transport/responses.ts';

export const nameSchema = z
  .string()
  .trim()
  .toLowerCase()
  .regex(/^[a-z0-9._-]{1,64}$/, 'a name of up to 64 of a-z, 0-9, dots, hyphens and underscores is needed');

/** They speak for the community, so only its admins give them out. Clients show `_` as the bare domain. */
const OFFICIAL =
  /^([._-]+|abuse|admins?|administrator|help|mods?|moderators?|official|owner|root|security|staff|support)$/;

function mayHaveName(view: AccessView, subject: string): boolean {
  return ['member', 'agent'].includes(view.standing(subject).class) && !view.standing(subject).ban;
}

/** A key has one name. That of a former member stays theirs until an admin frees it, so nobody can step into it. */
export async function assignName(
  access: CommunityAccess,
  actor: string,
  name: string,
  subject: string,
): Promise<Plan<true> | Refusal> {
  const { view, store } = access;
  const own = subject === actor && !OFFICIAL.test(name);
  const refusal = own ? barrier(view, actor, 'write')?.refusal : need(view, actor, 'manage');
  if (refusal)
    return subject === actor && !own ? new Refusal('restricted', 'only an admin can give out that name') : refusal;
  if (!mayHaveName(view, subject)) return new Refusal('restricted', 'only a member can have a name');
  const [holder, before] = await Promise.all([
    store.workspace.mark('name', name),
    store.workspace.mark('name-of', subject),
  ]);
  if (holder)
    return holder.pubkey === subject
      ? { idle: true, result: true }
      : new Refusal('duplicate', `the name ${name} is taken`);
  const marks: Mark[] = [
    { type: 'name', key: name, detail: { pubkey: subject }, about: { subject } },
    { type: 'name-of', key: subject, detail: { name } },
  ];
  if (before) marks.push({ type: 'name', key: before.name, detail: null, about: { subject } });
  return { marks, result: true };
}

export async function releaseName(
  { view, store }: CommunityAccess,
  actor: string,
  name: string,
): Promise<Plan<true> | Refusal> {
  const holder = await store.workspace.mark('name', name);
  const refusal = holder?.pubkey === actor ? undefined : need(view, actor, 'manage');
  if (refusal || !holder) return refusal ?? invalid('nobody has that name');
  const marks: Mark[] = [
    { type: 'name', key: name, detail: null, about: { subject: holder.pubkey } },
    { type: 'name-of', key: holder.pubkey, detail: null },
  ];
  return { marks, result: true };
}

export const NAME_METHODS = {
  /**
   * Gives a NIP-05 name to the caller, or to another key.
   * @params name key
   * @who Members, and admins for another key
   */
  setname: method(z.tuple([nameSchema, key.optional()]), ({ access, actor, act }, name, subject = actor) =>
    act(() => assignName(access, actor, name, subject)),
  ),
  /**
   * Frees a NIP-05 name.
   * @params name
   * @who Its holder, and admins
   */
  removename: method(z.tuple([nameSchema]), ({ access, actor, act }, name) =>
    act(() => releaseName(access, actor, name)),
  ),
  /** Gives the caller's NIP-05 name, or null. @who Any key */
  myname: method(
    z.tuple([]),
    async ({ access, actor }) => (await access.store.workspace.mark('name-of', actor))?.name ?? null,
  ),
  /** Lists the NIP-05 names and their keys. */
  listnames: reading('moderate', (call) =>
    listLive(call, 'name', '', (marks) =>
      marks.map(({ key: name, detail: { pubkey } }) => ({
        name,
        pubkey,
        /** Whether its key is still a member, so that the name resolves. */
        inForce: mayHaveName(call.access.view, pubkey),
      })),
    ),
  ),
};

interface FoundNames {
  readonly names: Record<string, string>;
  readonly relays?: Record<string, string[]>;
}

/** NIP-05. It answers for one name at a time, and never lists the members. */
export async function getName(caller: Caller, asked: string | undefined): Promise<Response | Refusal> {
  const { tenant, origin } = caller;
  const answer = (found: FoundNames): Response => jsonResponse(found, 200, { 'cache-control': 'no-cache' });
  const name = nameSchema.safeParse(asked).data;
  const refusal = caller.spend('requests');
  if (refusal || !name) return refusal ?? answer({ names: {} });
  const [holder] = await Promise.all([tenant.store.workspace.mark('name', name), tenant.confirm()]);
  if (!holder || !mayHaveName(tenant.view, holder.pubkey)) return answer({ names: {} });
  const { pubkey } = holder;
  return answer({ names: { [name]: pubkey }, relays: { [pubkey]: [origin.base.replace(/^http/, 'ws')] } });
}
