import { type NostrEvent, tagValue } from '../../../schema/event.ts';
import { hostOfAddress, hostOfUrl } from '../../../schema/hosts.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import type { AccessView } from '../../core/access/view.ts';
import { NO_SUCH_CHANNEL } from '../../core/admission/placement.ts';
import { checkHosting } from './access.ts';
import { allValues, BAD_NAME, channelNamed, checkProtections, isRepositoryName } from './announcement.ts';

/**
 * Refuses an announcement that means a repository here and cannot have one. One of a repository elsewhere is an
 * ordinary event, as it is on any relay.
 */
export function checkAnnouncement(event: NostrEvent, view: AccessView): Refusal | undefined {
  if (event.kind !== Kind.repository) return undefined;
  const isHere = (host: string | undefined): boolean => view.community.hosts.includes(host ?? '');
  const urls = allValues(event, 'clone');
  const ours = urls.filter((url) => isHere(hostOfUrl(url)));
  const id = channelNamed(event);
  const channel = id === undefined ? undefined : view.channel(id);
  if (id !== undefined && !channel) return NO_SUCH_CHANNEL;
  const refusal = checkHosting(view, event.pubkey, channel);
  if (!channel && ours.length === 0 && (refusal || urls.length > 0)) return undefined;
  if (refusal) return refusal;
  if (!isRepositoryName(tagValue(event, 'd') ?? '')) return BAD_NAME;
  if ((tagValue(event, 'buzz-channel') ?? id) !== id)
    return new Refusal('invalid', 'the h and buzz-channel tags name different channels');
  const grasp = ours.some((url) => URL.parse(url)?.pathname.startsWith('/npub1'));
  if (grasp && !allValues(event, 'relays').some((relay) => isHere(hostOfAddress(relay))))
    return new Refusal('invalid', 'GRASP-01 needs this service in both the clone and the relays tag');
  return checkProtections(event);
}

/** GRASP-01's fields of NIP-11. A community that only members can read cannot be such a service. */
export function graspInformation({ community: { mode } }: AccessView): object | undefined {
  if (mode === 'members') return undefined;
  return {
    supported_grasps: ['GRASP-01'],
    repo_acceptance_criteria: 'The author is a member here, and the name is 1 to 64 of A-Z a-z 0-9 . _ -',
    curation: mode === 'curated' ? 'Only events by members, and events addressed to them.' : undefined,
  };
}
