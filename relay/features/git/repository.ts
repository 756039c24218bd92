import { audienceIn, Visibility } from '../../../schema/audience.ts';
import { BLOBS_OFF } from '../../../schema/blobs.ts';
import { type Tag, tagValue } from '../../../schema/event.ts';
import { COMMUNITY } from '../../../schema/grants.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import {
  chooseHead,
  EMPTY,
  type GitSession,
  GitStore,
  type Manifest,
  type Pointer,
  type RepositoryId,
} from '../../../subsystems/git/index.ts';
import type { StoredEvent } from '../../../subsystems/store/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import { Reader } from '../../core/access/reader.ts';
import { NOT_AUTHENTICATED } from '../../core/access/refusals.ts';
import { perCommunity } from '../../core/feature.ts';
import { lookUp } from '../../core/query/look-up.ts';
import type { Pod } from '../../core/tenants/pod.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { attached } from '../../runtime/attached.ts';
import { CallHolder } from '../../runtime/budget/call.ts';
import { checkHosting, type RepositoryOwnership, rankIn } from './access.ts';
import { announcementAddress, channelNamed, maintainersOf, protectionsOf } from './announcement.ts';

const MOST_MAINTAINERS = 100;

export const NO_REPOSITORY = new Refusal('restricted', 'there is no such repository, or you may not read it');

/** A repository as Postgres has it now. It is read from its announcement each time, so it exists once that is stored. */
export interface Repository extends RepositoryOwnership, RepositoryId {
  /** A channel's repository may have none. */
  readonly announcement: StoredEvent | undefined;
  readonly protections: readonly Tag[];
  /** None until its first push. */
  readonly pointer: Pointer | undefined;
}

/** There is none in a cluster without a bucket. */
export const gitStoreOf = attached(
  ({ settings, blobs, store }: Pod) => blobs && new GitStore(settings.git, blobs, (id) => store.router(id).tables),
);

export const gitOf = perCommunity((_, pod): GitStore => {
  const store = gitStoreOf(pod);
  if (!store) throw BLOBS_OFF;
  return store;
});

export const catalogueOf = (tenant: Tenant) => gitOf(tenant).catalogue(tenant.id);

/**
 * Waits for a turn at git. The session has a holder of its own, so that evicting it stops git and leaves the request to
 * tell the cause in git's protocol. The caller closes it.
 */
export async function openSession(tenant: Tenant, client: string, signal: AbortSignal): Promise<GitSession> {
  signal.throwIfAborted();
  const holder = new CallHolder(tenant.holder, client, signal);
  try {
    const release = await holder.budget.pools.git.take(holder);
    return gitOf(tenant).session(tenant.view.community, holder, () => {
      holder.close();
      release();
    });
  } catch (error) {
    holder.close();
    throw error;
  }
}

/** Newest first. */
async function lookUpNamed(
  access: CommunityAccess,
  kind: number,
  keys: string[],
  name: string,
): Promise<StoredEvent[]> {
  const tags = [{ name: 'd', values: new Set([name]) }];
  const conditions = { kinds: new Set([kind]), authors: new Set(keys), tags, limit: 2 * MOST_MAINTAINERS };
  return (await lookUp(access, conditions)).filter((event) => tagValue(event, 'd') === name);
}

/** Those whom the owner lists, those whom they list under the same name, and so on. */
async function allMaintainers(access: CommunityAccess, announcement: StoredEvent, name: string): Promise<Set<string>> {
  const found = new Set([announcement.pubkey]);
  for (let events = [announcement]; ; ) {
    const listed = [...new Set(events.flatMap(maintainersOf))].filter((key) => !found.has(key));
    const added = listed.slice(0, MOST_MAINTAINERS - found.size);
    if (added.length === 0) return found;
    for (const key of added) found.add(key);
    events = await lookUpNamed(access, Kind.repository, added, name);
  }
}

/** A channel keeps its repository when the announcement expires or its author vanishes. The commits are everyone's. */
async function findUnannounced(tenant: Tenant, id: RepositoryId, pointer: Pointer): Promise<Repository | undefined> {
  const channel = tenant.view.channelAt(pointer.scope);
  if (!channel || channel.deleted) return undefined;
  const [last] = (await tenant.store.newestIds([announcementAddress(id)])).values();
  if (last && (await catalogueOf(tenant).wasDeleted(last))) return undefined;
  const { protections = [] } = await manifestOf(tenant, pointer);
  return { ...id, announcement: undefined, pointer, channel, maintainers: new Set(), protections };
}

export async function findRepository(tenant: Tenant, owner: string, name: string): Promise<Repository | undefined> {
  const id = { owner, name };
  const [[announcement], pointer] = await Promise.all([
    lookUpNamed(tenant, Kind.repository, [owner], name),
    catalogueOf(tenant).find(id),
  ]);
  if (!announcement) return pointer && findUnannounced(tenant, id, pointer);
  const maintainers = await allMaintainers(tenant, announcement, name);
  const { view } = tenant;
  const named = channelNamed(announcement);
  const announced = named === undefined ? undefined : view.channel(named);
  // Otherwise an owner who was removed from the channel could announce its history to the world.
  const channel = pointer?.scope ? view.channelAt(pointer.scope) : announced;
  if ((pointer?.scope || named !== undefined) && (!channel || channel.deleted)) return undefined;
  if (!pointer && checkHosting(view, owner, channel)) return undefined;
  return { ...id, announcement, pointer, channel, maintainers, protections: protectionsOf(announcement) };
}

/** A repository for a key that may read it. To any other it is the same as one that is not there. */
export async function findFor(
  tenant: Tenant,
  key: string | undefined,
  { owner, name }: RepositoryId,
): Promise<Repository | Refusal> {
  const repository = await findRepository(tenant, owner, name);
  const reader = key === undefined ? tenant.anonymous : new Reader(tenant.view, [key]);
  const barred = reader.check([]);
  if (barred) return barred;
  const { announcement, channel } = repository ?? {};
  const audience = audienceIn(channel?.number ?? COMMUNITY, Visibility.contents);
  if (repository && (announcement ? reader.sees(announcement, audience) : reader.isIn(audience, channel)))
    return repository;
  return key === undefined && tenant.gated ? NOT_AUTHENTICATED : NO_REPOSITORY;
}

export async function manifestOf(tenant: Tenant, pointer: Pointer | undefined): Promise<Manifest> {
  return pointer ? gitOf(tenant).manifest(tenant.view.community, pointer.manifest) : EMPTY;
}

/** The newest kind 30618 by a maintainer who may push. */
export async function signedState(access: CommunityAccess, repository: Repository): Promise<StoredEvent | undefined> {
  const keys = [...repository.maintainers].filter((key) => !(rankIn(access.view, key, repository) instanceof Refusal));
  return keys.length === 0 ? undefined : (await lookUpNamed(access, Kind.repositoryState, keys, repository.name))[0];
}

export function headIn(state: StoredEvent | undefined): string | undefined {
  return state && tagValue(state, 'HEAD')?.replace(/^ref: /, '');
}

/** The manifest as readers get it: a maintainer's state may have chosen another HEAD since the last push. */
export async function shownManifest(tenant: Tenant, repository: Repository): Promise<Manifest> {
  const [manifest, state] = await Promise.all([
    manifestOf(tenant, repository.pointer),
    signedState(tenant, repository),
  ]);
  return { ...manifest, head: chooseHead(manifest.refs, headIn(state), manifest.head) };
}
