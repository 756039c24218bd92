import { type Database, openDatabase, openStore } from '../../relay/runtime/database.ts';
import { readSettings } from '../../relay/runtime/settings.ts';
import type { Store } from '../../subsystems/store/index.ts';

export async function withStore<T>(
  dataDir: string,
  work: (store: Store, database: Database) => Promise<T>,
): Promise<T> {
  const { MERIDIAN_SECRET } = process.env;
  const database = await openDatabase(readSettings({ MERIDIAN_DATA_DIR: dataDir, MERIDIAN_SECRET }), { create: false });
  const store = openStore(database);
  try {
    return await work(store, database);
  } finally {
    await store.close();
    await database.close();
  }
}
