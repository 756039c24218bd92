import { nowSeconds } from '../../../schema/event.ts';
import { type Job, TryAgain } from '../../../schema/jobs.ts';
import { Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import {
  type Manifest,
  objectsOf,
  packsNotIn,
  packsToMerge,
  type RepositoryId,
} from '../../../subsystems/git/index.ts';
import type { CommunityAccess } from '../../core/access/community-access.ts';
import type { Tenant } from '../../core/tenants/tenant.ts';
import type { Tenants } from '../../core/tenants/tenants.ts';
import type { Handler } from '../../runtime/jobs/queue.ts';
import { proposedTips } from './proposals.ts';
import { catalogueOf, findRepository, manifestOf, openSession, type Repository } from './repository.ts';
import { advance, DAY_MS, type OpenRepository, PRUNE_MS, upkeepIn } from './swap.ts';

type Revision = (manifest: Manifest, repository: Repository) => Promise<Manifest | undefined>;

function revise(open: OpenRepository, change: Revision): Promise<void> {
  const { tenant, id } = open;
  return advance(open, async () => {
    const repository = await findRepository(tenant, id.owner, id.name);
    if (!repository?.pointer) return undefined;
    const before = await manifestOf(tenant, repository.pointer);
    const after = await change(before, repository);
    return after && { repository, before, after, epoch: null };
  });
}

/** Keeps each provisional ref whose time is up if its pull request has come, and drops it if not. */
const settleProposals =
  (access: CommunityAccess): Revision =>
  async (manifest, repository) => {
    const due = Object.keys(manifest.provisional).filter((ref) => manifest.provisional[ref] <= Date.now());
    if (due.length === 0) return undefined;
    const tips = await proposedTips(access, repository, due);
    const [refs, provisional] = [{ ...manifest.refs }, { ...manifest.provisional }];
    let { pruneAt } = manifest;
    for (const ref of due) {
      delete provisional[ref];
      if (tips.get(ref) === refs[ref]) continue;
      delete refs[ref];
      pruneAt ??= Date.now() + PRUNE_MS;
    }
    return { ...manifest, refs, provisional, pruneAt };
  };

/** Merges packs while pushes go on, and then swaps the result in for the packs that it was made from. */
async function compact(open: OpenRepository, base: Manifest): Promise<void> {
  const { session } = open;
  const prune = (base.pruneAt ?? Number.POSITIVE_INFINITY) <= Date.now();
  const merged = prune ? base.packs : packsToMerge(base);
  if (!prune && merged.length === 0) return;
  const whole = merged.length === base.packs.length;
  const bare = await session.open(base);
  const pack = await bare.repack(whole ? undefined : merged);
  if (pack) await session.storePack(bare, pack);
  await revise(open, async (now) => {
    if (packsNotIn(merged, now.packs).length > 0) return undefined;
    const packs = [...(pack ? [pack] : []), ...packsNotIn(now.packs, merged)];
    if (!whole) return { ...now, packs };
    // A push since may count on an object that no ref reached then.
    const tips = Object.keys(now.refs).flatMap((ref) => (now.refs[ref] === base.refs[ref] ? [] : now.refs[ref]));
    if (tips.length > 0 && !(await (await session.open({ ...base, packs })).isConnected(tips))) return undefined;
    const moved = tips.length > 0 || Object.keys(now.refs).length !== Object.keys(base.refs).length;
    return { ...now, packs, pruneAt: moved && now.pruneAt !== undefined ? Date.now() + PRUNE_MS : undefined };
  });
}

/** Erases a repository that has been without its announcement or its channel for the grace period. */
async function retire(tenant: Tenant, id: RepositoryId, job: Job, graceSeconds: number, epoch: number): Promise<void> {
  const catalogue = catalogueOf(tenant);
  const pointer = await catalogue.find(id);
  if (!pointer) return;
  const left = graceSeconds - (await catalogue.noteAbandoned(id, true));
  if (left > 0) return job.sleep(Math.min(left * 1000, DAY_MS));
  const { view } = tenant;
  const tags = [['a', `${Kind.repositoryState}:${view.community.self}:${pointer.label}`]];
  const created_at = Math.max(nowSeconds(), pointer.statedAt);
  const accepted = await tenant.signToStore({ kind: Kind.deletion, created_at, tags, content: '' });
  // Not kept, since it would tell everyone the name of a private repository.
  const events = [{ ...accepted, unkept: true }];
  tenant.committed(events, await tenant.store.commit(epoch, events));
  const { packs } = await manifestOf(tenant, pointer);
  await catalogue.erase(id, pointer, [pointer.manifest, ...objectsOf(packs)]);
}

async function maintain(tenant: Tenant, job: Job, graceSeconds: number): Promise<void> {
  const [owner, name] = job.key.split('/');
  const id = { owner, name };
  const abandoned = await tenant.inEpoch(async (epoch) => {
    if ((await findRepository(tenant, owner, name))?.pointer) return false;
    await retire(tenant, id, job, graceSeconds, epoch);
    return true;
  });
  if (abandoned) return;
  await catalogueOf(tenant).noteAbandoned(id, false);
  const current = async (): Promise<Manifest> => manifestOf(tenant, await catalogueOf(tenant).find(id));
  if (upkeepIn(await current()) === 0) {
    const session = await openSession(tenant, 'upkeep', job.signal);
    try {
      await revise({ tenant, session, id }, settleProposals(tenant));
      await compact({ tenant, session, id }, await current());
    } finally {
      await session.close();
    }
  }
  await job.sleep(upkeepIn(await current()));
}

/** Each repository has one job for as long as it exists. A push brings it forward when there is work for it. */
export function upkeep(tenants: Tenants): Handler {
  return {
    attempts: 1_000_000,
    backoffMs: 2000,
    run: tenants.forJob((tenant, job) =>
      maintain(tenant, job, tenants.pod.settings.deleteGraceSeconds).catch((error: unknown) => {
        throw error instanceof Refusal ? new TryAgain(error.cause) : error;
      }),
    ),
  };
}
