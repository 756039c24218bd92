import { OPERATOR } from '../../../schema/grants.ts';
import { authorOf, Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { isOthersDirect } from '../../core/access/oversight.ts';
import { need } from '../../core/access/roles.ts';
import type { Target } from '../../core/admission/references.ts';
import { isAccused, isReportedFrom } from '../members/index.ts';

const RELAYS_OWN = new Refusal('restricted', "the relay's own records cannot be erased");
const FOR_OTHERS = new Refusal('restricted', 'another moderator of the community has to decide that report');
export const UNREPORTED = new Refusal('restricted', 'staff act on that only when a party to it has reported it');

/** Why someone who moderates an event's channel may still not erase it, by whichever command or method. */
export async function checkErasable(
  access: CommunityAccess,
  actor: string,
  { event, channel }: Target,
): Promise<Refusal | undefined> {
  const { view } = access;
  const author = authorOf(event, view.community.self);
  if (actor === OPERATOR || actor === author) return undefined;
  if (author === view.community.self) return RELAYS_OWN;
  // It waits in the community's queue, and the accused can appoint anyone in a channel of their own.
  if (event.kind === Kind.report)
    return need(view, actor, 'moderate') || (await isAccused(access, actor, event)) ? FOR_OTHERS : undefined;
  if (!channel || !isOthersDirect(view, actor, channel)) return undefined;
  return (await isReportedFrom(access, channel, 'e', event.id)) ? undefined : UNREPORTED;
}
