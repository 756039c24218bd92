import { ARCHIVE_DOWN, ArchiveError } from '../../../schema/archive.ts';
import { isEphemeral, Kind } from '../../../schema/kinds.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { type Commit, isDataError } from '../../../subsystems/store/index.ts';
import { countOutcomes, stages } from '../../runtime/metrics/tally.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import { UNAVAILABLE } from '../access/refusals.ts';
import { catchUp } from '../access/voucher.ts';
import { type Admission, type Answer, admissionOf, answerOf } from '../admission/admission.ts';
import type { References } from '../admission/references.ts';
import type { Pod } from '../tenants/pod.ts';
import type { Tenant } from '../tenants/tenant.ts';
import { ArchiveWaits } from './archive-waits.ts';
import type { Sender, Submission } from './submission.ts';

/** A limit on the bytes that a community stores. */
export interface Allowance {
  readonly applies: boolean;
  /** Runs a write of up to `bytes`, and tells it how many there is room for. With none, a rule must refuse its events. */
  spend(bytes: number, write: (room: number) => Promise<void>): Promise<void>;
}

export interface IngestSlots {
  readonly name: string;
  allowance?(access: CommunityAccess): Allowance;
  /** Gives a function that is told of each new event that this pod has stored for a sender. It is on the write path. */
  readonly onStored?: (tenant: Tenant) => (submission: Submission) => void;
}

type WrittenCommunity = CommunityAccess &
  Pick<Tenant, 'link' | 'isGated' | 'isUnsureOf' | 'committed'> & { readonly pod: Pick<Pod, 'errors' | 'features'> };

const NOT_HERE = 'info: stored; no relay tag names this relay, so nothing was erased';

/** Admits verified events again where needed, stores them, answers each and fans them out. A failure is an answer. */
export class BatchWriter {
  readonly archiveWaits: ArchiveWaits;
  readonly #tenant: WrittenCommunity;
  readonly #admission: Admission;
  readonly #allowance: Allowance | undefined;
  readonly #onStored: ((submission: Submission) => void)[];

  /** `resume` is told when a sender's events have stopped waiting for the archive. */
  constructor(tenant: Tenant, resume: (sender: Sender) => void) {
    const features: readonly IngestSlots[] = tenant.pod.features;
    this.archiveWaits = new ArchiveWaits(tenant.store, resume, (submission, error) => this.#fail([submission], error));
    this.#tenant = tenant;
    this.#admission = admissionOf(features);
    this.#allowance = features.find(({ allowance }) => allowance)?.allowance?.(tenant);
    this.#onStored = features.flatMap(({ onStored }) => onStored?.(tenant) ?? []);
  }

  /** Answers and fans out an event that needs nothing of Postgres. For any other it does nothing, and says false. */
  passAtOnce(submission: Submission): boolean {
    if (!isEphemeral(submission.event.kind) || submission.isCommand || this.#needsFreshView(submission)) return false;
    if (this.#stillAdmitted(submission, undefined)) this.#announce([submission], undefined);
    return true;
  }

  write(batch: readonly Submission[]): Promise<void> {
    return this.#allowance?.applies ? this.#writeWithin(this.#allowance, [...batch]) : this.#commit(batch, true);
  }

  /** The event that reaches the limit ends a commit. The rest are decided again, as those of a full community. */
  async #writeWithin(allowance: Allowance, rest: Submission[]): Promise<void> {
    while (rest.length > 0) {
      let total = 0;
      const ends = rest.map(({ event, json }) => (total += isEphemeral(event.kind) ? 0 : Buffer.byteLength(json)));
      const failure = await this.#tenant.pod.errors.guard(
        allowance.spend(total, (room) => {
          const last = room > 0 ? ends.findIndex((end) => end >= room) : -1;
          return this.#commit(rest.splice(0, last + 1 || rest.length), true);
        }),
      );
      if (failure) for (const submission of rest.splice(0)) submission.answer(failure);
    }
  }

  /** Only a `first` attempt sets events aside for the archive. Later, they could be put behind their sender's later ones. */
  async #commit(submissions: readonly Submission[], first: boolean): Promise<void> {
    const tenant = this.#tenant;
    const { view } = tenant;
    const waits = this.archiveWaits;
    let batch = first && !waits.idle ? submissions.filter((each) => !waits.hold(each)) : submissions;
    const attempt = async (): Promise<void> => {
      const hotOnly = first;
      first = false;
      const storing = batch.some(({ event }) => !isEphemeral(event.kind));
      if (!storing && batch.some((each) => this.#needsFreshView(each))) await tenant.confirm();
      const vouching = batch.some(({ epoch }) => epoch !== view.epoch) && catchUp(view.vouchers);
      if (vouching) await vouching;
      const referring = batch.map(({ event }) => event).filter((event) => this.#admission.needsReferences(event, view));
      // With no channels nothing refers, so nothing is awaited and the first channel cannot appear in between.
      const references =
        referring.length > 0
          ? await this.#admission.readReferences(tenant, referring, { fetched: waits.fetchedFor(batch), hotOnly })
          : undefined;
      if (references && hotOnly) batch = batch.filter((each) => !waits.hold(each, references.unfetched(each.event)));
      batch = batch.filter((submission) => this.#stillAdmitted(submission, references));
      const stored = batch.map(({ accepted }) => accepted).filter(({ event }) => !isEphemeral(event.kind));
      // If all that would be stored were refused, no commit checks the epoch for the ephemeral ones.
      if (stored.length === 0) return storing && batch.length > 0 ? attempt() : this.#announce(batch, undefined);
      const began = performance.now();
      const commit = await tenant.store.commit(view.epoch, stored);
      stages.commit.record(stored.length, began);
      this.#announce(batch, commit);
    };
    try {
      await tenant.inEpoch(attempt);
    } catch (error) {
      if (batch.length <= 1 || !(isDataError(error) || error instanceof ArchiveError)) return this.#fail(batch, error);
      // One event that Postgres will not take, or whose target cannot be read, must not fail its neighbours.
      await this.#commit(batch.slice(0, batch.length >> 1), false);
      await this.#commit(batch.slice(batch.length >> 1), false);
    }
  }

  /** An ephemeral event has no commit to check its epoch, so where another pod may have moved that, it waits for a check. */
  #needsFreshView({ accepted: { audience } }: Submission): boolean {
    const tenant = this.#tenant;
    if (!tenant.link) return tenant.isUnsureOf(audience);
    return tenant.isGated(audience) || tenant.view.community.mode === 'curated';
  }

  /** Decides the event again if access has changed since, or if it refers to others. Answers it if it is refused now. */
  #stillAdmitted(submission: Submission, references: References | undefined): boolean {
    const { view } = this.#tenant;
    const { event } = submission;
    if (submission.epoch !== view.epoch || (references && this.#admission.needsReferences(event, view))) {
      const accepted = this.#admission.admit(view, submission.arrival, references);
      if (accepted instanceof Refusal) {
        submission.answer(accepted);
        return false;
      }
      submission.accepted = accepted;
      submission.epoch = view.epoch;
    }
    if (!isEphemeral(event.kind)) references?.add(submission.accepted);
    return true;
  }

  /** Answers a batch that has taken effect, and fans it out. */
  #announce(batch: readonly Submission[], commit: Commit | undefined): void {
    countOutcomes(batch.length, commit?.outcomes);
    let next = 0;
    const erasing = new Map<Submission, Answer>();
    for (const submission of batch) {
      const { event, deletion } = submission.accepted;
      const outcome = isEphemeral(event.kind) ? undefined : (commit as Commit).outcomes[next++];
      if (typeof outcome === 'number') for (const tell of this.#onStored) tell(submission);
      const answer = outcome === undefined ? '' : answerOf(outcome);
      if (deletion) erasing.set(submission, answer);
      else submission.answer(answer || (event.kind === Kind.vanish ? NOT_HERE : ''));
    }
    this.#tenant.committed(
      batch.map(({ accepted }) => accepted),
      commit,
    );
    if (erasing.size > 0) this.#answerOnceErased(erasing);
  }

  /**
   * A deletion's `OK` says that every copy is gone, and those are erased in pieces, outside the queue. A batch's deletions
   * are erased together. If that has to wait for the archive, each is followed separately, so that it delays no other.
   */
  #answerOnceErased(answers: ReadonlyMap<Submission, Answer>): void {
    const tenant = this.#tenant;
    const follow = async (submissions: readonly Submission[]): Promise<void> => {
      await tenant.store.eraser.follow(submissions.map(({ accepted }) => accepted));
      // The view holds the justifications that a key gave.
      if (submissions.some(({ accepted }) => accepted.deletion?.everything)) await tenant.confirm();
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
          (error: unknown) => this.#fail([submission], error),
        );
    }
  }

  #fail(submissions: readonly Submission[], error: unknown): void {
    this.#tenant.pod.errors.report(error);
    for (const submission of submissions) submission.answer(error instanceof ArchiveError ? ARCHIVE_DOWN : UNAVAILABLE);
  }
}
