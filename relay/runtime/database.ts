import type { SegmentReader } from '../../schema/archive.ts';
import type { Connection, Unseal } from '../../schema/database.ts';
import { EXIT, Failure, STOP_SIGNALS } from '../../schema/failure.ts';
import { PURPOSES } from '../../schema/sealed.ts';
import type { TableSet } from '../../schema/tables.ts';
import { jobTables } from '../../subsystems/jobs/index.ts';
import { checkDatabase, type Embedded, Monitor, openEmbedded } from '../../subsystems/postgres/index.ts';
import { Store, storeTables } from '../../subsystems/store/index.ts';

import { tryUnseal } from './seal.ts';
import type { Settings } from './settings.ts';

export interface Database {
  /** As the restricted runtime role. */
  connection: Connection;
  /** Only the embedded database has one. */
  admin?: Connection;
  /** The data folder's can be rotated at any time, so keep no copy. */
  readonly secret: Buffer;
  embedded: boolean;
  /** Call it after the last write: it may stop the embedded server. */
  close(): Promise<void>;
}

interface Opening {
  /** Only `serve` creates one. */
  create: boolean;
  /** For a command that looks at the schema itself: nothing is checked or migrated. */
  asItIs?: boolean;
}

/** The database that the settings name, ready for use. */
export async function openDatabase(settings: Settings, { create, asItIs }: Opening): Promise<Database> {
  const { databaseUrl: url, dataDir, secret } = settings;
  if (url && secret) {
    const connection = asItIs ? { url, options: {} } : await checkDatabase({ url, options: {} });
    return { connection, secret, embedded: false, close: async (): Promise<void> => {} };
  }
  const logger = create ? await import('./logger.ts') : undefined;
  const onError = (error: unknown): void =>
    logger ? logger.tell('error', (error as Error).message) : console.error((error as Error).message);
  // Listen first: the server may be running before openEmbedded returns.
  const close = closeOnSignal(() => opening);
  const opening: Promise<Embedded> = openEmbedded({ dataDir, secret, serving: create, asItIs, onError });
  try {
    const opened = await opening;
    return {
      connection: opened.connection,
      admin: opened.admin,
      get secret(): Buffer {
        return opened.secret;
      },
      embedded: true,
      close,
    };
  } catch (error) {
    await close();
    if (!(error instanceof Error && 'syscall' in error)) throw error;
    const message = `The data folder ${dataDir} cannot be used (${error.message}). Check it, or set MERIDIAN_DATA_DIR.`;
    throw new Failure(EXIT.config, message, { cause: error });
  }
}

/** The server has its own process group, so a signal that the command does not handle itself would leave it running. */
function closeOnSignal(opening: () => Promise<Embedded>): () => Promise<void> {
  let closing: Promise<void> | undefined;
  const close = (): Promise<void> => {
    closing ??= opening()
      .catch(() => undefined)
      .then((embedded) => embedded?.close())
      .finally(() => {
        for (const signal of STOP_SIGNALS) process.off(signal, onSignal);
      });
    return closing;
  };
  const onSignal = (signal: NodeJS.Signals): void => {
    if (process.listenerCount(signal) === 1) void close().finally(() => process.kill(process.pid, signal));
  };
  for (const signal of STOP_SIGNALS) process.prependListener(signal, onSignal);
  return close;
}

export function shardUnsealer(database: Pick<Database, 'secret'>): Unseal {
  return (sealed, name) => {
    const url = tryUnseal(database.secret, sealed, PURPOSES.shardUrl(name));
    if (url) return url.toString();
    throw new Failure(EXIT.config, `MERIDIAN_SECRET is not the secret that sealed the address of shard ${name}.`);
  };
}

export interface TableSlots {
  readonly name: string;
  /** Its subsystem's tables, with how they are backed up, moved, resealed and erased. */
  readonly tables?: TableSet;
}

/** All tables, in the order in which they are copied. */
export function tableSetsOf(features: readonly TableSlots[]): TableSet[] {
  const sets = features.flatMap(({ tables }) => tables ?? []);
  return [storeTables(sets), ...sets, jobTables(sets)];
}

/** A store that can reach every shard that this database lists. One that commits or erases events needs the features. */
export function openStore(
  database: Pick<Database, 'connection' | 'secret'>,
  cacheBytes = 0,
  segments?: SegmentReader,
  features: readonly TableSlots[] = [],
): Store {
  const connect = (connection: Connection): Monitor => new Monitor(connection);
  const tableSets = tableSetsOf(features);
  return new Store(database.connection, cacheBytes, { connect, unseal: shardUnsealer(database), segments, tableSets });
}
