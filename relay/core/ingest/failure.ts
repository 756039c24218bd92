import { ARCHIVE_DOWN, ArchiveError } from '../../../schema/archive.ts';
import { UNAVAILABLE } from '../access/refusals.ts';
import type { Tenant } from '../tenants/tenant.ts';
import type { Submission } from './submission.ts';

/** Reports an error, and answers the events that it has stopped. */
export function fail({ pod }: Tenant, submissions: readonly Submission[], error: unknown): void {
  pod.errors.report(error);
  for (const submission of submissions) submission.answer(error instanceof ArchiveError ? ARCHIVE_DOWN : UNAVAILABLE);
}
