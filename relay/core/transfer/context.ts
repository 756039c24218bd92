import { Readable } from 'node:stream';
import type { Community } from '../../../schema/community.ts';
import type { EventTemplate, NostrEvent } from '../../../schema/event.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import type { Limits } from '../../../schema/limits.ts';
import type { Refusal } from '../../../schema/reasons.ts';
import type { AccessDelta } from '../../../schema/workspace.ts';
import type { Store } from '../../../subsystems/store/index.ts';
import type { Verifier } from '../../../subsystems/verify/index.ts';
import type { CommunityAccess } from '../access/community-access.ts';
import type { Admission } from '../admission/admission.ts';
import type { VerifiedRule } from '../admission/verified-rule.ts';
import type { Readers } from './source.ts';

/** An event for the community to sign, which holds something that is no stored event. */
export interface ExportRecord {
  readonly template: EventTemplate;
  readonly readers?: Readers;
}

/** How an export carries a feature's state, as records of one kind that each name a channel. */
export interface Records {
  readonly kind: number;
  export(access: CommunityAccess): AsyncIterable<ExportRecord>;
  import(access: CommunityAccess, record: NostrEvent): Promise<'stored' | 'duplicate' | 'deleted' | Refusal>;
  /** What the operator is told once some were stored. */
  report(count: number, host: string): string;
}

export interface TransferSlots {
  readonly name: string;
  readonly records?: Records;
}

/** What an import, an export or a sync works with. */
export interface TransferContext {
  readonly store: Store;
  readonly community: Community;
  readonly ceilings: Limits;
  readonly verifier: Verifier;
  readonly admission: Admission;
  readonly records: readonly Records[];
  verifiedRules(access: CommunityAccess): VerifiedRule[];
  /** Tells the operator of a line or an event that is left out. */
  report(message: string): void;
}

/** The community as it is now, with the grants after number `after`. */
export async function readAccess({ store, community }: TransferContext, after: number): Promise<AccessDelta> {
  const access = await store.directory.access(community.id, after);
  // Its hosts go with the first piece that is purged.
  if (!access?.community.hosts.length) throw new Failure(EXIT.failed, 'The community has been erased.');
  return access;
}

/** Yields `check` of each batch in order, and keeps the pool busy with the next few while the caller works. */
export function checkAhead<Batch, Checked>(
  { verifier }: TransferContext,
  batches: AsyncIterable<Batch>,
  check: (batch: Batch) => Promise<Checked>,
): Readable & AsyncIterable<Checked> {
  return Readable.from(batches, { highWaterMark: 1 }).map(check, { concurrency: verifier.threads + 1 });
}
