import { statSync } from 'node:fs';
import { join } from 'node:path';
import { secretsOf } from '../../../schema/sealed.ts';
import type { Sql } from '../../../schema/sql.ts';
import { selectCommunities } from '../../../subsystems/store/index.ts';
import { fail, problemsOr, some, type Verdict, warn } from '../../core/command-line/finding.ts';
import type { Database } from '../../runtime/database.ts';
import { tryUnseal } from '../../runtime/seal.ts';

/** 32 random bytes have about 30 different values. Fewer than half as many were typed by someone. */
const FEWEST_VALUES = 15;

/** What is wrong with the secret itself. */
export function checkSecret({ secret, embedded }: Database, dataDir: string): Verdict[] {
  const secrets = secretsOf(secret);
  const file = join(dataDir, 'secret');
  const mode = (embedded && statSync(file, { throwIfNoEntry: false })?.mode) || 0;
  return [
    (mode & 0o077) !== 0 && fail(`${file} is open to other users.`, `Run: chmod 600 ${file}`),
    new Set(secrets[0]).size < FEWEST_VALUES &&
      fail('It is not random.', 'Replace it by `meridian secret rotate`, as docs/backup.md shows.'),
    secrets.length > 1 &&
      warn('A rotation is under way.', 'Finish it with `meridian secret rotate`, and keep only the new secret.'),
  ].filter((problem) => !!problem);
}

/** Whether it opens one database's keys. That passes only if there are no `others`. */
export async function checkKeys(sql: Sql, secret: Buffer, others: readonly Verdict[]): Promise<Verdict[]> {
  const communities = (await selectCommunities(sql)).filter(({ hosts }) => hosts.length > 0);
  const closed = communities.filter(({ sealedKey, self }) => !tryUnseal(secret, sealedKey, self));
  return problemsOr(
    `It opens the key of every community (${communities.length}).`,
    closed.length > 0 &&
      fail(
        `It does not open the key of ${some(closed.map(({ hosts }) => hosts[0]))}.`,
        'Set MERIDIAN_SECRET to the secret that this database was used with. In a rotation, give both: NEW,OLD.',
      ),
    ...others,
  );
}
