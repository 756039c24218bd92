// Everywhere that a community's text could be. Tables, columns and objects are listed by their stores, so that a new one
// is searched without anyone adding it.
import { readdirSync, readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { Encrypter } from 'age-encryption';
import { vi } from 'vitest';
import { readSegments } from '../../../subsystems/archive/archive-store.ts';
import { openBlobs } from '../../../subsystems/blobs/index.ts';
import { openPool } from '../../../subsystems/postgres/client/connection.ts';
import { PageReader } from '../../../subsystems/search/pages.ts';
import { writeBackup } from '../../ops/backup/backup.ts';
import { Container, packEntries } from '../../ops/backup/container.ts';
import { readParts } from '../../ops/backup/format.ts';
import { readSettings } from '../../runtime/settings.ts';
import { newFile, PASSPHRASE } from '../backup/support.ts';
import { keyringOf } from '../support/archive.ts';
import type { Deployment, TestCommunity } from '../support/deployment.ts';
import { exportText, secretOf } from '../support/transfer.ts';

/** What each place holds, by its name. */
export type Places = [name: string, content: string | Buffer][];

export const placesWith = (places: Places, word: string) => [
  ...new Set(places.filter(([, content]) => content.includes(word)).map(([name]) => name)),
];

/** Every column of every table, and the words of the search index, whose pages are compressed. */
export async function inTables({ database: { admin: sql } }: Deployment): Promise<Places> {
  const columns = await sql`
    select c.relname as table, a.attname as column, a.atttypid = 'bytea'::regtype as binary
    from pg_class c join pg_attribute a on a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped
    where c.relnamespace = 'public'::regnamespace and c.relkind = 'r'`;
  const selects = columns.map(
    ({ table, column, binary }) => `
      select '${table}.${column}', string_agg(${binary ? `encode("${column}", 'escape')` : `"${column}"::text`}, ' ')
      from "${table}"`,
  );
  const places = (await sql.unsafe(selects.join(' union all ')).values()).filter(([, content]) => content) as Places;
  for (const page of await sql`select terms, places from search_pages`) {
    const reader = new PageReader({ terms: page.terms, places: page.places });
    while (reader.nextTerm()) places.push(['search index', reader.term]);
  }
  return places;
}

/** Every file of the object store, with each segment opened. One that no row names cannot be, and so counts as a find. */
export async function inObjects(d: Deployment, { id, self }: TestCommunity, words: string[]): Promise<Places> {
  const folder = join(d.env.MERIDIAN_DATA_DIR, 'blobs', `${id}-${self.slice(0, 16)}`);
  const numbers = await d.database.admin`select number from segments where community = ${id}`.values();
  const segments = await readSegments(d.store.router(id).reads, id, numbers.flat());
  const places: Places = [];
  for (const file of readdirSync(folder, { recursive: true, withFileTypes: true }).filter((each) => each.isFile())) {
    const segment = segments.find(({ object }) => object === file.name);
    if (segment) for (const { text } of await keyringOf(d).segments.entries(segment)) places.push(['segment', text]);
    else if (file.parentPath.endsWith('archive')) places.push(['former segment', words.join()]);
    else places.push(['object', readFileSync(join(file.parentPath, file.name))]);
  }
  return places;
}

export async function inExport(d: Deployment, community: TestCommunity): Promise<Places> {
  return [['export', await exportText(d, community)]];
}

/** Made here with a cheap key, since the command's scrypt takes seconds each way. */
async function backUp(d: Deployment, { id }: TestCommunity, file: string) {
  const { setScryptWorkFactor } = Encrypter.prototype;
  const cheap = vi.spyOn(Encrypter.prototype, 'setScryptWorkFactor').mockImplementation(function (this: Encrypter) {
    setScryptWorkFactor.call(this, 1);
  });
  const blobs = await openBlobs(readSettings(d.env).blobs);
  const sql = openPool(d.store.router(id).shard.connection, 2);
  const job = {
    sql,
    blobs,
    segments: keyringOf(d).segments,
    progress: { rows: 0, objects: 0 },
    secret: () => secretOf(d),
  };
  const community = await d.store.directory.get(id);
  try {
    await writeFile(
      file,
      packEntries(PASSPHRASE, async (add) => void (await writeBackup(job, community, add))),
    );
  } finally {
    cheap.mockRestore();
    blobs.close();
    await sql.end();
  }
}

/** Its segments are the object store's, byte for byte. */
export async function inBackup(d: Deployment, community: TestCommunity): Promise<Places> {
  const file = newFile();
  await backUp(d, community, file);
  const container = await Container.open(file, async () => PASSPHRASE);
  const places: Places = [];
  for await (const part of readParts(container)) {
    if (part.type === 'rows') places.push(['backup', part.piece]);
    if (part.type === 'object') places.push(['backup', await buffer(part.object.body as AsyncIterable<Uint8Array>)]);
  }
  await container[Symbol.asyncDispose]();
  return places;
}
