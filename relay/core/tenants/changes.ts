import type { Community } from '../../../schema/community.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import type { CommunityChange, Directory } from '../../../subsystems/store/index.ts';

/** A change of state by the operator, which no owner can undo. */
function byOperator({ settings }: Community, change: CommunityChange): CommunityChange {
  return settings.closedBy ? { ...change, settings: { ...settings, closedBy: undefined } } : change;
}

export function suspend(community: Community): CommunityChange {
  return byOperator(community, { state: 'suspended', eraseAt: null });
}

export function resume(community: Community): CommunityChange {
  return byOperator(community, { state: 'active', eraseAt: null });
}

/** Closing it again does not put off its erasure. */
export function close(community: Community, graceSeconds: number): CommunityChange {
  const eraseAt = community.eraseAt ?? new Date(Date.now() + graceSeconds * 1000);
  return byOperator(community, { state: 'deleted', eraseAt });
}

/** Erases all but its objects, which a relay then sweeps, and frees its hosts. */
export async function erase(directory: Directory, id: number): Promise<void> {
  await directory.change(id, (community) => byOperator(community, { state: 'deleted', eraseAt: new Date(0) }));
  await directory.purge(id);
}

/** Ends a host's dependence on a DNS proof, if it has one. */
function withoutProof(settings: Community['settings'], name: string): CommunityChange {
  if (!settings.domains?.includes(name)) return {};
  const { [name]: _, ...lapsing } = settings.lapsing ?? {};
  return { settings: { ...settings, domains: settings.domains.filter((each) => each !== name), lapsing } };
}

export function addHost({ hosts, settings }: Community, name: string): CommunityChange {
  return { hosts: [...new Set([...hosts, name])], ...withoutProof(settings, name) };
}

export function removeHost({ hosts, settings }: Community, name: string): CommunityChange {
  if (!hosts.includes(name)) throw new Failure(EXIT.failed, `${name} is not a host of this community.`);
  if (hosts.length === 1) throw new Failure(EXIT.failed, 'A community needs a host. Add another one first.');
  return { hosts: hosts.filter((host) => host !== name), ...withoutProof(settings, name) };
}
