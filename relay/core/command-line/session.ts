import type { Community } from '../../../schema/community.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import type { Store } from '../../../subsystems/store/index.ts';
import { ArchiveKeyring } from '../../runtime/archive/keyring.ts';
import { type Database, openDatabase, openStore, type TableSlots } from '../../runtime/database.ts';
import { readSettings, type Settings } from '../../runtime/settings.ts';
import { CommunityAccess } from '../access/community-access.ts';

export interface Session {
  readonly settings: Settings;
  readonly database: Database;
  readonly store: Store;
  readonly keyring: ArchiveKeyring;
}

interface SessionOptions {
  readonly create?: boolean;
  readonly serving?: boolean;
  /** A command that stores or erases events must give them, since their tables take part in that. */
  readonly features?: readonly TableSlots[];
}

/** Runs a command with the settings read and the database open. */
export async function withSession<T>(
  work: (session: Session) => Promise<T>,
  { create = false, serving = false, features }: SessionOptions = {},
): Promise<T> {
  const settings = readSettings(process.env);
  const database = await openDatabase(settings, { create });
  const keyring = new ArchiveKeyring(settings, () => database.secret);
  // Only the relay reads a body twice.
  const store = openStore(database, serving ? settings.cacheBytes : 0, keyring.segments, features);
  try {
    await store.shards.refresh();
    return await work({ settings, database, store, keyring });
  } finally {
    await store.close();
    await database.close();
  }
}

export async function findCommunity({ store }: Session, host: string): Promise<Community> {
  const [community] = await store.directory.find([host]);
  if (community) return community;
  throw new Failure(EXIT.failed, `No community has the host ${host}. See them with: meridian community list`);
}

export const openAccess = async (session: Session, host: string): Promise<CommunityAccess> =>
  accessOf(session, (await findCommunity(session, host)).id);

export async function accessOf({ store, settings }: Session, id: number): Promise<CommunityAccess> {
  const access = await store.directory.access(id, 0);
  if (!access) throw new Failure(EXIT.failed, 'The community has been erased.');
  return new CommunityAccess(store, access, settings.ceilings);
}
