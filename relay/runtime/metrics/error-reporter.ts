import type { Logger } from 'pino';
import { ARCHIVE_DOWN, ArchiveError } from '../../../schema/archive.ts';
import { BLOBS_DOWN, BlobStoreError } from '../../../schema/blobs.ts';
import { Refusal } from '../../../schema/reasons.ts';
import { isFencedOff } from '../../../subsystems/store/index.ts';
import { logError } from '../log.ts';
import { tally } from './tally.ts';

export const UNAVAILABLE = new Refusal('error', 'the database could not be used; try again');

const QUIET_MS = 10_000;

/** Logs failures for the operator and turns them into refusals for the client. An outage is not a line per request. */
export class ErrorReporter {
  readonly #log: Logger;
  readonly #loggedAt = new Map<string, number>();

  constructor(log: Logger) {
    this.#log = log;
  }

  readonly report = (error: unknown): void => {
    // Background work that meets a move's pause is done in its next round.
    if (isFencedOff(error)) return;
    tally.errors++;
    const { code, name } = error as NodeJS.ErrnoException;
    const now = performance.now();
    if (now - (this.#loggedAt.get(code ?? name) ?? -QUIET_MS) < QUIET_MS) return;
    this.#loggedAt.set(code ?? name, now);
    logError(this.#log, error);
  };

  guard<T>(work: Promise<T>): Promise<T | Refusal> {
    return work.catch((error: unknown) => {
      if (error instanceof Refusal) return error;
      this.report(error);
      if (error instanceof BlobStoreError) return BLOBS_DOWN;
      return error instanceof ArchiveError ? ARCHIVE_DOWN : UNAVAILABLE;
    });
  }
}
