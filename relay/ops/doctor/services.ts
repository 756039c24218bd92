// The bus and the object store. With a database, each is also compared with what that knows.

import { accessSync, constants, existsSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Blobs } from '../../../schema/blobs.ts';
import type { Sql } from '../../../schema/sql.ts';
import { openBlobs } from '../../../subsystems/blobs/index.ts';
import { probeBus } from '../../../subsystems/bus/index.ts';
import { countPods, sampleObjects } from '../../../subsystems/store/index.ts';
import { fail, pass, problemsOr, type Verdict, warn } from '../../core/command-line/finding.ts';
import type { Settings } from '../../runtime/settings.ts';
import { TABLE_SETS } from '../backup/tables.ts';

/** Ids start at 1, so this folder is empty. */
const NOBODY = { id: 0, self: 'doctor' };

export async function checkBus({ redisUrl }: Settings, sql: Sql | undefined): Promise<Verdict[]> {
  const { clustered, alone } = sql ? await countPods(sql) : { clustered: 0, alone: 0 };
  const same = 'Give every pod, and this command, the same REDIS_URL.';
  if (!redisUrl) {
    const unset = clustered > 0 && warn('REDIS_URL is not set here, but the running pods have it.', same);
    return problemsOr('There is none, which is right for one pod.', unset);
  }
  const listening = await probeBus(redisUrl);
  return problemsOr(
    `A message went round it. Pods that listen on it: ${listening}.`,
    alone > 0 && fail('A pod is running without a bus, so no other can start.', same),
    listening < clustered &&
      fail(`Of ${clustered} running pods, ${listening} listen on it.`, `${same} A pod's log says why it is cut off.`),
  );
}

/** An object may be deleted between the reading of its row and the look for it, so the row has to be there still. */
async function countLost(blobs: Blobs, sql: Sql): Promise<number> {
  const absent = new Set<string>();
  for (const { name, ...owner } of await sampleObjects(sql, TABLE_SETS)) {
    const body = await blobs.of(owner).get(name);
    if (body) body.on('error', () => {}).destroy();
    else absent.add(`${owner.id}/${name}`);
  }
  return (await sampleObjects(sql, TABLE_SETS)).filter(({ id, name }) => absent.has(`${id}/${name}`)).length;
}

/** The folder is made when it is first needed. */
function requireWritable(folder: string): void {
  if (existsSync(folder)) accessSync(`${folder}/.`, constants.R_OK | constants.W_OK | constants.X_OK);
  else requireWritable(dirname(folder));
}

export async function checkObjects({ blobs: location }: Settings, databases: readonly Sql[]): Promise<Verdict> {
  if (!location) {
    const needed = (await Promise.all(databases.map((sql) => sampleObjects(sql, TABLE_SETS)))).flat().length > 0;
    const detail = needed
      ? 'There is none, but communities have media, repositories or archives.'
      : 'Media and git are off.';
    return (needed ? fail : warn)(detail, 'A cluster needs MERIDIAN_S3_BUCKET for them.');
  }
  if ('folder' in location) requireWritable(location.folder);
  const where = 'folder' in location ? `The folder ${location.folder}` : `The bucket ${location.bucket}`;
  const blobs = await openBlobs(location);
  try {
    for await (const _ of blobs.of(NOBODY).list('')) break;
    let lost = 0;
    for (const sql of databases) lost += await countLost(blobs, sql);
    if (lost === 0) return pass(`${where} can be ${'folder' in location ? 'read and written' : 'listed and read'}.`);
    return fail(
      `${where} lacks objects that the database names (${lost} of those tried).`,
      'Name the store that this database was used with, or restore the objects from a backup.',
    );
  } finally {
    blobs.close();
  }
}
