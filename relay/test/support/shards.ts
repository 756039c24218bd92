import type { Community } from '../../../schema/community.ts';
import { PURPOSES } from '../../../schema/sealed.ts';
import { withSession } from '../../../subsystems/postgres/index.ts';
import type { Store } from '../../../subsystems/store/index.ts';
import { type Moved, type MoveProgress, moveCommunity } from '../../../subsystems/store/moves/mover.ts';
import { addShard } from '../../../subsystems/store/shards/add.ts';
import { TABLES } from '../../ops/backup/tables.ts';
import { seal } from '../../runtime/seal.ts';
import type { TestDatabase } from './postgres.ts';

/** `meridian shard add`, in this process. */
export async function joinShard(
  { store, env }: { store: Store; env: TestDatabase['env'] },
  name: string,
  { env: { DATABASE_URL: url } }: Pick<TestDatabase, 'env'>,
): Promise<void> {
  const sealed = seal(Buffer.from(env.MERIDIAN_SECRET, 'hex'), Buffer.from(url), PURPOSES.shardUrl(name));
  await withSession({ url, options: {} }, '', (theirs) =>
    addShard(store.shards, theirs, { name, sealedUrl: sealed, options: {} }),
  );
  await store.shards.refresh();
}

/** `meridian community move`, in this process. */
export async function move(store: Store, id: number, to: string, watcher: Partial<MoveProgress> = {}): Promise<Moved> {
  const community = (await store.directory.get(id)) as Community;
  return moveCommunity(store.shards, community, store.shards.named(to), TABLES, {
    phase() {},
    copied() {},
    ...watcher,
  });
}

/** Ends the grace period of the copies that moves have left in a database. */
export async function endGrace({ admin }: TestDatabase): Promise<void> {
  await admin`update arrivals set until = now() where until < 'infinity'`;
}
