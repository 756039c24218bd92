import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { nowSeconds, type Tag } from '../../../schema/event.ts';
import { COMMUNITY } from '../../../schema/grants.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import {
  bytesOf,
  type GitSession,
  isBranchOrTag,
  type Manifest,
  objectsOf,
  type Pointer,
  packsNotIn,
  packsToMerge,
  type RepositoryId,
} from '../../../subsystems/git/index.ts';
import { enqueue } from '../../../subsystems/jobs/index.ts';
import type { AcceptedEvent } from '../../../subsystems/store/index.ts';
import { Contended } from '../../core/access/community-access.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import { allowanceOf, FULL } from '../hosting/index.ts';
import { announcementAddress } from './announcement.ts';
import { catalogueOf, gitOf, type Repository } from './repository.ts';

export const UPKEEP = 'git';
export const DAY_MS = 86_400_000;
/** A whole repack waits this long for its first cause, so that many share one. */
export const PRUNE_MS = 3_600_000;

const BACKOFF_MS = 20;
const OUTRUN = new Refusal('error', 'other pushes kept coming first; try again');
/** Each state is dated after the last, so pushes are held back once that runs this far ahead of the clock. */
const MOST_SECONDS_AHEAD = 300;
/** So that the event stays well inside a frame. */
const MOST_STATED_REFS = 2000;

/** A repository, with the session in which it is being changed. */
export interface OpenRepository {
  readonly tenant: Tenant;
  readonly session: GitSession;
  readonly id: RepositoryId;
}

/** One step of a repository from one manifest to the next. */
export interface Step {
  readonly repository: Repository;
  readonly before: Manifest;
  readonly after: Manifest;
  /** The epoch in which a push was allowed. Null for upkeep, which changes no branch or tag. */
  readonly epoch: number | null;
  readonly pusher?: string;
}

const keyOf = ({ owner, name }: RepositoryId): string => `${owner}/${name}`;

export function upkeepIn(manifest: Manifest): number {
  if (packsToMerge(manifest).length > 0) return 0;
  const due = Math.min(manifest.pruneAt ?? Number.POSITIVE_INFINITY, ...Object.values(manifest.provisional));
  return Math.max(0, Math.min(DAY_MS, due - Date.now()));
}

/** The community signs every repository's state, so a second one of the same name needs another `d` tag. */
async function firstPointer(tenant: Tenant, repository: Repository): Promise<Pick<Pointer, 'label' | 'statedAt'>> {
  const { count, taken } = await catalogueOf(tenant).census(repository.name);
  const { maxRepositories } = tenant.view.limits;
  if (count >= maxRepositories) throw new Refusal('blocked', `a community may have ${maxRepositories} repositories`);
  return { label: taken ? keyOf(repository) : repository.name, statedAt: 0 };
}

function statedRefs({ head, refs }: Manifest): Tag[] {
  const names = Object.keys(refs).filter(isBranchOrTag);
  const stated = names.sort().slice(0, MOST_STATED_REFS);
  const partial = stated.length < names.length ? [['partial']] : [];
  return [['HEAD', `ref: ${head}`], ...partial, ...stated.map((ref) => [ref, refs[ref]])];
}

function signState(tenant: Tenant, { repository, after, pusher }: Step, pointer: Pointer): Promise<AcceptedEvent> {
  const { channel } = repository;
  const tags: Tag[] = [
    ['d', pointer.label],
    ['a', announcementAddress(repository)],
    ...(channel ? [['h', channel.id]] : []),
    ...(pusher ? [['p', pusher]] : []),
    ...statedRefs(after),
  ];
  return tenant.signToStore({ kind: Kind.repositoryState, created_at: pointer.statedAt, tags, content: '' }, channel);
}

/** Writes the manifest. One transaction then moves the pointer, stores the state event and books the next upkeep. */
async function commitStep(tenant: Tenant, session: GitSession, step: Step): Promise<void> {
  const { repository, before, after, epoch } = step;
  const from = repository.pointer;
  const bytes = bytesOf(after.packs);
  const { label, statedAt: last } = from ?? (await firstPointer(tenant, repository));
  const quiet = isDeepStrictEqual(statedRefs(before), statedRefs(after));
  const statedAt = quiet ? last : Math.max(nowSeconds(), last + 1);
  if (statedAt > nowSeconds() + MOST_SECONDS_AHEAD) await sleep(1000);
  const scope = repository.channel?.number ?? COMMUNITY;
  const to = {
    manifest: await session.storeManifest({ ...after, protections: repository.protections }),
    scope,
    label,
    statedAt,
  };
  const events = quiet ? [] : [await signState(tenant, step, to)];
  const added = [to.manifest, ...objectsOf(packsNotIn(after.packs, before.packs))];
  const dropped = from ? [from.manifest, ...objectsOf(packsNotIn(before.packs, after.packs))] : [];
  const job = { community: tenant.id, type: UPKEEP, key: keyOf(repository), delayMs: upkeepIn(after) };
  const growth = epoch === null ? 0 : bytes - bytesOf(before.packs);
  const commit = await allowanceOf(tenant).spend(growth, async (room) => {
    if (growth > room) throw FULL;
    return tenant.store.commitAlong(epoch, events, (sql) => [
      catalogueOf(tenant).swap(sql, repository, { epoch, from, to, bytes, added, dropped }),
      enqueue(sql, [job]),
    ]);
  });
  if (events.length > 0) tenant.committed(events, commit);
}

/** Takes the step that `plan` makes from a fresh reading, planning again if another pod or a change of access came first. */
export function advance({ tenant, session, id }: OpenRepository, plan: () => Promise<Step | undefined>): Promise<void> {
  const attempt = async (): Promise<void> => {
    const step = await plan();
    return step && commitStep(tenant, session, step);
  };
  return gitOf(tenant)
    .inTurn(`${tenant.id}:${keyOf(id)}`, () => tenant.inEpoch(attempt, BACKOFF_MS))
    .catch((error: unknown) => Promise.reject(error instanceof Contended ? OUTRUN : error));
}
