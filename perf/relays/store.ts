import { openDatabase, openStore } from '../../relay/runtime/database.ts';
import { readSettings } from '../../relay/runtime/settings.ts';
import type { Store } from '../../subsystems/store/index.ts';

export async function withStore<T>(dataDir: string, work: (store: Store) => Promise<T>): Promise<T> {
  const database = await openDatabase(readSettings({ MERIDIAN_DATA_DIR: dataDir }), { create: false });
  const store = openStore(database);
  try {
    return await work(store);
  } finally {
    await store.close();
    await database.close();
  }
}
