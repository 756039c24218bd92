import { execFileSync } from 'node:child_process';
import { chownSync, cpSync, mkdtempSync, readFileSync, rmSync, statSync, unlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { PURPOSES } from '../../schema/sealed.ts';
import { seal } from '../runtime/seal.ts';
import { issueCertificate } from './support/certificates.ts';
import { type Deployment, deploy } from './support/deployment.ts';
import { call } from './support/http.ts';
import { idsOf } from './support/keys.ts';
import { withCopiedBuild, withPatchedBuild } from './support/patched.ts';
import { startPgBouncer } from './support/pgbouncer.ts';
import { adminUrl, copyDatabase, createDatabase, freePort, newDatabaseEnv, startPostgres } from './support/postgres.ts';
import { meridian, type RelayProcess, ROOT, startRelay } from './support/relay-process.ts';
import { publishAll } from './support/search.ts';
import { eventually, ON_MESSAGE, room, say, yamlOf } from './support/workflows.ts';

const refusal = (status: number, ...texts: string[]) => ({
  status,
  stderr: expect.stringMatching(texts.join('.*')),
});
const readiness = async ({ port }: RelayProcess) => {
  const { status, text } = await call(port, '/readyz', { host: 'any.test' });
  return `${status} ${text.trim()}`;
};
const logOf = (relay: RelayProcess) => (relay.output().match(/^\{.*/gm) ?? []).map((line) => JSON.parse(line));
/** A build that checks the database twice a second, and not once a minute. */
const EAGER = {
  file: 'relay/runtime/drift.js',
  from: 'seen !== reported || firsts.get(shard) ? RECHECK_MS : CHECK_MS',
  to: '500',
};

const QUIET = { MERIDIAN_CONSUMERS: 'none' };

async function deployed(...args: Parameters<typeof deploy>) {
  const d = await deploy(...args);
  onTestFinished(d.stop);
  return d;
}

async function expectWorking(d: Deployment, port = d.relay.port) {
  const { connect, owner } = await d.community();
  const [client, note] = [await connect([], { port }), owner.sign()];
  await publishAll(client, [note]);
  expect(await client.query({ kinds: [1] })).toEqual([note]);
}

describe('the relay does not start', () => {
  test('as a superuser or on drift, with status 78, a code and the remedy', async () => {
    const { env, admin } = await createDatabase();
    const role = new URL(env.DATABASE_URL).username;
    await admin.unsafe(`alter role ${role} superuser`);
    expect(await meridian(['serve'], env)).toMatchObject(refusal(78, '^role-powerful: ', 'superuser', 'db init'));
    await admin.unsafe(`alter role ${role} nosuperuser; grant delete on grants to ${role}; drop index events_by_kind`);
    const both = refusal(78, '^schema-drift: ', 'events_by_kind', '\nrights-excess: ', 'delete on table grants');
    expect(await meridian(['serve', '--only', 'search'], env)).toMatchObject(both);
    // The data can still be got out.
    expect(await meridian(['community', 'list'], env)).toMatchObject({ status: 0 });
    const repaired = await meridian(['db', 'init'], { ...env, MERIDIAN_ADMIN_DATABASE_URL: adminUrl() });
    expect(repaired).toMatchObject(refusal(78, '^schema-drift: ', '\n$'));
  });

  test('on drift in another shard, which it names', async () => {
    const [home, other] = [await copyDatabase(), await copyDatabase()];
    const secret = Buffer.from(home.env.MERIDIAN_SECRET, 'hex');
    const sealed = seal(secret, Buffer.from(other.env.DATABASE_URL), PURPOSES.shardUrl('second'));
    await home.admin`insert into shards values (1, 'second', ${sealed}, '{}')`;
    await other.admin`grant delete on acts to public`;
    expect(await meridian(['serve'], home.env)).toMatchObject(refusal(78, '^rights-excess: Shard second: ', 'acts'));
  });

  test('while Postgres is away, with status 75', async () => {
    const env = newDatabaseEnv({ port: await freePort(), cluster: '' });
    expect(await meridian(['serve'], env)).toMatchObject(refusal(75, '^db-unreachable: '));
  });
});

test('one command migrates and repairs every shard, each as the admin that was given for its server', async () => {
  const server = await startPostgres({ fsync: 'off' });
  onTestFinished(server.destroy);
  const [home, near, far] = await Promise.all([createDatabase(), createDatabase(), server.createDatabase()]);
  for (const [name, { env }] of Object.entries({ near, far }))
    expect(await meridian(['shard', 'add', name, env.DATABASE_URL], home.env)).toMatchObject({ status: 0 });
  const db = (verb: string, ...admins: string[]) =>
    meridian(['db', verb, '--json'], { ...home.env, MERIDIAN_ADMIN_DATABASE_URL: admins.join(' ') });
  // A shard that needs nothing needs no admin.
  expect(await db('init', adminUrl())).toMatchObject({ status: 0 });

  for (const { admin } of [near, far])
    await admin.unsafe(
      `drop table pods; delete from migrations where name like '004%'; grant delete on acts to public`,
    );
  const unmigrated = refusal(78, '^schema-behind: Shard far: ', 'MERIDIAN_ADMIN_DATABASE_URL', '\n$');
  expect(await db('init', adminUrl())).toMatchObject(unmigrated);
  const { stdout } = await db('migrate', adminUrl(), adminUrl(server));
  expect(JSON.parse(stdout)).toEqual({ applied: [], shards: { near: [], far: ['004_pods.sql'] } });
  await (await startRelay({ ...home.env, ...QUIET })).stop();

  await server.stop();
  expect(await db('migrate', adminUrl(), adminUrl(server))).toMatchObject(refusal(75, '^db-unreachable: Shard far: '));
});

test('an added index is only a warning, and drift makes a running relay unready until `db init` undoes it', async () => {
  const database = await createDatabase();
  const { env, admin } = database;
  const init = () => meridian(['db', 'init'], { ...env, MERIDIAN_ADMIN_DATABASE_URL: adminUrl() });
  await admin`create index reports on events (kind)`;
  await withPatchedBuild(EAGER, async (main) => {
    const d = await deployed(QUIET, database, { main });
    const { relay } = d;
    const logged = (pattern: RegExp) => logOf(relay).filter(({ code }) => pattern.test(code));
    const warning = { code: 'schema-extra', level: 'warn', msg: expect.stringContaining('index reports') };
    await expect.poll(() => logged(/^(rights|schema)/)).toMatchObject([warning]);
    expect(await readiness(relay)).toBe('200 ok');
    await expectWorking(d);
    expect((await d.meridian(['doctor'])).stdout).toMatch(/warn .*schema-extra: .*index reports/);

    await admin`grant update on audit_entries to public`;
    await eventually(async () => expect(await readiness(relay)).toBe('503 not ready: rights-excess'));
    expect(await init()).toMatchObject({ status: 0 });
    await eventually(async () => expect(await readiness(relay)).toBe('200 ok'));
    expect(logged(/^(rights|schema-(?!extra))/)).toMatchObject([
      { code: 'rights-excess', msg: expect.stringMatching(/update on table audit_entries.*meridian db init/) },
    ]);
    await relay.stop();
  });
});

test('the previous release works on, starts on, and still guards a newer schema', async () => {
  const d = await deployed(QUIET);
  const env = { ...d.env, MERIDIAN_ADMIN_DATABASE_URL: adminUrl() };
  await withCopiedBuild(async (main) => {
    const root = join(main, '../../..');
    for (const name of ['migrations', 'schema']) {
      unlinkSync(join(root, name));
      cpSync(join(ROOT, name), join(root, name), { recursive: true });
    }
    writeFileSync(
      join(root, 'migrations/999_next.sql'),
      `alter table events add novelty integer; drop index acts_by_prefix;
       alter function claim set jit = off; create table novelties (n integer); grant select on novelties to :runtime`,
    );
    const stale = refusal(78, '^manifest-stale: ', '999_next.sql', 'npm run schema');
    expect(await meridian(['db', 'migrate'], env, '', { main })).toMatchObject(stale);

    // What `npm run schema` does, with the next release's files.
    const scratch = newDatabaseEnv().DATABASE_URL;
    const script = `
      const [{ init }, { withSession }, { makeManifest }] = await Promise.all(
        ['admin/init', 'client/connection', 'admin/manifest'].map((name) => import('./dist/subsystems/postgres/' + name + '.js')));
      const [admin, relay] = process.argv.slice(1).map((url) => ({ url, options: {} }));
      await init(admin, relay);
      console.log(JSON.stringify(await withSession(relay, '', (sql) => makeManifest(sql, new URL(relay.url).username))));`;
    const flags = ['--preserve-symlinks', '--input-type=module', '-e', script];
    const manifest = execFileSync(process.execPath, [...flags, adminUrl(), scratch], { cwd: root });
    writeFileSync(join(root, 'schema/manifest.json'), manifest);

    await expectWorking(d);
    expect(await meridian(['serve'], env, '', { main })).toMatchObject(refusal(78, '^schema-behind: ', 'db migrate'));
    const runs = await Promise.all([1, 2, 3].map(() => meridian(['db', 'migrate', '--json'], env, '', { main })));
    expect(runs.flatMap(({ stdout }) => JSON.parse(stdout).applied)).toEqual(['999_next.sql']);
  });
  await expectWorking(d);
  expect(await meridian(['db', 'migrate'], env)).toMatchObject({ status: 0 });
  await d.relay.stop();
  const restarted = await startRelay(d.env);
  await expectWorking(d, restarted.port).finally(restarted.stop);
  await d.database.admin`grant delete on novelties to public`;
  expect(await meridian(['serve'], d.env)).toMatchObject(refusal(78, '^rights-excess: ', 'delete on table novelties'));
});

test('behind PgBouncer in transaction mode: init, ingest, queries, search, consumers and jobs', async () => {
  const database = await createDatabase();
  const fresh = newDatabaseEnv();
  const pooler = await startPgBouncer(database.env.DATABASE_URL, fresh.DATABASE_URL, adminUrl());
  onTestFinished(pooler.stop);
  const env = { ...fresh, MERIDIAN_ADMIN_DATABASE_URL: pooler.through(adminUrl()) };
  const inits = await Promise.all([1, 2].map(() => meridian(['db', 'init'], env)));
  expect(inits).toMatchObject([{ status: 0 }, { status: 0 }]);

  const DATABASE_URL = pooler.through(database.env.DATABASE_URL);
  const d = await deployed({ DATABASE_URL, MERIDIAN_AUDIT_SECONDS: '0' }, database);
  const r = await room(d);
  await r.define(yamlOf(ON_MESSAGE, [say('heard {{trigger.text}}')]));
  const notes = Array.from({ length: 40 }, (_, i) => r.member.sign({ content: `pooled note${i}` }));
  await publishAll(r.client, notes);
  const answers = await Promise.all(notes.map(({ id }) => r.client.query({ ids: [id] })));
  expect(answers.flat()).toEqual(notes);
  await publishAll(r.client, [r.member.sign({ kind: 5, tags: [['e', notes[0].id]] })]);
  expect(await r.client.count({ kinds: [1] })).toBe(39);
  await eventually(async () => expect(idsOf(await r.client.query({ search: 'note7' }))).toEqual([notes[7].id]));
  await r.post('this');
  expect(await r.said()).toEqual(['heard this']);
  await eventually(async () =>
    expect(await d.meridian(['audit', 'verify', '--host', r.host])).toMatchObject({ status: 0 }),
  );
  expect((await d.meridian(['export', '--host', r.host])).stdout).toContain(notes[39].id);
  expect(logOf(d.relay).filter(({ level }) => /error|fatal/.test(level))).toEqual([]);

  const wrong = { ...d.env, DATABASE_URL: String(Object.assign(new URL(DATABASE_URL), { password: 'wrong' })) };
  expect(await meridian(['serve'], wrong)).toMatchObject(refusal(78, '^db-refused: '));
});

test('with verify-full and a private authority, it takes only that authority and that name', async () => {
  const [ours, theirs] = [1, 2].map(() => mkdtempSync(join(tmpdir(), 'meridian-tls-')));
  const [{ ca, cert, key }, other] = [ours, theirs].map((folder) => issueCertificate(folder, 'DNS:localhost'));
  const server = await startPostgres({ fsync: 'off', listen_addresses: '127.0.0.1,127.0.0.2' });
  onTestFinished(async () => {
    await server.destroy();
    for (const folder of [ours, theirs]) rmSync(folder, { recursive: true });
  });
  await server.stop();
  const { uid, gid } = statSync(server.cluster);
  const files = {
    'server.crt': readFileSync(cert),
    'server.key': readFileSync(key),
    'postgresql.auto.conf': 'ssl = on',
    'pg_hba.conf': 'hostssl all all 127.0.0.1/32 scram-sha-256',
  };
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(server.cluster, name), content, { mode: 0o600 });
    chownSync(join(server.cluster, name), uid, gid);
  }
  await server.start();

  const plain = newDatabaseEnv(server);
  const secure = (url: string, root = ca, hostname = 'localhost') =>
    `${Object.assign(new URL(url), { hostname })}?sslmode=verify-full${root && `&sslrootcert=${root}`}`;
  const env = { ...plain, DATABASE_URL: secure(plain.DATABASE_URL) };
  const made = await meridian(['db', 'init'], { ...env, MERIDIAN_ADMIN_DATABASE_URL: secure(adminUrl(server)) });
  expect(made).toMatchObject({ status: 0 });
  const d = await deploy(QUIET, { env } as Deployment['database']);
  await expectWorking(d).finally(d.stop);

  // The server takes nothing but TLS, which a URL for another address gets unless it says otherwise.
  const elsewhere = String(Object.assign(new URL(plain.DATABASE_URL), { hostname: '127.0.0.2' }));
  const list = (DATABASE_URL: string) => meridian(['community', 'list'], { ...env, DATABASE_URL });
  expect(await list(elsewhere)).toMatchObject({ status: 0 });
  expect(await list(`${elsewhere}?sslmode=disable`)).toMatchObject(refusal(78, 'no encryption'));

  const urls = [[other.ca], [''], [join(ours, 'absent.pem')], [ca, '127.0.0.1']].map((rest) =>
    secure(plain.DATABASE_URL, ...rest),
  );
  const starts = await Promise.all(urls.map(list));
  expect(starts).toMatchObject(urls.map(() => refusal(78, '^db-tls: ', 'sslrootcert')));
});

test('an unhandled rejection is logged as JSON, without the rest of the error, and the relay stops in order', async () => {
  const { env, admin } = await copyDatabase();
  const bug = `process.on('SIGUSR2', () => { Promise.reject(Object.assign(new Error('a bug'), { detail: 'private' })) })`;
  const relay = await startRelay({ ...env, NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(bug)}` });
  expect(await admin`select from pods`).toHaveLength(1);
  process.kill(relay.pid, 'SIGUSR2');
  expect(await relay.exited).toBe(75);
  const fatal = logOf(relay).filter(({ level }) => level === 'fatal');
  expect(fatal).toMatchObject([{ origin: 'unhandledRejection', msg: expect.stringContaining('a bug') }]);
  expect(fatal[0]).not.toHaveProperty('detail');
  expect(await admin`select from pods`).toHaveLength(0);
});
