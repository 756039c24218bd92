import type { CommunityStore, IndexEntry, StoredEvent } from '../../../subsystems/store/index.ts';
import type { Fetched } from '../admission/references.ts';
import type { Sender, Submission } from './submission.ts';

/**
 * Keeps the archive's reads out of the commit's queue. An event that refers to an archived one is held here while that
 * is fetched, and with it whatever its sender sent after it. They then go back to the front of the queue.
 */
export class ArchiveWaits {
  readonly #store: Pick<CommunityStore, 'open'>;
  readonly #fail: (submission: Submission, error: unknown) => void;
  readonly #ready: (sender: Sender) => void;
  readonly #held = new Map<Sender, Submission[]>();
  readonly #fetched = new WeakMap<Submission, Fetched>();

  /** `ready` is told when a sender's events can be released. */
  constructor(
    store: CommunityStore,
    ready: (sender: Sender) => void,
    fail: (submission: Submission, error: unknown) => void,
  ) {
    this.#store = store;
    this.#fail = fail;
    this.#ready = ready;
  }

  get idle(): boolean {
    return this.#held.size === 0;
  }

  /** Holds an event if it needs these archived ones, or comes after one that is held. Says whether it did. */
  hold(submission: Submission, needed: readonly IndexEntry[] = []): boolean {
    const { sender } = submission;
    if (this.#held.get(sender)?.push(submission)) return true;
    if (needed.length === 0) return false;
    this.#held.set(sender, [submission]);
    // So that its later events come by the same pipeline, and none skips the queue.
    sender.committing++;
    void this.#fetch(submission, needed).then(() => this.#ready(sender));
    return true;
  }

  /** A sender's events in their order. Call it between two batches of their pipeline. */
  release(sender: Sender): Submission[] {
    const held = this.#held.get(sender) ?? [];
    this.#held.delete(sender);
    sender.committing--;
    return held;
  }

  /** What has been fetched for any of these. */
  fetchedFor(submissions: readonly Submission[]): Fetched {
    return new Map(submissions.flatMap((submission) => [...(this.#fetched.get(submission) ?? [])]));
  }

  async #fetch(submission: Submission, entries: readonly IndexEntry[]): Promise<void> {
    const fetched = new Map<number, StoredEvent | undefined>(this.#fetched.get(submission));
    for (const { seq } of entries) fetched.set(seq, undefined);
    try {
      for await (const page of this.#store.open(entries)) for (const event of page) fetched.set(event.entry.seq, event);
      this.#fetched.set(submission, fetched);
    } catch (error) {
      this.#held.get(submission.sender)?.shift();
      this.#fail(submission, error);
    }
  }
}
