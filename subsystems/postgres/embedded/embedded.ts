import { openSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Connection } from '../../../schema/database.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { init } from '../admin/init.ts';
import { checkDatabase } from '../admin/migrate.ts';
import { SOCKET, SUPERUSER } from './cluster.ts';
import { DataFolder } from './folder.ts';
import { ServerLock } from './server-lock.ts';

export interface EmbeddedOptions {
  dataDir: string;
  secret?: Buffer;
  /** The relay creates a missing database, and only one relay may use it at a time. */
  serving: boolean;
  /** Leaves the schema alone, even if it is behind. */
  asItIs?: boolean;
  /** Told when the server died and could not be started again. The attempts go on. */
  onError(error: unknown): void;
}

export type Embedded = Readonly<Awaited<ReturnType<typeof openEmbedded>>>;

export const DATABASE = 'meridian';

/** Linux allows 107, macOS 103. */
const MAX_SOCKET_BYTES = 103;

/** Runs the system's PostgreSQL on the data folder, or joins the one that runs there, and brings the schema up to date. */
export async function openEmbedded(options: EmbeddedOptions) {
  const folder = options.serving ? new DataFolder(options.dataDir) : requireFolder(options.dataDir);
  if (!folder.hasCluster()) await folder.create(!options.secret);
  const secret = folder.secret(options.secret);
  const { admin, runtime: connection } = connectionsTo(folder.cluster);
  const lease = new ServerLock(folder, admin, options.serving);
  await lease.acquire(options.onError);
  try {
    if (options.serving) await folder.dropDrafts();
    // Checked again, since migrating does not cure a schema that is too new.
    const check = (): Promise<unknown> => checkDatabase(connection);
    if (!options.asItIs) await check().catch(() => init(admin, connection).then(check));
  } catch (error) {
    await lease.release();
    throw error;
  }
  return {
    /** As the restricted runtime role. */
    connection,
    admin,
    /** Read at each use, since it can be rotated while the relay runs. */
    get secret(): Buffer {
      return folder.hasSecret() ? folder.secret() : secret;
    },
    /** Stops the server, unless another process is using it. */
    close: () => lease.release(),
  };
}

export function requireFolder(dataDir: string): DataFolder {
  const folder = new DataFolder(dataDir);
  if (folder.hasCluster()) return folder;
  throw new Failure(
    EXIT.config,
    `There is no database in ${folder.path}. Run \`meridian serve\` once, or set MERIDIAN_DATA_DIR or DATABASE_URL.`,
  );
}

export function connectionsTo(cluster: string): { admin: Connection; runtime: Connection } {
  const path = socketPath(cluster);
  return {
    admin: { options: { path, ssl: false, user: SUPERUSER, database: 'postgres' } },
    runtime: { options: { path, ssl: false, user: 'meridian', database: DATABASE } },
  };
}

function socketPath(cluster: string): string {
  const socket = join(cluster, SOCKET);
  if (Buffer.byteLength(socket) <= MAX_SOCKET_BYTES) return socket;
  // A short name for the same folder, which stays open for the life of the process. It leads through the data folder,
  // since an upgrade replaces the cluster's own.
  const parent = dirname(cluster);
  if (process.platform === 'linux') return `/proc/self/fd/${openSync(parent, 'r')}/${basename(cluster)}/${SOCKET}`;
  throw new Failure(EXIT.config, `${parent} is too long a path for a socket. Set MERIDIAN_DATA_DIR to a shorter one.`);
}
