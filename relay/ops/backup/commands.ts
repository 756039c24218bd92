import { BlobStoreError } from '../../../schema/blobs.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { isDataError } from '../../../schema/sql.ts';
import { openBlobs } from '../../../subsystems/blobs/index.ts';
import { openPool } from '../../../subsystems/postgres/index.ts';
import { BadRows, type Shard } from '../../../subsystems/store/index.ts';
import { withProgress } from '../../core/command-line/progress.ts';
import { findCommunity, type Session, withSession } from '../../core/command-line/session.ts';
import { keptEarlier, writeToFile } from '../transfer/output.ts';
import { writeBackup } from './backup.ts';
import { Container, DamagedBackup, packEntries } from './container.ts';
import type { End } from './format.ts';
import type { BackupContext, BackupProgress } from './job.ts';
import { readPassphrase } from './passphrase.ts';
import { restoreBackup } from './restore.ts';
import { COUNTED } from './tables.ts';
import { type BackupContents, verifyBackup } from './verify.ts';

export interface Summary extends Pick<End, 'hosts' | 'takenAt' | 'objects' | 'lost'> {
  readonly seq: number;
  readonly events: number;
  /** And how many rows each `counted` table has, by its name. */
  readonly [table: string]: unknown;
}

function summaryOf({ hosts, takenAt, standing, rows, objects, lost }: End): Summary {
  return {
    hosts,
    takenAt,
    seq: standing.seq,
    events: (rows.events ?? 0) + (rows.archived ?? 0),
    ...Object.fromEntries(COUNTED.map((name) => [name, rows[name] ?? 0])),
    objects,
    lost,
  };
}

async function withTally<Result>(verb: string, work: (progress: BackupProgress) => Promise<Result>): Promise<Result> {
  const tally = { rows: 0, objects: 0 };
  return withProgress(() => tally.rows + tally.objects, `rows and objects ${verb}`, work(tally));
}

async function withJob<Result>(
  { settings, database, keyring: { segments } }: Session,
  shard: Shard,
  verb: string,
  work: (job: BackupContext) => Promise<Result>,
): Promise<Result> {
  const blobs = settings.blobs && (await openBlobs(settings.blobs));
  const sql = openPool(shard.connection, 2);
  try {
    return await withTally(verb, (progress) => work({ sql, blobs, segments, progress, secret: () => database.secret }));
  } catch (error) {
    throw error instanceof BlobStoreError ? new Failure(EXIT.tryLater, `${error.message}.`, { cause: error }) : error;
  } finally {
    blobs?.close();
    await sql.end({ timeout: 2 });
  }
}

async function withContainer<Result>(file: string, work: (container: Container) => Promise<Result>): Promise<Result> {
  await using container = await Container.open(file, () => readPassphrase({ isNew: false }));
  try {
    return await work(container);
  } catch (error) {
    if (!(error instanceof DamagedBackup || error instanceof BadRows || isDataError(error))) throw error;
    throw new Failure(EXIT.failed, `${file} is damaged: ${(error as Error).message}.`, { cause: error });
  }
}

const check = (container: Container): Promise<BackupContents> =>
  withTally('checked', (progress) => verifyBackup(container, progress));

export async function backUp(file: string, host: string): Promise<Summary> {
  const passphrase = await readPassphrase({ isNew: true });
  let end: End | undefined;
  const written = await writeToFile(
    file,
    (write) =>
      withSession(async (session) => {
        const community = await findCommunity(session, host);
        await withJob(session, session.store.router(community.id).shard, 'written', (job) =>
          write(
            packEntries(passphrase, async (add) => {
              end = await writeBackup(job, community, add);
            }),
          ),
        );
      }),
    () => Boolean(end?.lost.length),
    'backup',
  );
  if (written !== file) console.error(keptEarlier(file, written));
  return summaryOf(end as End);
}

export async function verify(file: string): Promise<Summary> {
  return summaryOf(await withContainer(file, check));
}

async function requireFree({ store }: Session, hosts: readonly string[]): Promise<void> {
  const [holder] = await store.directory.find(hosts);
  const taken = holder?.hosts.find((host) => hosts.includes(host));
  if (!taken) return;
  const remedy = `Give another with --host, or erase that one for good with: meridian community delete ${taken} --now`;
  throw new Failure(EXIT.failed, `${taken} already belongs to a community, and a restore replaces nothing. ${remedy}`);
}

/** The file is checked to its end before anything is written, since reading it is far quicker than undoing it. */
export function restore(file: string, host: string | undefined): Promise<[Summary, Record<string, number>]> {
  return withSession(async (session) => {
    if (host) await requireFree(session, [host]);
    return withContainer(file, async (container) => {
      const contents = await check(container);
      const hosts = host ? [host] : contents.hosts;
      await requireFree(session, hosts);
      const allotment = await session.store.directory.allot();
      const counts = await withJob(session, allotment.shard, 'restored', (job) =>
        restoreBackup(job, container, contents, hosts, allotment),
      );
      return [summaryOf({ ...contents, hosts }), counts];
    });
  });
}
