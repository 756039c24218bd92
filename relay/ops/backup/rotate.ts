import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { SECRET_BYTES, secretsOf } from '../../../schema/sealed.ts';
import { DataFolder, withSession as withOwnConnection } from '../../../subsystems/postgres/index.ts';
import { isRestoring, isStaleEpoch, lockRotation, reseal, resealShards } from '../../../subsystems/store/index.ts';
import type { Session } from '../../core/command-line/session.ts';
import { seal, tryUnseal } from '../../runtime/seal.ts';
import { TABLES } from './tables.ts';

export interface Rotation {
  /** Values that are now under the new secret, and were not. */
  resealed: number;
  /** The communities with a value that no secret opens. */
  unreadable: string[];
  /** Whether the secret is the data folder's. */
  generated: boolean;
}

/** For what a relay sealed just before it saw the new secret to be committed, and for its views to be refreshed. */
const SETTLE_MS = 2000;

async function resealAll({ database, store }: Session, rotation: Rotation): Promise<void> {
  const { secret } = database;
  const [current] = secretsOf(secret);
  rotation.unreadable = [];
  const replaceIn =
    (name: string | undefined) =>
    (value: Uint8Array, purpose: string): Buffer | undefined => {
      if (tryUnseal(current, value, purpose)) return undefined;
      const plain = tryUnseal(secret, value, purpose);
      if (plain) rotation.resealed++;
      else if (name && !rotation.unreadable.includes(name)) rotation.unreadable.push(name);
      return plain && seal(current, plain, purpose);
    };
  // No list has a community that is being restored, so its key would stay under the old secret.
  if ((await Promise.all(store.shards.all.map(({ control }) => isRestoring(control)))).includes(true)) {
    throw new Failure(EXIT.tryLater, 'A restore is under way. Run this again once it has ended.');
  }
  await resealShards(store.control, replaceIn(undefined));
  for (const community of await store.directory.list()) {
    const router = store.router(community.id);
    await router
      .write(({ writes }) => reseal(writes, community, replaceIn(community.hosts[0]), TABLES))
      .catch(async (error: unknown) => {
        // One that was erased meanwhile needs no key.
        if (!isStaleEpoch(error) || (await router.head())) throw error;
      });
  }
}

/** The file holds both secrets until nothing needs the old one, so it can be killed at any point and run again. */
function rotateGenerated(session: Session, folder: DataFolder, rotation: Rotation): Promise<void> {
  return withOwnConnection(session.database.connection, 'Run it again.', async (lock) => {
    if (!(await lockRotation(lock))) throw new Failure(EXIT.tryLater, 'The secret is being rotated already.');
    if (folder.secret().length === SECRET_BYTES)
      folder.replaceSecret(Buffer.concat([randomBytes(SECRET_BYTES), folder.secret()]));
    await resealAll(session, rotation);
    for (let before = -1; before !== rotation.resealed; ) {
      before = rotation.resealed;
      await sleep(SETTLE_MS);
      await resealAll(session, rotation);
    }
    if (rotation.unreadable.length === 0) folder.replaceSecret(secretsOf(folder.secret())[0]);
  });
}

/** Seals everything again under the first of the secrets, which it makes itself where the data folder keeps them. */
export async function rotateSecret(session: Session, rotation: Rotation): Promise<void> {
  const { database, settings } = session;
  const folder = new DataFolder(settings.dataDir);
  rotation.generated = database.embedded && folder.hasSecret();
  if (rotation.generated) {
    if (!settings.secret) return rotateGenerated(session, folder, rotation);
    throw new Failure(EXIT.config, `${folder.path} keeps the secret. Unset MERIDIAN_SECRET, for the relay too.`);
  }
  if (database.secret.length > SECRET_BYTES) return resealAll(session, rotation);
  throw new Failure(
    EXIT.config,
    'Make a new secret with `openssl rand -hex 32`. Restart the pods with MERIDIAN_SECRET=OLD,NEW, then with NEW,OLD, and run this with NEW,OLD.',
  );
}
