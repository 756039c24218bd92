import { ArchiveError } from '../../../schema/archive.ts';
import { isEphemeral, Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { type Commit, isDataError, isStaleEpoch } from '../../../subsystems/store/index.ts';
import { allowanceOf } from '../../features/hosting/allowance.ts';
import { countOutcomes, stages } from '../../runtime/metrics/tally.ts';
import { decide } from '../admission/admission.ts';
import { type Answer, answerOf } from '../admission/answer.ts';
import { needsReferences, References } from '../admission/references.ts';
import { isCommand } from '../commands/catalogue.ts';
import type { Tenant } from '../tenants/tenant.ts';
import { commitQueueOf } from './commit-queue.ts';
import { fail } from './failure.ts';
import type { Submission } from './submission.ts';

const MOST_ATTEMPTS = 20;

const NOT_HERE = 'info: stored; no relay tag names this relay, so nothing was erased';

/** Decides verified events again where needed, stores them, answers each and fans them out. A failure is an answer. */
export function commitBatch(tenant: Tenant, batch: readonly Submission[]): Promise<void> {
  return allowanceOf(tenant).applies ? commitUnderCeiling(tenant, [...batch]) : beginCommit(tenant, batch);
}

/** The same on the spot, for an event that needs nothing of Postgres. For any other it does nothing, and says false. */
export function passAtOnce(tenant: Tenant, submission: Submission): boolean {
  const { event } = submission;
  if (!isEphemeral(event.kind) || isCommand(event) || needsProof(tenant, submission)) return false;
  if (stillAllowed(tenant, submission, undefined)) announce(tenant, [submission], undefined);
  return true;
}

/** The event that reaches the ceiling ends a commit. The rest are decided again, as those of a full community. */
async function commitUnderCeiling(tenant: Tenant, rest: Submission[]): Promise<void> {
  const allowance = allowanceOf(tenant);
  while (rest.length > 0) {
    let total = 0;
    const ends = rest.map(({ event, json }) => (total += isEphemeral(event.kind) ? 0 : Buffer.byteLength(json)));
    const failure = await tenant.pod.errors.guard(
      allowance.spend(total, (room) => {
        const last = room > 0 ? ends.findIndex((end) => end >= room) : -1;
        return beginCommit(tenant, rest.splice(0, last + 1 || rest.length));
      }),
    );
    if (failure) for (const submission of rest.splice(0)) submission.answer(failure);
  }
}

/** Only a first attempt sets events aside for the archive. In a later one, they could be put behind their sender's later ones. */
function beginCommit(tenant: Tenant, batch: readonly Submission[]): Promise<void> {
  const waits = commitQueueOf(tenant).archiveWaits;
  return attemptCommit(tenant, waits.idle ? batch : batch.filter((each) => !waits.hold(each)), 1, true);
}

async function attemptCommit(
  tenant: Tenant,
  submissions: readonly Submission[],
  attempt: number,
  mayHold = false,
): Promise<void> {
  const { store, view } = tenant;
  const waits = commitQueueOf(tenant).archiveWaits;
  let batch = submissions;
  let commit: Commit | undefined;
  try {
    const storing = submissions.some(({ event }) => !isEphemeral(event.kind));
    if (!storing && submissions.some((each) => needsProof(tenant, each))) await tenant.confirm();
    const referring = submissions.map(({ event }) => event).filter((event) => needsReferences(event, view));
    // With no channels nothing refers, so nothing is awaited and the first channel cannot appear in between.
    const references =
      referring.length > 0 ? await References.read(tenant, referring, waits.fetchedFor(batch), mayHold) : undefined;
    if (references && mayHold) batch = batch.filter((each) => !waits.hold(each, references.unfetched(each.event)));
    batch = batch.filter((submission) => stillAllowed(tenant, submission, references));
    const drafts = batch.map(({ draft }) => draft).filter(({ event }) => !isEphemeral(event.kind));
    const began = performance.now();
    if (drafts.length > 0) commit = await store.commit(view.epoch, drafts);
    // The commit that would have checked the epoch for the ephemeral ones was refused.
    else if (storing && batch.length > 0) return attemptCommit(tenant, batch, attempt);
    if (commit) stages.commit.record(drafts.length, began);
  } catch (error) {
    return recover(tenant, batch, attempt, error);
  }
  announce(tenant, batch, commit);
}

/** An ephemeral event has no commit to check its epoch, so where another pod may have moved that, it waits for a check. */
function needsProof(tenant: Tenant, { draft }: Submission): boolean {
  if (!tenant.link) return tenant.isUnsureOf(draft.audience);
  return tenant.isGated(draft.audience) || tenant.view.community.mode === 'curated';
}

/** Decides the event again if access has changed since, or if it refers to others. Answers it if it is refused now. */
function stillAllowed({ view }: Tenant, submission: Submission, references: References | undefined): boolean {
  const { event, json, keys } = submission;
  if (submission.epoch !== view.epoch || (references && needsReferences(event, view))) {
    const draft = decide(event, json, view, keys, references);
    if (draft instanceof Refusal) {
      submission.answer(draft);
      return false;
    }
    submission.draft = draft;
    submission.epoch = view.epoch;
  }
  if (!isEphemeral(event.kind)) references?.add(submission.draft);
  return true;
}

async function recover(tenant: Tenant, batch: readonly Submission[], attempt: number, error: unknown): Promise<void> {
  if (isStaleEpoch(error) && attempt < MOST_ATTEMPTS && (await tenant.tryConfirm())) {
    return attemptCommit(tenant, batch, attempt + 1);
  }
  if ((isDataError(error) || error instanceof ArchiveError) && batch.length > 1) {
    // One event that Postgres will not take, or whose target cannot be read, must not fail its neighbours.
    await attemptCommit(tenant, batch.slice(0, batch.length >> 1), attempt);
    return attemptCommit(tenant, batch.slice(batch.length >> 1), attempt);
  }
  fail(tenant, batch, error);
}

/** Answers a batch that has taken effect, and fans it out. */
function announce(tenant: Tenant, batch: readonly Submission[], commit: Commit | undefined): void {
  countOutcomes(batch.length, commit?.outcomes);
  let next = 0;
  const erasing = new Map<Submission, Answer>();
  for (const submission of batch) {
    const { event, deletion } = submission.draft;
    const answer = isEphemeral(event.kind) ? '' : answerOf((commit as Commit).outcomes[next++]);
    if (deletion) erasing.set(submission, answer);
    else submission.answer(answer || (event.kind === Kind.vanish ? NOT_HERE : ''));
  }
  tenant.committed(
    batch.map(({ draft }) => draft),
    commit,
  );
  if (erasing.size > 0) answerOnceErased(tenant, erasing);
}

/**
 * Copies, and a key's whole history, go in pieces and apart from the queue. The `OK` says that the last is gone. A batch's
 * requests are followed together, unless that has to wait for the archive.
 */
function answerOnceErased(tenant: Tenant, answers: ReadonlyMap<Submission, Answer>): void {
  const follow = async (submissions: readonly Submission[]): Promise<void> => {
    await tenant.store.eraser.follow(submissions.map(({ draft }) => draft));
    // The view holds the justifications that a key gave.
    if (submissions.some(({ draft }) => draft.deletion?.everything)) await tenant.confirm();
  };
  const apart = new Promise<boolean>((resolve, reject) => {
    const together = tenant.store.watchingArchive(
      () => follow([...answers.keys()]),
      () => answers.size > 1 && resolve(true),
    );
    together.then(() => resolve(false), reject);
  });
  for (const [submission, answer] of answers) {
    apart
      .then((alone) => (alone ? follow([submission]) : undefined))
      .then(
        () => submission.answer(answer),
        (error: unknown) => fail(tenant, [submission], error),
      );
  }
}
