import { beforeAll, expect, test } from 'vitest';
import { adminUrl, createDatabase, newDatabaseEnv, type TestDatabase } from '../../../relay/test/support/postgres.ts';
import { withSession } from '../client/connection.ts';
import { init } from './init.ts';
import { repair } from './repair.ts';

let superuser: TestDatabase['admin'];
beforeAll(async () => {
  superuser = (await createDatabase()).admin;
});

/** Roles that a superuser made, as a dump does, and an admin who may not alter them. */
async function foreignRoles() {
  const url = new URL(newDatabaseEnv().DATABASE_URL);
  const role = url.username;
  const [{ version }] = await superuser`select current_setting('server_version_num')::integer as version`;
  // Before 16, CREATEROLE covers every role, so only an admin without it is refused in the same way.
  await superuser.unsafe(`
    create role ${role} login password '${url.password}';
    create role ${role}_owner;
    create role ${role}_admin login createdb ${version >= 160_000 ? 'createrole' : ''} password 'admin-password'`);
  const admin = { url: String(Object.assign(new URL(adminUrl()), { username: `${role}_admin` })), options: {} };
  return { role, admin, relay: { url: String(url), options: {} } };
}

test('an admin needs only to be a member of the owner, and the runtime role still gets its settings', async () => {
  const { role, admin, relay } = await foreignRoles();
  await superuser.unsafe(`grant ${role}_owner to ${role}_admin`);
  expect(await init(admin, relay)).toContain('001_core.sql');
  expect(await init(admin, relay)).toEqual([]);
  expect(await repair(admin, relay)).toEqual([]);
  expect(await withSession(relay, '', (sql) => sql`show idle_in_transaction_session_timeout`)).toEqual([
    { idle_in_transaction_session_timeout: expect.stringMatching(/^\d+s$/) },
  ]);

  const otherPassword = { ...relay, url: String(Object.assign(new URL(relay.url), { password: 'another' })) };
  await expect(init(admin, otherPassword)).rejects.toMatchObject({
    status: 78,
    message: expect.stringMatching(`password authentication failed.*GRANT "${role}" TO .* WITH ADMIN OPTION`),
  });
});

test('an admin who cannot act for the owner is told the statement that mends it', async () => {
  const { role, admin, relay } = await foreignRoles();
  const { status, message } = await init(admin, relay).catch((error) => error);
  expect([status, message]).toEqual([78, expect.stringContaining(`no ADMIN OPTION on the role "${role}_owner"`)]);
  await superuser.unsafe(/GRANT .*/.exec(message)[0].replace('the_admin', `${role}_admin`));
  expect(await init(admin, relay)).toContain('001_core.sql');
});
