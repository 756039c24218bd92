import { invalid, Refusal } from '../../../schema/reasons.ts';
import {
  applyUpdates,
  type BareRepository,
  bytesOf,
  chooseHead,
  type GitSession,
  type Manifest,
  MOST_REFS,
  NO_OBJECT,
  type Pack,
  type PushBody,
  packsNotIn,
  type RefUpdate,
} from '../../../subsystems/git/index.ts';
import { checkUpdates, type PushContext } from './check-updates.ts';
import { isProposal, PROPOSAL_WAIT_MS, proposedTips } from './proposals.ts';
import { findFor, headIn, manifestOf, signedState } from './repository.ts';
import type { GitRequest } from './request.ts';
import { advance, PRUNE_MS, type Step } from './swap.ts';

/** Pull requests come from anyone, so they are held to a small pack, few waiting refs, and half of a repository's limits. */
const MOST_PROPOSAL_BYTES = 16 * 1024 * 1024;
const MOST_PROVISIONAL = 50;
/** Only a repository whose compaction is failing gets this far. */
const MOST_PACKS = 200;

const INCOMPLETE = invalid('the push lacks objects that it needs; if the clone is shallow, deepen it');
const WITH_THE_REST = invalid('another ref of this atomic push was refused');

/**
 * One push. Each of its updates is pending until it is refused or stored, and both are final. The pending ones are
 * checked before the pack is read, again once git has checked the pack, and again for each attempt to store the new
 * manifest. The others go on without a refused one, unless the push is atomic.
 * It resolves to the refusals by ref, and every other update is then durable.
 */
export async function runPush(caller: GitRequest, body: PushBody): Promise<Map<string, Refusal>> {
  const refusals = new Map<string, Refusal>();
  const rewrites = new Set<RefUpdate>();

  function pending(): RefUpdate[] {
    return body.updates.filter(({ ref }) => !refusals.has(ref));
  }

  function changing(): RefUpdate[] {
    return pending().filter(({ from, to }) => from !== to);
  }

  function tips(): string[] {
    return changing()
      .map(({ to }) => to)
      .filter((id) => id !== NO_OBJECT);
  }

  function onlyProposes(): boolean {
    return changing().every(({ ref }) => isProposal(ref));
  }

  function refuse(updates: readonly RefUpdate[], refusal: Refusal): void {
    for (const { ref } of updates) refusals.set(ref, refusal);
    if (body.atomic && refusals.size > 0) for (const { ref } of pending()) refusals.set(ref, WITH_THE_REST);
  }

  /** Checks the pending updates against the current access and manifest. */
  async function check(): Promise<PushContext & { epoch: number; seq: number }> {
    const { tenant, key, target } = caller;
    await tenant.confirm();
    // Taken first: if access changes during what follows, the swap fails and this runs again.
    const { view, confirmed: seq } = tenant;
    const { epoch } = view;
    const repository = await findFor(tenant, key, target);
    if (repository instanceof Refusal) throw repository;
    const refs = pending().map(({ ref }) => ref);
    const [manifest, state, proposed] = await Promise.all([
      manifestOf(tenant, repository.pointer),
      signedState(tenant, repository),
      proposedTips(tenant, repository, refs),
    ]);
    const context = { view, key, repository, manifest, state, proposed, epoch, seq };
    for (const [ref, refusal] of checkUpdates(context, pending(), rewrites)) refusals.set(ref, refusal);
    refuse([], WITH_THE_REST);
    return context;
  }

  async function apply(session: GitSession, first: PushContext): Promise<void> {
    const { tenant } = caller;
    let checked = first.manifest;
    const bare = await session.open(checked);
    const pack = tips().length > 0 ? await receive(bare) : undefined;
    // Before the pack is stored, so that a refused one never is.
    const second = await check();
    if (changing().length === 0) return;
    next(second, pack);
    if (pack) await session.storePack(bare, pack);
    await advance({ tenant, session, id: first.repository }, async (): Promise<Step | undefined> => {
      const context = await check();
      if (changing().length === 0) return undefined;
      const { repository, manifest: before, epoch, key, state } = context;
      const after = next(context, pack);
      // A compaction may have dropped objects that no ref reached then, and that this push counts on.
      if (packsNotIn(checked.packs, before.packs).length > 0) {
        const again = await session.open({ ...before, packs: after.packs });
        if (!(await again.isConnected(tips()))) throw INCOMPLETE;
        checked = before;
      }
      return { repository, before, after, epoch, pusher: key ?? state?.pubkey };
    });
  }

  async function receive(bare: BareRepository): Promise<Pack | undefined> {
    const { maxPushBytes } = caller.tenant.view.limits;
    const most = onlyProposes() ? Math.min(maxPushBytes, MOST_PROPOSAL_BYTES) : maxPushBytes;
    const pack = await bare.receive(body.rest(most), !onlyProposes());
    if (!(await bare.isConnected(tips()))) throw INCOMPLETE;
    refuse(await bare.misdirected(changing()), invalid('a branch must name a commit'));
    for (const update of changing()) {
      const moves = update.from !== NO_OBJECT && update.to !== NO_OBJECT;
      // A tag that moves at all has been rewritten.
      if (moves && (update.ref.startsWith('refs/tags/') || !(await bare.isFastForward(update)))) rewrites.add(update);
    }
    return pack;
  }

  /** The manifest after this push. It throws a refusal if that is past a limit. */
  function next(
    { manifest, state, proposed, key, view, seq }: PushContext & { seq: number },
    pack: Pack | undefined,
  ): Manifest {
    const now = Date.now();
    const changes = changing();
    const refs = applyUpdates(manifest.refs, changes);
    const packs = pack && tips().length > 0 ? [...manifest.packs, pack] : manifest.packs;
    const provisional = { ...manifest.provisional };
    for (const { ref, to } of changes.filter((update) => isProposal(update.ref))) {
      if (to === NO_OBJECT || proposed.has(ref)) delete provisional[ref];
      else provisional[ref] = now + PROPOSAL_WAIT_MS;
    }

    const share = onlyProposes() ? 0.5 : 1;
    const [mostBytes, mostRefs] = [view.limits.maxRepositoryMb * 2 ** 20 * share, MOST_REFS * share];
    if (packs !== manifest.packs && bytesOf(packs) > mostBytes)
      throw new Refusal('blocked', `this push would take the repository past ${mostBytes} bytes`);
    if (Object.keys(refs).length > Math.max(mostRefs, Object.keys(manifest.refs).length))
      throw new Refusal('blocked', `this push would take the repository past ${mostRefs} refs`);
    if (Object.keys(provisional).length > MOST_PROVISIONAL)
      throw new Refusal('rate-limited', 'too many refs are waiting for their pull requests; publish the event first');
    if (packs.length > MOST_PACKS) throw new Refusal('error', 'the repository is being compacted; try again');

    const dropsCommits = (update: RefUpdate): boolean => update.to === NO_OBJECT || rewrites.has(update);
    const leavesUnreachable = key === undefined || onlyProposes() || refusals.size > 0 || changes.some(dropsCommits);
    return {
      head: chooseHead(refs, headIn(state), manifest.head),
      refs,
      packs,
      provisional,
      pruneAt: manifest.pruneAt ?? (leavesUnreachable ? now + PRUNE_MS : undefined),
      signedPush: key === undefined || onlyProposes() ? manifest.signedPush : { at: now, seq },
    };
  }

  try {
    const context = await check();
    if (changing().length > 0) await caller.withSession((session) => apply(session, context));
  } catch (error) {
    refuse(pending(), caller.explain(error));
  }
  return refusals;
}
