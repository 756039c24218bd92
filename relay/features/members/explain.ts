import type { Channel } from '../../../schema/channel.ts';
import { type ChannelAccess, COMMUNITY, type Grant } from '../../../schema/grants.ts';
import { type Action, can, isVouchable, roleIn } from '../../core/access/can.ts';
import { oversees } from '../../core/access/oversight.ts';
import type { AccessView } from '../../core/access/view.ts';
import type { MethodCall } from '../../core/management/method.ts';
import type { TenantSlots } from '../../core/tenants/tenant.ts';

export type ShownGrant = ReturnType<typeof showGrant>;
export type Explanation = ReturnType<typeof explain>;

function isInForce(view: AccessView, grant: Grant): boolean {
  const { ban, timeout } = view.standing(grant.subject);
  const removed = view.channelAt(grant.scope)?.deleted;
  return [ban, timeout, removed ? undefined : roleIn(view, grant.subject, grant.scope)].some(
    (each) => each?.seq === grant.seq,
  );
}

/** By their ids, and without those that are gone. */
export function showAccess(view: AccessView, { read, write }: ChannelAccess): ChannelAccess<string> {
  const ids = (scopes: readonly number[]): string[] =>
    scopes.flatMap((scope) => view.channelAt(scope) ?? []).flatMap(({ id, deleted }) => (deleted ? [] : id));
  return { read: ids(read), write: ids(write) };
}

/** A grant as people and programs are shown it. `row` is its number in the log. */
export function showGrant(view: AccessView, grant: Grant) {
  const { seq, subject, scope, role, granter, justification, since, until, epoch, sponsor, kinds } = grant;
  return {
    row: seq,
    subject,
    channel: view.channelAt(scope)?.id ?? null,
    role,
    granter,
    justification,
    since: new Date(since).toISOString(),
    until: until === null ? null : new Date(until).toISOString(),
    epoch,
    owner: (role === 'agent' && sponsor) || undefined,
    kinds: kinds ?? undefined,
    interest: grant.interest ?? undefined,
    /** Null for an agent or an app that may use every public channel. */
    access: role === 'agent' || role === 'app' ? grant.access && showAccess(view, grant.access) : undefined,
    withinOwner: grant.withinOwner || undefined,
    inForce: isInForce(view, grant),
  };
}

/** A row as far as the caller may see it, if at all. */
export type Disclose = (grant: Grant) => Grant | undefined;

/**
 * A caller sees the rows that it could list, by its access now. Anyone can make a channel and so ask about any key:
 * such a caller learns where the key stands in the community, but not why.
 */
export function disclosureTo(view: AccessView, actor: string): Disclose {
  const overseen = new Map<number, boolean>();
  return (grant) => {
    const { subject, scope } = grant;
    if (!overseen.has(scope)) overseen.set(scope, oversees(view, actor, scope));
    if (subject === actor || overseen.get(scope)) return grant;
    if (scope !== COMMUNITY) return undefined;
    const findable = (scopes: readonly number[]): number[] =>
      scopes.filter((each) => !can(view, actor, 'find', view.channelAt(each)).refusal);
    const access = grant.access && { read: findable(grant.access.read), write: findable(grant.access.write) };
    return { ...grant, justification: '', interest: null, access };
  };
}

function showDisclosed(view: AccessView, grants: readonly Grant[], disclose: Disclose): ShownGrant[] {
  return grants.flatMap((grant) => {
    const disclosed = disclose(grant);
    return disclosed ? { ...showGrant(view, disclosed), inForce: isInForce(view, grant) } : [];
  });
}

/** The view that answers, the channel that is asked about, and what the caller may see. */
export interface AccessQuestion {
  readonly view: AccessView;
  /** The keys to answer for. The view may also have those that they rest on. */
  readonly keys: readonly string[];
  readonly channel: Channel | undefined;
  readonly disclose: Disclose;
}

/** `can`: the decision that the relay enforces, in words. */
export function explain({ view, channel, disclose }: AccessQuestion, key: string | undefined, action: Action) {
  const { refusal, reason, grant } = can(view, key, action, channel);
  return {
    key: key ?? null,
    allowed: !refusal,
    class: view.standing(key).class,
    reason,
    /** The keys that lead to it, if a voucher lets it post. */
    path: undefined as readonly string[] | undefined,
    /** The row that decided, if one did. */
    grant: showDisclosed(view, grant ? [grant] : [], disclose).at(0) ?? null,
  };
}

/** Where no grant lets a key write now, what the features' vouchers say of it. */
export async function withVouchers<Answer extends Explanation>(
  { access, features }: Pick<MethodCall, 'access' | 'features'>,
  answer: Answer,
  key: string,
  channel: Channel | undefined,
): Promise<Answer> {
  if (answer.allowed || !isVouchable(access.view, key, channel)) return answer;
  const asked = await Promise.all(features.map(({ voucher }: TenantSlots) => voucher?.(access).explain(key)));
  const said = asked.filter((each) => each !== undefined);
  const vouching = said.find(({ allowed }) => allowed);
  if (vouching) return { ...answer, ...vouching, grant: null };
  return { ...answer, reason: [answer, ...said].map(({ reason }) => reason).join(', and ') };
}

/** `why`: the decision, with every row of the key that bears on it. */
export function explainFully(question: AccessQuestion, key: string, action: Action) {
  const { view, channel, disclose } = question;
  const rows = view.rowsOf(key).filter(({ scope }) => scope === COMMUNITY || scope === channel?.number);
  return { ...explain(question, key, action), rows: showDisclosed(view, rows, disclose) };
}

/** `who`: whether anyone at all may, and each key that may and has a row that the caller sees. */
export function whoCan(question: AccessQuestion, action: Action): { anyone: boolean; keys: Explanation[] } {
  const { view, channel, disclose } = question;
  const keys = question.keys
    .filter((key) => view.rowsOf(key).some(disclose))
    .map((key) => explain(question, key, action))
    .filter(({ allowed }) => allowed);
  return { anyone: !can(view, undefined, action, channel).refusal, keys };
}

/** The rows that are in force or have yet to start, or with `all`, every row that there has been. */
export function listGrants(
  view: AccessView,
  of: { keys?: readonly string[]; channel?: Channel; all?: boolean },
  disclose: Disclose = (grant) => grant,
): ShownGrant[] {
  const upcoming = (grant: Grant): boolean =>
    grant.since > view.time &&
    !view.channelAt(grant.scope)?.deleted &&
    view.upcoming(grant.subject, grant.scope).includes(grant);
  const rows = (of.keys ?? [...view.subjectsOf(of.channel?.number)])
    .flatMap((key) => view.rowsOf(key))
    .filter(
      (grant) =>
        (!of.channel || grant.scope === of.channel.number) && (of.all || isInForce(view, grant) || upcoming(grant)),
    )
    .sort((a, b) => a.seq - b.seq);
  return showDisclosed(view, rows, disclose);
}
