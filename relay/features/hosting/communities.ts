import { z } from 'zod';
import type { Community } from '../../../schema/community.ts';
import { COMMUNITY, type Grant, type NewGrant, OPERATOR, type Role } from '../../../schema/grants.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { usageOf } from '../../../subsystems/hosting/index.ts';
import type { CommunityChange } from '../../../subsystems/store/index.ts';
import { grantRole, isPermanentOwner, planOf, row } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import { key } from '../../core/management/params.ts';
import { close } from '../../core/tenants/changes.ts';
import type { SigningAccess } from '../../core/tenants/tenant.ts';
import { domainsOf, proofOf } from './dns.ts';
import { type CeilingChanges, type Hosting, mergeCeilings } from './hosting.ts';
import { charge, personOf } from './register.ts';
import { passIssuerOn } from './staff.ts';
import { recordFullness } from './storage.ts';

/** A community, and the owner's key or `OPERATOR` that may manage it. */
export interface OwnedCommunity {
  readonly hosting: Hosting;
  readonly access: SigningAccess;
  readonly actor: string;
}

export const NO_COMMUNITY = invalid('no community has this host');

const PAGE = 100;

/** Unlike `can`, this holds for a community that is closed or suspended too. */
function roleOf(view: AccessView, subject: string): Grant | undefined {
  const { role, ban } = view.standing(subject);
  return ban ? undefined : role;
}

const ownersOf = (view: AccessView): string[] =>
  [...view.holdersOf(COMMUNITY, 'owner')].filter((subject) => roleOf(view, subject)?.role === 'owner');

export async function findOwned(hosting: Hosting, actor: string, host: string): Promise<OwnedCommunity> {
  const [community] = await hosting.pod.store.directory.find([host]);
  const access = community && (await hosting.tenants.load(community.id));
  if (!access) throw NO_COMMUNITY;
  if (!isPermanentOwner(access.view, actor))
    throw new Refusal('restricted', 'only an owner of this community, whose role has no end, can do that');
  return { hosting, access, actor };
}

export type ShownCommunity = Awaited<ReturnType<typeof show>>;

export async function show({ hosting, access }: Omit<OwnedCommunity, 'actor'>) {
  const { view } = access;
  const { id, hosts, mode, state, self, createdAt, eraseAt, settings } = view.community;
  const [usage, payer] = await Promise.all([usageOf(access), hosting.registry.payerOf(id)]);
  const members = [...view.subjectsOf(COMMUNITY)].filter((subject) => roleOf(view, subject)).length;
  return {
    id,
    host: hosts[0],
    url: Object.assign(new URL(hosting.settings.origin), { hostname: hosts[0] }).origin,
    hosts,
    domains: domainsOf(view.community),
    /** The domains whose record has gone, each with the date on which it is taken away. */
    lapsing: settings.lapsing ?? {},
    proof: proofOf(view.community),
    title: settings.name,
    mode,
    state,
    self,
    createdAt: createdAt.toISOString(),
    eraseAt: eraseAt?.toISOString(),
    closedBy: settings.closedBy,
    owners: ownersOf(view),
    /** The account whose quota it counts against. */
    registeredBy: payer && { email: payer.email },
    ceilings: settings.ceilings ?? {},
    full: settings.full === true,
    usage: { ...usage, members, channels: view.channels.filter(({ deleted }) => !deleted).length },
  };
}

/** A page of the communities that a key owns, or for an operator, of all. `next` is the `after` of the next page. */
export async function list(hosting: Hosting, actor: string, after: number) {
  const { pod, tenants } = hosting;
  const all =
    actor === OPERATOR
      ? (await pod.store.directory.list()).map(({ id }) => id)
      : await pod.store.directory.everOwnedBy(actor, after, PAGE + 1);
  const ids = all.filter((id) => id > after);
  const communities: ShownCommunity[] = [];
  for (const id of ids.slice(0, PAGE)) {
    const access = await tenants.load(id);
    const erasing = (access?.view.community.eraseAt?.getTime() ?? Number.POSITIVE_INFINITY) <= Date.now();
    if (access && !erasing && isPermanentOwner(access.view, actor)) communities.push(await show({ hosting, access }));
  }
  return { communities, next: ids.length > PAGE ? ids[PAGE - 1] : undefined };
}

/** An owner cannot get out from under a suspension, nor undo what the operator closed. */
export async function change(owned: OwnedCommunity, decide: (community: Community) => CommunityChange): Promise<void> {
  const { hosting, access, actor } = owned;
  await hosting.pod.store.directory.change(access.id, (community) => {
    const { state, settings } = community;
    if (actor !== OPERATOR && state !== 'active' && !settings.closedBy)
      throw new Refusal('blocked', `the operator has ${state === 'deleted' ? 'closed' : state} this community`);
    return { ...decide(community), actor };
  });
  await access.confirm();
}

/** A relay's sweep erases it once the time has come, which with `now` is at once. */
export function closeCommunity(owned: OwnedCommunity, now: boolean): Promise<void> {
  const { actor, hosting } = owned;
  return change(owned, (community) => ({
    ...close(community, hosting.pod.settings.deleteGraceSeconds),
    ...(now && { eraseAt: new Date(0) }),
    ...(actor !== OPERATOR && { settings: { ...community.settings, closedBy: actor } }),
  }));
}

export async function setCeilings(owned: OwnedCommunity, changes: CeilingChanges): Promise<void> {
  await change(owned, ({ settings }) => ({
    settings: { ...settings, ceilings: mergeCeilings(owned.hosting, settings.ceilings, changes) },
  }));
  await recordFullness(owned.access, await usageOf(owned.access));
}

export const handOverSchema = z.strictObject({
  to: key,
  keep: z.enum(['admin', 'member', 'removed']).default('admin'),
});

/** The rows that end a key's ownership, also one that is banned or has yet to start. They prolong nothing. */
function stepDown(view: AccessView, subject: string, keep: Role, justification: string): NewGrant[] {
  const { role } = view.standing(subject);
  if (role?.role === 'owner')
    return [row({ subject, justification }, keep, { until: keep === 'removed' ? null : role.until })];
  if (!view.upcoming(subject, COMMUNITY).some((grant) => grant.role === 'owner')) return [];
  return [row({ subject, justification }, role?.role ?? 'removed', { ...role, justification, since: undefined })];
}

/** One act makes the new owner and steps the caller down to `keep`. An operator steps every owner down. */
export async function handOver(
  { access, actor }: OwnedCommunity,
  { to, keep }: z.output<typeof handOverSchema>,
): Promise<void> {
  const { view } = access;
  const refusal = await access.act(actor, async () => {
    if (to === actor) return invalid('that is your own key');
    if (to === view.community.self || view.standing(to).ban)
      return invalid('that key is banned here, or is the community itself');
    const leaving =
      actor === OPERATOR ? [...view.holdersOf(COMMUNITY, 'owner')].filter((owner) => owner !== to) : [actor];
    const justification = 'the community was handed over';
    const granted = grantRole({ view, actor, subject: to, justification }, 'owner');
    const rows = [granted, ...leaving.flatMap((subject) => stepDown(view, subject, keep, justification))];
    return planOf(rows, undefined, { marks: await passIssuerOn(access, leaving, to) });
  });
  if (refusal) throw refusal;
}

/** A community counts against the account that registered it until an owner takes that on, or quotas would mean nothing. */
export async function adopt({ hosting, access }: OwnedCommunity, session: string): Promise<void> {
  const person = personOf(hosting, session);
  const payer = await hosting.registry.payerOf(access.id);
  if (!payer) throw invalid('the operator made this community, so it counts against no account');
  if (payer.account !== person.account) await charge(hosting, person, async () => access.view.community);
}
