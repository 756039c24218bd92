// What staff, and an agent's owner, can see of agents and apps and do about them.
import { z } from 'zod';
import { COMMUNITY, type Grant, type NewGrant } from '../../../schema/grants.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import { can, isDirect } from '../../core/access/can.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { oversees } from '../../core/access/oversight.ts';
import { grantRole, need, ownsAgent, planOf, type RoleChange, restrict, row } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';
import { method, reading } from '../../core/management/method.ts';
import { key, optional, text } from '../../core/management/params.ts';
import { accessNamed, channelAccess, disclosureTo, putRow, showGrant, withChannelRows } from '../members/index.ts';
import { install, kinds } from './methods.ts';

const terms = optional({ access: channelAccess.nullable(), kinds, justification: text });

const NOT_A_PROGRAM = invalid('that key is no agent or app');
const SET_BY_ADMIN = new Refusal(
  'restricted',
  "an admin has set this agent's terms, and only an admin can change them",
);
const STOPPED_BY_STAFF = new Refusal('restricted', 'the staff have stopped this agent, and only they can resume it');

/** The row that makes a key an agent or an app now, or else the first that will. */
function programGrant(view: AccessView, subject: string): Grant | undefined {
  const grant = view.standing(subject).role ?? view.upcoming(subject, COMMUNITY)[0];
  return grant?.role === 'agent' || grant?.role === 'app' ? grant : undefined;
}

/** An agent's own ban, and not one that it shares with its owner. */
function stopOf(view: AccessView, subject: string): Grant | undefined {
  const { ban } = view.standing(subject);
  return ban?.subject === subject ? ban : undefined;
}

/** An owner acts on an agent only while nothing else has been decided for its key. */
const actsAsOwner = (request: RoleChange): boolean =>
  ownsAgent(request) && request.view.upcoming(request.subject, COMMUNITY).length === 0;

function checkSets(request: RoleChange): Refusal | undefined {
  const { view, actor, subject } = request;
  const notAdmin = need(view, actor, 'manage');
  if (!notAdmin || !actsAsOwner(request)) return notAdmin;
  const { withinOwner, granter } = view.standing(subject).role as Grant;
  return need(view, actor, 'write') ?? (withinOwner && [actor, subject].includes(granter) ? undefined : SET_BY_ADMIN);
}

async function setTerms(
  community: CommunityAccess,
  request: RoleChange,
  given: z.output<typeof terms>,
): Promise<NewGrant[] | Refusal> {
  const { view, actor, subject } = request;
  const before = checkSets(request) ?? programGrant(view, subject) ?? NOT_A_PROGRAM;
  if (before instanceof Refusal) return before;
  const { since, until, sponsor } = before;
  if (before.role === 'app') return install(community, request, { ...given, since, until });
  const access = given.access === undefined ? before.access : given.access && accessNamed(view, actor, given.access);
  if (access instanceof Refusal) return access;
  const next = { since, until, sponsor, access, kinds: given.kinds ?? before.kinds };
  const granted = need(view, actor, 'manage')
    ? row(request, 'agent', { ...next, withinOwner: true })
    : grantRole(request, 'agent', next);
  return granted instanceof Refusal ? granted : withChannelRows(community, request, granted, before.access);
}

/** To stop a program is to ban it, which every way in heeds. Its owner may too, and may lift only a ban of their own. */
function switchRows(request: RoleChange, role: 'banned' | 'unbanned'): (NewGrant | Refusal)[] {
  const { view, actor, subject } = request;
  const notStaff = need(view, actor, 'moderate');
  if (notStaff && !actsAsOwner(request)) return [notStaff];
  if (!programGrant(view, subject)) return [NOT_A_PROGRAM];
  const stop = stopOf(view, subject);
  if (role === 'unbanned' && !stop) return [];
  if (!notStaff) return [restrict(request, role)];
  if (stop && stop.granter !== actor) return [STOPPED_BY_STAFF];
  return [need(view, actor, role === 'banned' ? 'read' : 'write') ?? row(request, role)];
}

const switching = (role: 'banned' | 'unbanned', reason: string) =>
  method(z.tuple([key, text.optional()]), ({ access: { view }, actor, act }, subject, justification = reason) =>
    act(() => {
      const rows = switchRows({ view, actor, subject, justification }, role);
      return rows.length > 0 ? planOf(rows, true) : { idle: true, result: true };
    }),
  );

function stateOf(view: AccessView, { subject, since }: Grant): 'active' | 'stopped' | 'not started' | 'owner banned' {
  if (stopOf(view, subject)) return 'stopped';
  if (since > view.time) return 'not started';
  return view.standing(subject).ban ? 'owner banned' : 'active';
}

function listAgents(view: AccessView, actor: string) {
  const disclose = disclosureTo(view, actor);
  const isStaff = oversees(view, actor, COMMUNITY);
  const keys = new Set([...view.holdersOf(COMMUNITY, 'agent'), ...view.holdersOf(COMMUNITY, 'app')]);
  const grants = [...keys].flatMap((subject) => programGrant(view, subject) ?? []);
  return grants
    .filter(({ sponsor }) => isStaff || sponsor === actor)
    .sort((a, b) => a.seq - b.seq)
    .map((grant) => {
      const { subject } = grant;
      const joined = view
        .scopesOf(subject)
        .flatMap((scope) => (view.recordedRole(subject, scope) && view.channelAt(scope)) || [])
        .filter((channel) => channel.private && !channel.deleted && !isDirect(view, channel))
        .filter((channel) => isStaff || !can(view, actor, 'read', channel).refusal);
      return {
        ...showGrant(view, disclose(grant) as Grant),
        state: stateOf(view, grant),
        stoppedBy: stopOf(view, subject)?.granter ?? null,
        /** The private channels in which it has a role. */
        privateChannels: joined.map(({ id }) => id),
        /** Whether the caller may change its terms. */
        changeable: !checkSets({ view, actor, subject }),
      };
    });
}

export const AGENT_METHODS = {
  /**
   * Lists agents and apps with their terms and state.
   * @who Moderators see them all, and other readers see their own agents.
   */
  listagents: reading('read', ({ access, actor }) => listAgents(access.view, actor)),
  /**
   * Changes the channels and kinds that an agent or an app may use.
   * @params key terms
   * @who Admins, and the member who added the agent until an admin sets its terms
   */
  setagent: method(z.tuple([key, terms]), (call, subject, given) =>
    putRow(call, subject, given, (request) => setTerms(call.access, request, given)),
  ),
  /**
   * Stops an agent or an app by banning its key, which keeps its grants.
   * @params key reason
   * @who Moderators, and the agent's owner
   */
  stopagent: switching('banned', 'stopped'),
  /**
   * Lets a stopped agent or app work again.
   * @params key reason
   * @who Moderators, and the agent's owner unless staff stopped it
   */
  resumeagent: switching('unbanned', 'resumed'),
};
