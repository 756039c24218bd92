// The inside of a backup, in order: meridian.json, objects/NAME for each object, rows/TABLE/N.gz for each piece of
// rows, and end.json.
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { z } from 'zod';
import { MODES } from '../../../schema/community.ts';
import { unlessThrown } from '../../../schema/errors.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { hostOfAddress } from '../../../schema/hosts.ts';
import { limitsSchema } from '../../../schema/limits.ts';
import type { Table } from '../../../schema/tables.ts';
import { countRows } from '../../../subsystems/store/index.ts';
import { VERSION } from '../../runtime/version.ts';
import { type Container, DamagedBackup, type Entry, entryOf } from './container.ts';
import { TABLES } from './tables.ts';

/** Raise it when an older release would misread a backup. New tables and columns need no rise: they are named. */
const FORMAT = 1;
/** A piece is a megabyte and one row. */
const MOST_BYTES = 256 * 2 ** 20;
/** A field takes four bytes at least, so this is several pieces' worth. In memory it takes far more. */
const MOST_FIELDS = 2 ** 20;

const count = z.int().min(0);
const hex = z.string().regex(/^[0-9a-f]{64}$/);
const time = z.string().max(64);

const startSchema = z.object({
  format: z.literal(FORMAT),
  release: z.string(),
  self: hex,
  key: hex,
  salt: z.string().regex(/^[\w-]{1,64}(\.[0-9a-f]{24})?$/),
  columns: z.record(z.string(), z.array(z.string())),
});

const settingsSchema = z
  .looseObject({
    name: z.string(),
    description: z.string(),
    icon: z.string(),
    banner: z.string(),
    contact: z.string(),
    adminKey: hex,
    termsOfService: z.string(),
    privacyPolicy: z.string(),
    eoseHints: z.boolean(),
    adminOnlyAgents: z.boolean(),
    minPow: count,
    allowedKinds: z.array(count),
    disallowedKinds: z.array(count),
    lastingLinks: z.boolean(),
    limits: z.custom<object>((limits) => limitsSchema.safeParse(limits).success),
  })
  .partial();

const endSchema = z.object({
  takenAt: z.iso.datetime(),
  hosts: z.array(z.string().refine((host) => hostOfAddress(host) === host)).min(1),
  standing: z.object({
    mode: z.enum(MODES),
    settings: settingsSchema,
    createdAt: time,
    seq: count,
    epoch: count,
    began: time,
    ends: time,
  }),
  rows: z.record(z.string(), count),
  objects: count,
  /** Objects that rows name, and that the store had lost. */
  lost: z.array(z.string()),
});

export type Start = z.infer<typeof startSchema>;
export type End = z.infer<typeof endSchema>;

export type BackupPart =
  | { readonly type: 'start'; readonly start: Start }
  | { readonly type: 'object'; readonly object: Entry }
  | {
      readonly type: 'rows';
      readonly table: Table;
      readonly columns: string[];
      readonly piece: Buffer;
      readonly count: number;
    }
  | { readonly type: 'end'; readonly end: End };

const jsonEntry = (name: string, value: unknown): Entry => entryOf(name, Buffer.from(JSON.stringify(value)));

export function startEntry(identity: Pick<Start, 'self' | 'key' | 'salt'>): Entry {
  const columns = Object.fromEntries(TABLES.map(({ name, columns }) => [name, columns]));
  return jsonEntry('meridian.json', { format: FORMAT, release: VERSION, ...identity, columns });
}

export const objectEntry = (object: Entry): Entry => ({ ...object, name: `objects/${object.name}` });

export async function rowsEntry({ name }: Table, number: number, piece: Buffer): Promise<Entry> {
  return entryOf(`rows/${name}/${number}.gz`, await promisify(gzip)(piece, { level: 1, chunkSize: 512 * 1024 }));
}

export const endEntry = (end: object): Entry => jsonEntry('end.json', end);

function bytesOf({ size, body }: Entry): Promise<Buffer> {
  if (size > MOST_BYTES) throw new DamagedBackup('an entry is too large');
  return buffer(body as AsyncIterable<Uint8Array>);
}

async function jsonOf(entry: Entry): Promise<unknown> {
  const text = (await bytesOf(entry)).toString();
  const value: unknown = unlessThrown(() => JSON.parse(text));
  if (value === undefined) throw new DamagedBackup(`${entry.name} is not JSON`);
  return value;
}

function parse<Value>(schema: z.ZodType<Value>, json: unknown, name: string): Value {
  const { data, error } = schema.safeParse(json);
  if (error) throw new DamagedBackup(`${name} is malformed at ${JSON.stringify(error.issues[0].path.join('.'))}`);
  return data;
}

async function readStart(entry: Entry): Promise<Start> {
  if (entry.name !== 'meridian.json') throw new DamagedBackup('it does not begin with meridian.json');
  const json = await jsonOf(entry);
  const newer = new Failure(EXIT.failed, 'The backup was made by a newer release of Meridian. Upgrade this one.');
  if (z.object({ format: z.number().gt(FORMAT) }).safeParse(json).success) throw newer;
  const start = parse(startSchema, json, entry.name);
  for (const [name, columns] of Object.entries(start.columns)) {
    const known = TABLES.find((table) => table.name === name)?.columns;
    if (!known || !columns.every((column) => known.includes(column))) throw newer;
    if (new Set(columns).size < columns.length) throw new DamagedBackup(`a column of ${name} comes twice`);
  }
  return start;
}

async function readPiece(entry: Entry, { columns }: Start): Promise<BackupPart> {
  const table = TABLES.find(({ name }) => entry.name.startsWith(`rows/${name}/`));
  if (!table || !columns[table.name]) throw new DamagedBackup('it has an entry that no backup has');
  const piece = await promisify(gunzip)(await bytesOf(entry), {
    maxOutputLength: MOST_BYTES,
    chunkSize: 512 * 1024,
  }).catch(() => {
    throw new DamagedBackup(`a piece of ${table.name} cannot be unpacked`);
  });
  const named = columns[table.name];
  const count = countRows(piece, named);
  if (count * named.length > MOST_FIELDS) throw new DamagedBackup(`a piece of ${table.name} has too many rows`);
  return { type: 'rows', table, columns: named, piece, count };
}

/** Names in the file only choose among this release's own tables and columns. Read each object to its end. */
export async function* readParts(container: Container): AsyncGenerator<BackupPart> {
  let start: Start | undefined;
  let end: End | undefined;
  for await (const entry of container.entries()) {
    if (end) throw new DamagedBackup('it goes on after its end');
    if (!start) {
      start = await readStart(entry);
      yield { type: 'start', start };
    } else if (entry.name === 'end.json') {
      end = parse(endSchema, await jsonOf(entry), entry.name);
    } else if (entry.name.startsWith('objects/')) {
      yield { type: 'object', object: { ...entry, name: entry.name.slice('objects/'.length) } };
    } else {
      yield await readPiece(entry, start);
    }
  }
  if (!end) throw new DamagedBackup('it has no end');
  yield { type: 'end', end };
}
