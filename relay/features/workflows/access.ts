import type { Channel } from '../../../schema/channel.ts';
import { OPERATOR } from '../../../schema/grants.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { Effect, Workflow } from '../../../subsystems/workflow/index.ts';
import { barrier, can, roleIn } from '../../core/access/can.ts';
import { NOT_IN_CHANNEL } from '../../core/access/refusals.ts';
import { need } from '../../core/access/roles.ts';
import type { AccessView } from '../../core/access/view.ts';

/** Whose access a workflow acts with, and where. */
export type WorkflowIdentity = Readonly<ReturnType<typeof identityOf>>;

export const NO_WORKFLOW = new Refusal('restricted', 'there is no such workflow');

export function identityOf(view: AccessView, { owner, scope }: Pick<Workflow, 'owner' | 'scope'>) {
  return { view, owner, channel: view.channelAt(scope) as Channel };
}

/** In every mode. */
export function checkGrant(view: AccessView, key: string): Refusal | undefined {
  if (key === OPERATOR) return undefined;
  const granted = ['member', 'agent'].includes(view.standing(key).class);
  return (
    barrier(view, key, 'read')?.refusal ?? (granted ? undefined : new Refusal('restricted', 'workflows need a grant'))
  );
}

function checkMember(view: AccessView, key: string, channel: Channel): Refusal | undefined {
  return roleIn(view, key, channel.number) ? undefined : NOT_IN_CHANNEL;
}

/** Whether the owner still belongs there, even if they cannot write just now. */
export function checkBelongs({ view, owner, channel }: WorkflowIdentity): Refusal | undefined {
  return checkGrant(view, owner) ?? checkMember(view, owner, channel);
}

/** Staff sign-in admits for a day or so at a time, so an owner whose sign-in has lapsed is expected back. */
export function awaitsSignIn({ view, owner, channel }: WorkflowIdentity): boolean {
  const { holding, ban } = view.standing(owner);
  const lapsed = holding?.state === 'expired' && holding.grant.granter === view.community.self;
  return lapsed && !ban && view.holdingIn(owner, channel.number)?.state === 'held';
}

/** What it takes to define a workflow, and for it to take any step. */
export function checkOwner(identity: WorkflowIdentity): Refusal | undefined {
  return checkBelongs(identity) ?? can(identity.view, identity.owner, 'write', identity.channel).refusal;
}

type Destination = Pick<Effect, 'action'> & { to?: string };

function describeDisclosure({ view, channel }: WorkflowIdentity, { action, to }: Destination): string | undefined {
  if (action === 'call_webhook') return 'call a webhook';
  if (to && can(view, to, 'read', channel).refusal) return 'write to someone who cannot read the channel';
  // Whoever can find a channel sees its topic.
  if (action === 'set_channel_topic' && channel.private && !channel.hidden)
    return "set a listed private channel's topic";
  return undefined;
}

/** Any value may hold the channel's text, so whatever goes to a wider audience takes an admin of the channel. */
export function checkAudience(identity: WorkflowIdentity, effect: Destination): Refusal | undefined {
  const disclosure = describeDisclosure(identity, effect);
  return disclosure && can(identity.view, identity.owner, 'manage', identity.channel).refusal
    ? new Refusal('restricted', `only an admin of the channel may have a workflow ${disclosure}`)
    : undefined;
}

/** A workflow acts as its owner, so not even an admin may put words in it. */
export function checkAuthor(actor: string, { owner }: Pick<Workflow, 'owner'>): Refusal | undefined {
  return actor === owner || actor === OPERATOR
    ? undefined
    : new Refusal('restricted', 'only its owner may change a workflow');
}

/** A run by hand passes no filter and needs no secret. */
export function checkStarter({ view, owner, channel }: WorkflowIdentity, actor: string): Refusal | undefined {
  return need(view, actor, 'write', channel) ?? (actor === owner ? undefined : need(view, actor, 'manage', channel));
}

/** `any` is any member of the channel who may write in it. */
export function checkApprover(
  view: AccessView,
  key: string,
  channel: Channel,
  rule: string | undefined,
): Refusal | undefined {
  const refusal = can(view, key, 'write', channel).refusal;
  if (refusal || rule === key) return refusal;
  return rule === 'any'
    ? checkMember(view, key, channel)
    : new Refusal('restricted', 'another key must decide this approval');
}
