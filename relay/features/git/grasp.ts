import type { AccessView } from '../../core/access/view.ts';

/** GRASP-01's fields of NIP-11. A community that only members can read cannot be such a service. */
export function graspInformation({ community: { mode } }: AccessView): object | undefined {
  if (mode === 'members') return undefined;
  return {
    supported_grasps: ['GRASP-01'],
    repo_acceptance_criteria: 'The author is a member here, and the name is 1 to 64 of A-Z a-z 0-9 . _ -',
    curation: mode === 'curated' ? 'Only events by members, and events addressed to them.' : undefined,
  };
}
