import type { Connection } from '../../../schema/database.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { openSession } from '../client/connection.ts';

/** What the relay's own connection names. The relay logs in as `runtime`; `owner` owns everything and cannot log in. */
export type RoleNames = ReturnType<typeof targetOf>;

const MAX_NAME_BYTES = 63;

export function targetOf(connection: Connection) {
  // The client is lazy: this reads the URL as the relay will, and connects to nothing.
  const { database, user, pass } = openSession(connection).options;
  const target = {
    database: String(database),
    runtime: String(user),
    owner: `${user}_owner`,
    password: String(pass ?? ''),
  };
  if ([target.database, target.owner].some((name) => Buffer.byteLength(name) > MAX_NAME_BYTES)) {
    throw new Failure(EXIT.config, 'DATABASE_URL names a role over 57 bytes or a database over 63 bytes long.');
  }
  return target;
}

export function quoteName(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** The admin's connection, turned to the target database. */
export function inDatabase(admin: Connection, { database }: RoleNames): Connection {
  return { ...admin, options: { ...admin.options, database } };
}
