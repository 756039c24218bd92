// Writes this folder's fixtures with a build of commit 50cdeb2. See README.md.
import { execFileSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { cpSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';

const load = (path) => import(resolve(process.argv[2], 'dist', `${path}.js`));
const { Client } = await load('relay/test/support/client');
const { call, nip98 } = await load('relay/test/support/http');
const { newKey } = await load('relay/test/support/keys');
const { meridian, startRelay } = await load('relay/test/support/relay-process');
const { requireBinaries } = await load('subsystems/store/embedded/binaries');

const OUTPUT = join(import.meta.dirname, 'fixtures');
const host = 'format-1.test';
const passphrase = 'written by format 1';
const now = Math.floor(Date.now() / 1000);
const names = ['owner', 'ann', 'bob', 'cat', 'guest', 'agent', 'app', 'future', 'invited', 'removed', 'banned'];
const keys = Object.fromEntries(names.map((name) => [name, newKey(hash('sha256', name, 'buffer'))]));
const { owner, ann, bob, cat, guest, agent, app, future, invited, removed, banned } = keys;

const [data, work] = ['data', 'work'].map((name) => mkdtempSync(join(tmpdir(), `meridian-format-1-${name}-`)));
const env = { MERIDIAN_DATA_DIR: data, MERIDIAN_BACKUP_PASSPHRASE: passphrase, MERIDIAN_AUDIT_SECONDS: '1' };
const relay = await startRelay({ ...env, MERIDIAN_RATE_LIMITS: 'off' });
process.on('exit', () => relay.stop());

async function run(...args) {
  const { status, stdout, stderr } = await meridian([...args, '--json'], env);
  if (status !== 0) throw new Error(stderr + stdout);
  return JSON.parse(stdout);
}
async function http(path, options) {
  const { status, text, json } = await call(relay.port, path, { host, ...options });
  if (status >= 300 || json.error) throw new Error(`${path}: ${text}`);
  return json;
}
const rpc = async (method, ...params) => (await http('/', { as: owner, body: { method, params } })).result;
async function post(key, kind, tags, content = '', created_at = now) {
  const client = await Client.connect(relay.port, { host });
  await client.auth(key);
  const event = key.sign({ kind, content, created_at, tags: Object.entries(tags).map((tag) => tag.flat()) });
  const { ok, message } = await client.publish(event);
  if (!ok) throw new Error(`kind ${kind}: ${message}`);
  await client.close();
  return message.startsWith('response:') ? JSON.parse(message.slice('response:'.length)) : event;
}
async function upload(key, text) {
  const tags = Object.entries({ t: 'upload', x: hash('sha256', text), expiration: String(now + 600) });
  const headers = { authorization: `Nostr ${btoa(JSON.stringify(key.sign({ kind: 24_242, tags })))}` };
  const { url, sha256 } = await http('/upload', { method: 'PUT', body: text, headers });
  return { url, sha256, text };
}
const postgres = (program, ...args) =>
  execFileSync(join(requireBinaries(), program), ['-h', join(data, 'postgres'), '-U', 'postgres', ...args]).toString();

await run('community', 'create', host, '--owner', owner.pubkey);
await rpc('changerelayname', 'Format 1');
for (const key of [ann, bob, cat, removed, banned]) await rpc('addgrant', key.pubkey, 'member');
await rpc('revokegrant', removed.pubkey);
await rpc('banpubkey', banned.pubkey, 'Spam');
await rpc('addgrant', cat.pubkey, 'admin', { until: now + 10 });
await rpc('addgrant', future.pubkey, 'member', { since: '2200-01-01', until: '2201-01-01' });
await rpc('addgrant', agent.pubkey, 'agent', { owner: ann.pubkey, kinds: [1] });
await rpc('installapp', app.pubkey, { interest: { kinds: [1] }, kinds: [7] });

await post(owner, 9007, { h: 'lobby', name: 'Lobby' });
await post(owner, 9007, { h: 'inner', name: 'Inner', private: [], restricted: [], hidden: [], closed: [] });
await post(owner, 9000, { h: 'inner', p: ann.pubkey });
await rpc('addgrant', guest.pubkey, 'member', { channel: 'inner', until: '2200-01-01', justification: 'Annual audit' });
const { channel_id: direct } = await post(ann, 41_010, { p: bob.pubkey });

const spent = await rpc('createinvite', { max_uses: 1 });
await http('/api/invites/claim', { as: invited, body: { code: spent.code } });
const open = await rpc('createinvite', { channels: ['inner'] });

const uploads = { shared: await upload(bob, 'A file for everyone.'), private: await upload(ann, 'A file for few.') };
const attach = ({ url, sha256 }) => ({ imeta: [`url ${url}`, `x ${sha256}`] });
const longAgo = now - 400 * 86_400;
const events = {
  archived: await post(bob, 1, { t: 'history' }, 'An archived walrus', longAgo),
  archivedWrap: await post(bob, 1059, { p: ann.pubkey }, 'sealed', longAgo),
  note: await post(bob, 1, { t: 'history', ...attach(uploads.shared) }, 'A walrus in a café \u0000 😀'),
  byAgent: await post(agent, 1, {}, 'From an agent'),
  replaced: await post(bob, 0, {}, '{"name":"Robert"}', now - 9),
  profile: await post(bob, 0, {}, '{"name":"Bob"}'),
  deleted: await post(bob, 1, {}, 'A deleted walrus'),
  inLobby: await post(bob, 9, { h: 'lobby' }, 'Hello'),
  inPrivate: await post(ann, 9, { h: 'inner', ...attach(uploads.private) }, 'A private walrus'),
  inDirect: await post(ann, 9, { h: direct }, 'A direct walrus'),
  repository: await post(ann, 30_617, { d: 'code' }),
};
events.deletion = await post(bob, 5, { e: events.deleted.id });

const settings = [
  `http.curloptResolve=${host}:${relay.port}:127.0.0.1`,
  `http.extraHeader=Authorization: ${nip98(ann, `http://${host}/git`, 'GET')}`,
  'user.name=Ann',
  'user.email=ann@example.com',
].flatMap((setting) => ['-c', setting]);
const git = (...args) => execFileSync('git', [...settings, ...args], { cwd: work, encoding: 'utf8' }).trim();
git('init', '-qb', 'main');
writeFileSync(join(work, 'README'), 'Pushed to format 1.\n');
git('add', '.');
git('commit', '-qm', 'Start');
git('push', '-q', `http://${host}:${relay.port}/git/${ann.pubkey}/code`, 'main');

const source = `name: Release
trigger: { on: webhook }
steps: [{ id: say, action: send_message, text: "Released {{trigger.version}}" }]
`;
const hook = await rpc('applyworkflow', source, { id: 'release', channel: 'inner' });
await http('/hooks/release', { body: { version: 'one' }, headers: { 'x-webhook-secret': hook.webhook_secret } });

// The consumers catch up, and the dated admin's role ends.
await sleep(12_000);
await run('archive', 'set', '--host', host, '--hot', '90d');
await run('archive', 'run', '--host', host);
await run('archive', 'set', '--host', host, '--hot', 'forever');
// An invite lasts a year at most, and the test must pass at any date.
const prolonged = `regexp_replace(detail, '"expires":\\d+', '"expires":${Date.UTC(2200, 0)}')`;
postgres('psql', '-d', 'meridian', '-c', `update marks set detail = ${prolonged} where type = 'invite'`);
await sleep(3000);

rmSync(OUTPUT, { recursive: true, force: true });
for (const name of ['secret', 'blobs']) cpSync(join(data, name), join(OUTPUT, 'data', name), { recursive: true });
const written = {
  host,
  passphrase,
  at: now,
  self: (await http('/info')).self,
  names,
  direct,
  invites: { spent: spent.code, open: open.code },
  uploads,
  events,
  commit: git('rev-parse', 'HEAD'),
  workflow: { source, secret: hook.webhook_secret },
  audit: await run('audit', 'log', '--host', host, '--limit', '1'),
};
writeFileSync(join(OUTPUT, 'written.json'), `${JSON.stringify(written, null, 2)}\n`);
// Every cluster has that role, and only a recent psql knows \restrict.
const dump = postgres('pg_dumpall').replace(/^(CREATE ROLE postgres;|\\(un)?restrict .*)\n/gm, '');
writeFileSync(join(OUTPUT, 'cluster.sql.gz'), gzipSync(dump, { level: 9 }));
await run('backup', '--host', host, join(OUTPUT, 'backup.age'));
await run('export', '--host', host, join(OUTPUT, 'export.jsonl'));
await relay.stop();
rmSync(work, { recursive: true });
console.log(`The data folder itself is in ${data}.`);
