import { unlessThrown } from '../../../schema/errors.ts';
import { publicKeyOf } from '../../../subsystems/verify/index.ts';
import { type Container, DamagedBackup } from './container.ts';
import { type End, readParts, type Start } from './format.ts';
import type { BackupProgress } from './job.ts';

export type BackupContents = Start & End;

function isKeyOf({ key, self }: Start): boolean {
  return unlessThrown(() => publicKeyOf(Buffer.from(key, 'hex'))) === self;
}

/** Reads every byte, and needs no deployment. Rejects with `DamagedBackup` or `BadRows`. */
export async function verifyBackup(container: Container, progress: BackupProgress): Promise<BackupContents> {
  const rows: End['rows'] = {};
  let contents = {} as BackupContents;
  for await (const part of readParts(container)) {
    if (part.type === 'object') {
      for await (const _ of part.object.body);
      progress.objects++;
    } else if (part.type === 'rows') {
      rows[part.table.name] = (rows[part.table.name] ?? 0) + part.count;
      progress.rows += part.count;
    } else {
      contents = { ...contents, ...(part.type === 'start' ? part.start : part.end) };
    }
  }
  if (!isKeyOf(contents)) throw new DamagedBackup("its key is not the community's");
  if (contents.objects !== progress.objects) throw new DamagedBackup('it does not hold the objects that it counts');
  if (Object.keys({ ...rows, ...contents.rows }).some((table) => (rows[table] ?? 0) !== contents.rows[table])) {
    throw new DamagedBackup('it does not hold the rows that it counts');
  }
  return contents;
}
