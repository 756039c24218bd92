import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { requireBinaries } from '../../../subsystems/postgres/embedded/binaries.ts';
import { runningServer, SUPERUSER, spawnServer, stopServer } from '../../../subsystems/postgres/embedded/cluster.ts';
import { newFile, run, SETTINGS, type Visit, visit } from '../backup/support.ts';
import { blossom } from '../media/blossom.ts';
import { eventually } from '../support/consumers.ts';
import { call, nip98 } from '../support/http.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { copyDatabase, createDataDir } from '../support/postgres.ts';
import { type Env, type RelayProcess, startRelay } from '../support/relay-process.ts';
import { need } from '../support/tools.ts';

const FIXTURES = join(import.meta.dirname, 'fixtures');
const written = JSON.parse(readFileSync(join(FIXTURES, 'written.json'), 'utf8'));
const { host, events, uploads } = written;
const keys = Object.fromEntries(written.names.map((name) => [name, newKey(hash('sha256', name, 'buffer'))]));

async function loadDataFolder(): Promise<Env> {
  const folder = await createDataDir();
  const cluster = join(folder, 'postgres');
  cpSync(join(FIXTURES, 'data'), folder, { recursive: true });
  spawnServer(cluster, join(folder, 'postgres.log'), { fsync: 'off' });
  await eventually(() => expect(runningServer(cluster)?.ready).toBe(true));
  execFileSync(join(requireBinaries(), 'psql'), ['-Xq', '-v', 'ON_ERROR_STOP=1', '-h', cluster, '-U', SUPERUSER], {
    input: gunzipSync(readFileSync(join(FIXTURES, 'cluster.sql.gz'))),
    env: {},
  });
  await stopServer(cluster);
  return { MERIDIAN_DATA_DIR: folder };
}

async function restoreBackup(): Promise<Env> {
  const env = { ...(await copyDatabase()).env, MERIDIAN_DATA_DIR: mkdtempSync(join(tmpdir(), 'meridian-data-')) };
  await run({ ...env, MERIDIAN_BACKUP_PASSPHRASE: written.passphrase }, 'restore', join(FIXTURES, 'backup.age'));
  return env;
}

describe.each([
  ['data folder', loadDataFolder],
  ['backup', restoreBackup],
])('a %s written by format 1', (source, open) => {
  let env: Env;
  let relay: RelayProcess;
  let owner: Visit, ann: Visit, bob: Visit, cat: Visit, guest: Visit, agent: Visit;
  const as = (name: string) => visit(relay.port, host, keys[name]);
  const post = (path: string, body: unknown, more = {}) => call(relay.port, path, { host, body, ...more });
  /** The names of the written events that a filter shows to a reader. */
  const seen = async ({ client }: Visit, filter: object) => {
    const ids = idsOf(await client.query(filter));
    return new Set(Object.keys(events).filter((name) => ids.includes(events[name].id)));
  };

  beforeAll(async () => {
    env = { ...SETTINGS, ...(await open()) };
    relay = await startRelay(env);
    [owner, ann, bob, cat, guest, agent] = await Promise.all(['owner', 'ann', 'bob', 'cat', 'guest', 'agent'].map(as));
  });
  afterAll(async () => {
    await relay.stop();
    rmSync(env.MERIDIAN_DATA_DIR, { recursive: true });
  });

  test('keeps its key, its name and every event, hot or archived, and what was removed stays out', async () => {
    expect((await call(relay.port, '/info', { host })).json).toMatchObject({ self: written.self, name: 'Format 1' });
    const { deleted, replaced, ...kept } = events;
    for (const event of [deleted, replaced]) await bob.client.publish(event);
    expect(new Set(await ann.client.query({ ids: idsOf(Object.values(events)) }))).toEqual(
      new Set(Object.values(kept)),
    );
    expect(await bob.client.query({ '#t': ['history'] })).toEqual([events.note, events.archived]);
    expect(await run(env, 'archive', 'show', '--host', host)).toMatchObject({ events: 2, segments: 1 });
  });

  test('shows private and direct channels to their people alone', async () => {
    const secrets = { ids: idsOf([events.inPrivate, events.inDirect, events.archivedWrap]) };
    expect(await seen(owner, secrets)).toEqual(new Set(['inPrivate']));
    expect(await seen(bob, secrets)).toContain('inDirect');
    expect(await seen(bob, secrets)).not.toContain('inPrivate');
    expect(await seen(cat, secrets)).toEqual(new Set());
    expect(await seen(guest, { '#h': ['inner'] })).toEqual(new Set(['inPrivate']));
    const [{ tags }] = await ann.client.query({ kinds: [39_000], '#d': ['inner'] });
    expect(tags).toEqual(
      expect.arrayContaining([['name', 'Inner'], ['private'], ['restricted'], ['hidden'], ['closed']]),
    );
    const reopened = await bob.client.publish(bob.key.sign({ kind: 41_010, tags: [['p', ann.key.pubkey]] }));
    expect(reopened.message).toContain(written.direct);
  });

  test('holds each grant for its dates, and each removal and ban', async () => {
    const may = async (name: string, asOf?: string, channel: string | null = null) =>
      (await owner.rpc('can', keys[name].pubkey, 'read', channel, { asOf })).allowed;
    expect(await Promise.all(['invited', 'removed', 'banned'].map((name) => may(name)))).toEqual([true, false, false]);
    const dates = ['2199-06-01', '2200-06-01', '2201-06-01'];
    expect(await Promise.all(dates.map((date) => may('future', date)))).toEqual([false, true, false]);
    expect(await Promise.all(dates.map((date) => may('guest', date, 'inner')))).toEqual([true, false, false]);
    expect(await owner.rpc('listgrants', { key: keys.guest.pubkey, channel: 'inner' })).toMatchObject([
      { justification: 'Annual audit' },
    ]);
    const wasAdmin = await owner.rpc('listgrants', { key: keys.cat.pubkey, all: true });
    expect(wasAdmin.map(({ role }) => role).sort()).toEqual(['admin', 'member']);
    expect((await post('/', { method: 'listinvites', params: [] }, { as: keys.cat })).json.error).toMatch(
      /^restricted/,
    );
  });

  test('lets the agent write its kinds alone, and gives the app its feed', async () => {
    const note = await agent.post(1);
    expect(await agent.client.publish(agent.key.sign({ kind: 30_023 }))).toMatchObject({ ok: false });
    const { items } = (await post('/feed', { after: 0 }, { as: keys.app })).json;
    expect(items.flatMap(({ event }) => event ?? [])).toEqual([events.archived, events.note, events.byAgent, note]);
    expect(items).toContainEqual(expect.objectContaining({ type: 'removal', id: events.deleted.id }));
  });

  test('honours the open invite, and not the spent one', async () => {
    const key = newKey();
    const claim = (code: string) => post('/api/invites/claim', { code }, { as: key });
    expect((await claim(written.invites.spent)).text).toContain('invite_exhausted');
    expect((await claim(written.invites.open)).status).toBe(200);
    expect(await seen(await visit(relay.port, host, key), { '#h': ['inner'] })).toEqual(new Set(['inPrivate']));
  });

  test('serves each upload to its audience, and takes another', async () => {
    const media = blossom(relay.port, { host });
    const text = async (path: string, name: string) => String((await media.get(path, keys[name])).body);
    expect(await text(`/${uploads.shared.sha256}`, 'cat')).toBe(uploads.shared.text);
    expect(await text(`/${uploads.private.sha256}`, 'owner')).toBe(uploads.private.text);
    expect((await media.get(`/${uploads.private.sha256}`, keys.cat)).status).toBe(404);
    expect(await text((await media.upload(keys.bob, Buffer.from('Another.'))).path, 'bob')).toBe('Another.');
  });

  test('serves the repository, and takes a push', () => {
    need('git');
    const [work, url] = [newFile(), `http://${host}:${relay.port}/git/${keys.ann.pubkey}/code`];
    const settings = [
      `http.curloptResolve=${host}:${relay.port}:127.0.0.1`,
      `http.extraHeader=Authorization: ${nip98(keys.ann, `http://${host}/git`, 'GET')}`,
      'user.name=Ann',
      'user.email=ann@example.com',
    ].flatMap((setting) => ['-c', setting]);
    const options = { env: { PATH: process.env.PATH }, encoding: 'utf8' } as const;
    const git = (...args: string[]) => execFileSync('git', [...settings, ...args], options).trim();
    git('clone', '-q', url, work);
    expect(git('-C', work, 'rev-parse', 'HEAD')).toBe(written.commit);
    expect(readFileSync(join(work, 'README'), 'utf8')).toBe('Pushed to format 1.\n');
    git('-C', work, 'commit', '-qm', 'More', '--allow-empty');
    git('-C', work, 'push', '-q');
    expect(git('ls-remote', url, 'main')).toContain(git('-C', work, 'rev-parse', 'HEAD'));
  });

  test('runs the workflow with its old secret', async () => {
    // A restore pauses workflows.
    if (source === 'backup') await owner.rpc('applyworkflow', written.workflow.source, { id: 'release' });
    const headers = { 'x-webhook-secret': written.workflow.secret };
    expect((await post('/hooks/release', { version: 'two' }, { headers })).status).toBe(202);
    await eventually(async () => {
      const said = await ann.client.query({ kinds: [9], '#h': ['inner'], authors: [written.self] });
      expect(said.map(({ content }) => content)).toEqual(['Released two', 'Released one']);
    });
  });

  test('finds old and new messages by search', async () => {
    const fresh = await ann.post(9, [['h', 'inner']], 'A new walrus');
    await eventually(async () => expect(await ann.client.query({ search: 'walrus' })).toContainEqual(fresh));
    expect(await seen(ann, { search: 'walrus' })).toEqual(new Set(['archived', 'note', 'inPrivate', 'inDirect']));
    expect(await seen(cat, { search: 'walrus' })).toEqual(new Set(['archived', 'note']));
  });

  test('erases an archived event, and its audit chain verifies from the head that was kept', async () => {
    await bob.post(5, [['e', events.archived.id]]);
    expect(await seen(bob, { '#t': ['history'] })).toEqual(new Set(['note']));
    const head = newFile();
    writeFileSync(head, JSON.stringify(written.audit));
    await eventually(async () =>
      expect(await run(env, 'audit', 'verify', '--host', host, '--head', head)).toMatchObject({ status: 'valid' }),
    );
  });
});
