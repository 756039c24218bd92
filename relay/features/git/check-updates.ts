import { isHex } from '../../../schema/event.ts';
import { invalid, Refusal } from '../../../schema/reasons.ts';
import {
  applyUpdates,
  checkRefName,
  clashesIn,
  isBranchOrTag,
  type Manifest,
  NO_OBJECT,
  type RefUpdate,
} from '../../../subsystems/git/index.ts';
import type { StoredEvent } from '../../../subsystems/store/index.ts';
import type { AccessView } from '../../core/access/view.ts';
import { checkMove, checkProposer, type RefChange, rankIn } from './access.ts';
import { rulesFor } from './announcement.ts';
import { isProposal, PROPOSALS } from './proposals.ts';
import type { Repository } from './repository.ts';

/** All that a push is checked against, as of one moment. */
export interface PushContext {
  readonly view: AccessView;
  readonly key: string | undefined;
  readonly repository: Repository;
  readonly manifest: Manifest;
  readonly state: StoredEvent | undefined;
  readonly proposed: ReadonlyMap<string, string>;
}

const MOVED = invalid('the ref has moved; fetch first');
const NO_STATE = new Refusal('auth-required', 'sign in, or first publish a kind 30618 state as a maintainer');
const OLD_STATE = new Refusal('auth-required', 'the newest kind 30618 state is older than the last signed-in push');
const OFF_STATE = new Refusal('restricted', "it does not match the maintainers' newest kind 30618 state");

/** An update that is not among `rewrites` is taken for a fast-forward. */
function moveOf(update: RefUpdate, rewrites: ReadonlySet<RefUpdate>): RefChange {
  if (update.to === NO_OBJECT) return 'delete';
  if (update.from === NO_OBJECT) return 'create';
  return rewrites.has(update) ? 'rewrite' : 'fast-forward';
}

/** GRASP-01: anyone may carry out what a maintainer has signed. Returns the key whose rights each update is checked with. */
function authorisers({ state, manifest: { signedPush } }: PushContext): (update: RefUpdate) => string | Refusal {
  const listed = state?.tags.filter(([ref]) => isBranchOrTag(ref)) ?? [];
  // NIP-34: a state without refs has stopped tracking them, and does not ask to delete them all.
  if (!state || listed.length === 0) return () => NO_STATE;
  // Or a stranger could wind the repository back to it.
  if (signedPush && (state.entry.seq <= signedPush.seq || (state.created_at + 1) * 1000 <= signedPush.at))
    return () => OLD_STATE;
  const tips = new Map(listed.map(([ref, id]) => [ref, id]));
  return ({ ref, to }) => (isBranchOrTag(ref) && (tips.get(ref) ?? NO_OBJECT) === to ? state.pubkey : OFF_STATE);
}

function checkProposal({ view, key, repository, proposed }: PushContext, update: RefUpdate): Refusal | undefined {
  const { ref, from, to } = update;
  if (!isHex(ref.slice(PROPOSALS.length), 64)) return invalid(`${PROPOSALS} takes the id of an event`);
  const refusal = checkProposer(view, key, repository);
  if (refusal) return refusal;
  const tip = proposed.get(ref);
  if (tip !== undefined) return tip === to ? undefined : invalid('its event does not name this commit');
  return from === NO_OBJECT ? undefined : new Refusal('restricted', 'only its event can move this ref');
}

/** The updates that may not be made, by ref. */
export function checkUpdates(
  context: PushContext,
  updates: readonly RefUpdate[],
  rewrites: ReadonlySet<RefUpdate>,
): Map<string, Refusal> {
  const { view, key, repository, manifest } = context;
  const authoriserOf = key === undefined ? authorisers(context) : () => key;
  const checkRight = (update: RefUpdate): Refusal | undefined => {
    const { ref, to } = update;
    if (isProposal(ref) && to !== NO_OBJECT) return checkProposal(context, update);
    const authoriser = authoriserOf(update);
    const rank = authoriser instanceof Refusal ? authoriser : rankIn(view, authoriser, repository);
    if (rank instanceof Refusal) return rank;
    return checkMove(rank, ref, moveOf(update, rewrites), rulesFor(repository.protections, ref));
  };
  const refusals = new Map<string, Refusal>();
  for (const update of updates) {
    const { ref, from } = update;
    const refusal =
      checkRefName(update) ?? checkRight(update) ?? ((manifest.refs[ref] ?? NO_OBJECT) === from ? undefined : MOVED);
    if (refusal) refusals.set(ref, refusal);
  }
  const allowed = updates.filter(({ ref }) => !refusals.has(ref));
  const clashes = clashesIn(applyUpdates(manifest.refs, allowed));
  for (const { ref } of allowed) {
    if (clashes.has(ref)) refusals.set(ref, invalid(`it cannot exist beside ${clashes.get(ref)}`));
  }
  return refusals;
}
