import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync, gzipSync } from 'node:zlib';
import { Encrypter } from 'age-encryption';
import { pack } from 'tar-stream';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { decodeRows, encodeRows, type Row } from '../../../subsystems/store/copy/rows.ts';
import { Container, DamagedBackup } from '../../ops/backup/container.ts';
import { TABLES } from '../../ops/backup/tables.ts';
import { verifyBackup } from '../../ops/backup/verify.ts';
import { blossom, filesOf, someBytes } from '../media/blossom.ts';
import { caughtUp, eventually } from '../support/consumers.ts';
import { type Deployment, deploy, type TestCommunity } from '../support/deployment.ts';
import { call } from '../support/http.ts';
import { BUILT_COMMAND, launch, meridian } from '../support/relay-process.ts';
import { newFile, PASSPHRASE, run, SETTINGS, visit } from './support.ts';

type Entries = Map<string, Buffer>;

let source: Deployment;
let target: Deployment;
let community: TestCommunity;
let entries: Entries;
const original = newFile();

beforeAll(async () => {
  const settings = { ...SETTINGS, MERIDIAN_CONSUMERS: 'audit' };
  [source, target] = await Promise.all([deploy(settings), deploy(settings)]);
  // As in a deployment that is older than the target.
  await source.database.admin`select raise_ingest_seq(5000000)`;
  community = await source.community();
  const owner = await visit(source.relay.port, community.host, community.owner);
  for (let i = 0; i < 5; i++) await owner.post(1, [['t', 'kept']]);
  await blossom(source.relay.port, community).upload(community.owner, someBytes(200_000));
  // The build as it is shipped, since the tests' command makes a cheaper key.
  const made = await meridian(['backup', '--host', community.host, original], source.env, '', { main: BUILT_COMMAND });
  expect(made.status, made.stderr).toBe(0);
  const container = await Container.open(original, async () => PASSPHRASE);
  entries = new Map();
  for await (const { name, body } of container.entries()) entries.set(name, await buffer(body));
  await container[Symbol.asyncDispose]();
}, 120_000);
afterAll(() => Promise.all([source.stop(), target.stop()]));

/** The backup, changed and encrypted again by someone who has the passphrase. A low work factor keeps it quick. */
async function remade(change: (entries: Entries) => unknown = () => {}) {
  const changed = new Map(entries);
  change(changed);
  const tar = pack();
  for (const [name, bytes] of changed) tar.entry({ name }, bytes);
  tar.finalize();
  const encrypter = new Encrypter();
  encrypter.setPassphrase(PASSPHRASE);
  encrypter.setScryptWorkFactor(2);
  return saved(await encrypter.encrypt(await buffer(tar)));
}

function saved(bytes: Uint8Array) {
  const file = newFile();
  writeFileSync(file, bytes);
  return file;
}

const inJson = (name: string, change: (json) => unknown) => (all: Entries) => {
  const json = JSON.parse(String(all.get(name)));
  change(json);
  all.set(name, Buffer.from(JSON.stringify(json)));
};

const inRows = (table: string, change: (rows: Row[]) => unknown) => (all: Entries) => {
  const name = `rows/${table}/1.gz`;
  const rows = decodeRows(gunzipSync(all.get(name)), TABLES.find((each) => each.name === table).columns);
  change(rows);
  all.set(name, gzipSync(encodeRows(rows)));
};

async function verify(file: string) {
  const container = await Container.open(file, async () => PASSPHRASE);
  return verifyBackup(container, { rows: 0, objects: 0 }).finally(() => container[Symbol.asyncDispose]());
}

async function expectNothingLeft() {
  const { admin } = target.database;
  expect([
    ...(await admin`select from communities union all select from events union all select from postings`),
  ]).toEqual([]);
  const blobs = join(target.env.MERIDIAN_DATA_DIR, 'blobs');
  await eventually(() =>
    expect(existsSync(blobs) ? readdirSync(blobs).filter((name) => /^\d/.test(name)) : []).toEqual([]),
  );
}

test('verify needs no deployment, and takes a passphrase as a file holds it', async () => {
  const env = { MERIDIAN_BACKUP_PASSPHRASE: `\uFEFF${PASSPHRASE}\r\n` };
  expect(await run(env, 'backup', 'verify', await remade())).toMatchObject({
    hosts: [community.host],
    objects: 1,
    lost: [],
  });
  expect(readFileSync(original).includes(community.host)).toBe(false);
});

test('a header that asks for more of scrypt than a backup does is refused before any is done', async () => {
  const file = newFile();
  writeFileSync(file, readFileSync(original, 'latin1').replace(/^(-> scrypt \S+) 18$/m, '$1 20'), 'latin1');
  await expect(Container.open(file, () => expect.unreachable())).rejects.toThrow('work factor is over 18');
});

test('a file that is cut, altered or added to is refused, wherever that is', async () => {
  const bytes = readFileSync(await remade());
  const body = bytes.indexOf('\n', bytes.indexOf('\n---') + 1) + 1;
  const chunkEnds = [0, 1, 2, 3].map((i) => body + 16 + i * (65_536 + 16));
  const places = [body, body + 5, ...chunkEnds, 100_000, bytes.length - 1100, bytes.length - 17, bytes.length - 1];
  const flipped = (at: number) => bytes.map((byte, i) => (i === at ? byte ^ 1 : byte));
  for (const spoilt of [
    ...places.flatMap((at) => [bytes.subarray(0, at), flipped(at)]),
    Buffer.concat([bytes, Buffer.from('\n')]),
  ]) {
    await expect(verify(saved(spoilt))).rejects.toThrow(DamagedBackup);
  }
  for (const spoilt of [bytes.subarray(0, 60), flipped(60), flipped(body - 9)]) {
    await expect(verify(saved(spoilt))).rejects.toThrow('start is damaged');
  }
  for (const other of [
    Buffer.alloc(0),
    gzipSync(bytes),
    Buffer.from(bytes.toString('latin1').replaceAll('\n', '\r\n'), 'latin1'),
  ]) {
    await expect(verify(saved(other))).rejects.toThrow('is not a backup');
  }
  const cut = await target.meridian(['restore', saved(bytes.subarray(0, -1))]);
  expect(cut).toMatchObject({ status: 1, stdout: '', stderr: expect.stringContaining('cut short or altered') });
  await expectNothingLeft();
});

test.each([
  ['no end', (all: Entries) => all.delete('end.json'), 'no end'],
  ['a piece left out', (all: Entries) => all.delete('rows/grants/1.gz'), 'rows that it counts'],
  ['an unknown entry', (all: Entries) => all.set('rows/hosts/1.gz', gzipSync('')), 'after its end'],
  ['a later format', inJson('meridian.json', (json) => json.format++), 'newer release'],
  [
    'a table that is not ours',
    inJson('meridian.json', (json) => Object.assign(json.columns, { hosts: ['host'] })),
    'newer release',
  ],
  [
    'a column for the community',
    inJson('meridian.json', (json) => json.columns.grants.push('community')),
    'newer release',
  ],
  ['another key', inJson('meridian.json', (json) => Object.assign(json, { key: '11'.repeat(32) })), 'its key'],
  ['a host that is none', inJson('end.json', (json) => json.hosts.push('a b')), 'hosts.1'],
])('verify refuses %s', async (_name, change, cause) => {
  await expect(verify(await remade(change))).rejects.toThrow(cause);
});

test.each([
  ['a value that Postgres refuses', inRows('uploads', ([row]) => row.set('size', null)), 'not-null'],
  [
    'a row that names an object elsewhere',
    inRows('uploads', ([row]) => row.set('object', Buffer.from('../1-x/y'))),
    'lacks an object',
  ],
  ['a head below its rows', inJson('end.json', (json) => Object.assign(json.standing, { seq: 1 })), 'beyond the end'],
  [
    'a head that would use up the numbers',
    inJson('end.json', (json) => Object.assign(json.standing, { seq: 2 ** 53 - 1 })),
    'as high as',
  ],
])('a restore that meets %s leaves nothing', async (_name, change, cause) => {
  const refused = await target.meridian(['restore', await remade(change)]);
  expect(refused).toMatchObject({ status: 1, stderr: expect.stringContaining(cause) });
  await expectNothingLeft();
});

test('a wrong or missing passphrase, a missing file and a taken host are named', async () => {
  const file = await remade();
  const results = await Promise.all([
    meridian(['backup', 'verify', file], { MERIDIAN_BACKUP_PASSPHRASE: 'wrong' }),
    meridian(['backup', 'verify', file], {}),
    meridian(['backup', 'verify', newFile()], SETTINGS),
    source.meridian(['restore', file]),
  ]);
  expect(results.map(({ status, stderr }) => [status, stderr])).toEqual([
    [1, expect.stringContaining('passphrase does not open')],
    [2, expect.stringContaining('Set MERIDIAN_BACKUP_PASSPHRASE')],
    [1, expect.stringContaining('cannot be read')],
    [1, expect.stringContaining('already belongs')],
  ]);
});

test('a restore that is killed half way shows nothing, is cleared away, and can be run again', async () => {
  const { admin } = target.database;
  const file = await remade();
  await admin.begin(async (lock) => {
    // The events are in by the time that it comes to this table.
    await lock`lock table upload_totals in exclusive mode`;
    const child = launch(['restore', file], target.env);
    await eventually(async () => expect(await admin`select from uploads`).toHaveLength(1));
    child.kill('SIGKILL');
  });
  expect((await admin`select from events`).length).toBeGreaterThanOrEqual(5);
  expect((await call(target.relay.port, '/info', { host: community.host })).status).toBe(404);
  expect(await run(target.env, 'community', 'list')).toEqual([]);
  const rotating = { ...target.env, MERIDIAN_SECRET: `${'ab'.repeat(32)},${target.env.MERIDIAN_SECRET}` };
  expect(await meridian(['secret', 'rotate'], rotating)).toMatchObject({
    status: 75,
    stderr: expect.stringContaining('A restore is under way'),
  });
  await admin`update arrivals set until = now()`;
  await eventually(async () => expect(await admin`select from communities`).toHaveLength(0));
  await expectNothingLeft();

  const { seq } = await run(target.env, 'restore', file);
  const owner = await visit(target.relay.port, community.host, community.owner);
  await owner.post(1, [['t', 'kept']]);
  expect(await owner.client.count({ '#t': ['kept'] })).toBe(6);
  const [{ id }] = await target.store.directory.find([community.host]);
  expect(seq).toBeGreaterThan(5_000_000);
  expect((await target.store.directory.heads([id])).get(id).seq).toBeGreaterThan(seq);
  await caughtUp(target, 'audit', id);
});

test('a restore waits out a long commit, and the neighbours commit meanwhile', async () => {
  const { admin } = target.database;
  const neighbour = await target.community();
  const writer = await visit(target.relay.port, neighbour.host, neighbour.owner);
  const seq = 2 ** 49;
  const file = await remade(inJson('end.json', (json) => Object.assign(json.standing, { seq })));
  const { restoring } = await admin.begin(async (slow) => {
    await slow`select nextval('ingest_seq')`;
    const restoring = run(target.env, 'restore', file, '--host', 'patient.test');
    const waiting = () => admin`
      select from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'`;
    await eventually(async () => expect(await waiting()).toHaveLength(1));
    await writer.post(1);
    return { restoring };
  });
  expect(await restoring).toMatchObject({ seq });
  expect((await admin`select last_value > ${seq} as raised from ingest_seq`)[0].raised).toBe(true);
});

test('a backup that fails leaves the earlier file, and one that lacks a lost object says so', async () => {
  const file = saved(Buffer.from('earlier'));
  const args = ['backup', '--host', community.host, file, '--json'];
  const failed = await meridian(args, { ...source.env, MERIDIAN_SECRET: '00'.repeat(32) });
  expect(failed).toMatchObject({ status: 78, stderr: expect.stringContaining('MERIDIAN_SECRET is not') });
  expect(readFileSync(file, 'utf8')).toBe('earlier');
  expect(readdirSync(dirname(file)).filter((name) => name.startsWith(basename(file)))).toHaveLength(1);

  rmSync(join(source.env.MERIDIAN_DATA_DIR, 'blobs', filesOf(source, community)[0]));
  const lacking = await source.meridian(args);
  expect([lacking.status, JSON.parse(lacking.stdout)]).toMatchObject([
    1,
    { objects: 0, lost: [expect.stringMatching(/^media\//)] },
  ]);
  expect([readFileSync(file, 'utf8'), lacking.stderr]).toEqual(['earlier', expect.stringContaining('.incomplete')]);
  expect((await source.meridian(['backup', 'verify', `${file}.incomplete`])).stdout).toMatch(/^An incomplete backup/);
  await run(source.env, 'community', 'delete', community.host, '--now');
  const restored = await source.meridian(['restore', `${file}.incomplete`]);
  expect(restored).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('Restored'),
    stderr: expect.stringContaining('lacks 1'),
  });
}, 120_000);
