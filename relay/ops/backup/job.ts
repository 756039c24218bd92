import type { Blobs } from '../../../schema/blobs.ts';
import type { Sql } from '../../../schema/sql.ts';
import type { Segments } from '../../../subsystems/archive/index.ts';

/** How much has been done so far. */
export interface BackupProgress {
  rows: number;
  objects: number;
}

/** What a backup or a restore works with. */
export interface BackupContext {
  readonly sql: Sql;
  readonly blobs: Blobs | undefined;
  readonly segments: Segments;
  readonly progress: BackupProgress;
  secret(): Buffer;
}
