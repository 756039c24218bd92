import { Refusal } from '../../../schema/reasons.ts';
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
import { judge, type PushContext } from './judge.ts';
import { isProposal, PROPOSAL_WAIT_MS, proposedTips } from './proposals.ts';
import { findFor, headIn, manifestOf, signedState } from './repository.ts';
import type { GitRequest } from './request.ts';
import { advance, PRUNE_MS, type Step } from './swap.ts';

/** Pull requests come from anyone, so they get a small pack, a short line, and half of a repository's room. */
const MOST_PROPOSAL_BYTES = 16 * 1024 * 1024;
const MOST_PROVISIONAL = 50;
/** Only a repository whose compaction is failing gets this far. */
const MOST_PACKS = 200;

const INCOMPLETE = new Refusal('invalid', 'the push lacks objects that it needs; if the clone is shallow, deepen it');
const WITH_THE_REST = new Refusal('invalid', 'another ref of this atomic push was refused');

/**
 * One push: judged on its updates alone, then checked by git, then judged again for each try at the swap. An update
 * that is refused stays refused, and the others go on without it unless the push is atomic.
 */
export class Push {
  readonly refusals = new Map<string, Refusal>();
  readonly #visit: GitRequest;
  readonly #body: PushBody;
  readonly #rewrites = new Set<RefUpdate>();

  constructor(visit: GitRequest, body: PushBody) {
    this.#visit = visit;
    this.#body = body;
  }

  /** When this resolves, every update without a refusal is durable. */
  async run(): Promise<void> {
    const visit = this.#visit;
    try {
      const situation = await this.#look();
      if (this.#changes.length === 0) return;
      await visit.withSession((session) => this.#carryOut(session, situation));
    } catch (error) {
      this.#refuse(this.#pending, visit.explain(error));
    }
  }

  get #pending(): RefUpdate[] {
    return this.#body.updates.filter(({ ref }) => !this.refusals.has(ref));
  }

  get #changes(): RefUpdate[] {
    return this.#pending.filter(({ from, to }) => from !== to);
  }

  get #tips(): string[] {
    return this.#changes.map(({ to }) => to).filter((id) => id !== NO_OBJECT);
  }

  get #onlyProposes(): boolean {
    return this.#changes.every(({ ref }) => isProposal(ref));
  }

  #refuse(updates: readonly RefUpdate[], refusal: Refusal): void {
    for (const { ref } of updates) this.refusals.set(ref, refusal);
    if (this.#body.atomic && this.refusals.size > 0)
      for (const { ref } of this.#pending) this.refusals.set(ref, WITH_THE_REST);
  }

  /** Judges what is pending by how things stand now. */
  async #look(): Promise<PushContext & { epoch: number; seq: number }> {
    const { tenant, key, target } = this.#visit;
    await tenant.confirm();
    // Taken first: if access changes during what follows, the swap fails and this runs again.
    const { view, confirmed: seq } = tenant;
    const { epoch } = view;
    const repository = await findFor(tenant, key, target);
    if (repository instanceof Refusal) throw repository;
    const refs = this.#pending.map(({ ref }) => ref);
    const [manifest, state, proposed] = await Promise.all([
      manifestOf(tenant, repository.pointer),
      signedState(tenant, repository),
      proposedTips(tenant, repository, refs),
    ]);
    const situation = { view, key, repository, manifest, state, proposed, epoch, seq };
    for (const [ref, refusal] of judge(situation, this.#pending, this.#rewrites)) this.refusals.set(ref, refusal);
    this.#refuse([], WITH_THE_REST);
    return situation;
  }

  async #carryOut(session: GitSession, first: PushContext): Promise<void> {
    const { tenant } = this.#visit;
    let checked = first.manifest;
    const workspace = await session.open(checked);
    const pack = this.#tips.length > 0 ? await this.#receive(workspace) : undefined;
    // Before the pack is stored, so that a refused one never is.
    const second = await this.#look();
    if (this.#changes.length === 0) return;
    this.#next(second, pack);
    if (pack) await session.storePack(workspace, pack);
    await advance(tenant, session, first.repository, async (): Promise<Step | undefined> => {
      const situation = await this.#look();
      if (this.#changes.length === 0) return undefined;
      const { repository, manifest: before, epoch, key, state } = situation;
      const after = this.#next(situation, pack);
      // A compaction may have dropped objects that no ref reached then, and that this push counts on.
      if (packsNotIn(checked.packs, before.packs).length > 0) {
        const again = await session.open({ ...before, packs: after.packs });
        if (!(await again.isConnected(this.#tips))) throw INCOMPLETE;
        checked = before;
      }
      return { repository, before, after, epoch, pusher: key ?? state?.pubkey };
    });
  }

  async #receive(workspace: BareRepository): Promise<Pack | undefined> {
    const { maxPushBytes } = this.#visit.tenant.view.limits;
    const most = this.#onlyProposes ? Math.min(maxPushBytes, MOST_PROPOSAL_BYTES) : maxPushBytes;
    const pack = await workspace.receive(this.#body.rest(most), !this.#onlyProposes);
    if (!(await workspace.isConnected(this.#tips))) throw INCOMPLETE;
    this.#refuse(await workspace.misdirected(this.#changes), new Refusal('invalid', 'a branch must name a commit'));
    for (const update of this.#changes) {
      const moves = update.from !== NO_OBJECT && update.to !== NO_OBJECT;
      // A tag that moves at all has been rewritten.
      if (moves && (update.ref.startsWith('refs/tags/') || !(await workspace.isFastForward(update))))
        this.#rewrites.add(update);
    }
    return pack;
  }

  /** The manifest after this push. It throws a refusal if that is past a limit. */
  #next(
    { manifest, state, proposed, key, view, seq }: PushContext & { seq: number },
    pack: Pack | undefined,
  ): Manifest {
    const now = Date.now();
    const changes = this.#changes;
    const refs = applyUpdates(manifest.refs, changes);
    const packs = pack && this.#tips.length > 0 ? [...manifest.packs, pack] : manifest.packs;
    const provisional = { ...manifest.provisional };
    for (const { ref, to } of changes.filter((update) => isProposal(update.ref))) {
      if (to === NO_OBJECT || proposed.has(ref)) delete provisional[ref];
      else provisional[ref] = now + PROPOSAL_WAIT_MS;
    }

    const share = this.#onlyProposes ? 0.5 : 1;
    const [mostBytes, mostRefs] = [view.limits.maxRepositoryMb * 2 ** 20 * share, MOST_REFS * share];
    if (packs !== manifest.packs && bytesOf(packs) > mostBytes)
      throw new Refusal('blocked', `this push would take the repository past ${mostBytes} bytes`);
    if (Object.keys(refs).length > Math.max(mostRefs, Object.keys(manifest.refs).length))
      throw new Refusal('blocked', `this push would take the repository past ${mostRefs} refs`);
    if (Object.keys(provisional).length > MOST_PROVISIONAL)
      throw new Refusal('rate-limited', 'too many refs are waiting for their pull requests; publish the event first');
    if (packs.length > MOST_PACKS) throw new Refusal('error', 'the repository is being compacted; try again');

    const strands = (update: RefUpdate): boolean => update.to === NO_OBJECT || this.#rewrites.has(update);
    const mayLitter = key === undefined || this.#onlyProposes || this.refusals.size > 0 || changes.some(strands);
    return {
      head: chooseHead(refs, headIn(state), manifest.head),
      refs,
      packs,
      provisional,
      pruneAt: manifest.pruneAt ?? (mayLitter ? now + PRUNE_MS : undefined),
      signedPush: key === undefined || this.#onlyProposes ? manifest.signedPush : { at: now, seq },
    };
  }
}
