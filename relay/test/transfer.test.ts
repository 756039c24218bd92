import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { constants, gunzipSync, gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { nowSeconds } from '../../schema/event.ts';
import { readLines } from '../core/transfer/lines.ts';
import { openDump } from '../ops/transfer/input.ts';
import { type Deployment, deploy } from './support/deployment.ts';
import { newKey } from './support/keys.ts';
import { launch } from './support/relay-process.ts';

let deployment: Deployment;
const scratch = mkdtempSync(join(tmpdir(), 'meridian-transfer-'));
beforeAll(async () => {
  deployment = await deploy();
});
afterAll(async () => {
  await deployment.stop();
  rmSync(scratch, { recursive: true });
});

const key = newKey();
const NONE = { stored: 0, duplicate: 0, replaced: 0, deleted: 0, expired: 0, ephemeral: 0, skipped: 0, bad: 0 };
const notes = Array.from({ length: 30 }, (_, i) => key.sign({ created_at: 1000 - i, content: `é\u2028🙂\n${i}` }));
const jsonl = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join('');
const parse = (lines) =>
  lines
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
const folder = () => mkdtempSync(join(scratch, 'out-'));
const reported = (stderr) => stderr.split('\n').filter((line) => line.startsWith('line'));

async function load(host, input, ...args) {
  const run = await deployment.meridian(['import', '--json', '--host', host, ...args], input);
  return { ...run, counts: run.stdout && JSON.parse(run.stdout) };
}

async function dump(host) {
  const { status, stdout, stderr } = await deployment.meridian(['export', '--json', '--host', host]);
  const events = parse(stdout);
  expect(status).toBe(0);
  expect(stderr).toContain(JSON.stringify({ exported: events.length, bad: 0 }));
  return events;
}

/** Holds back every read of events until the returned function is called. */
async function lockEvents() {
  const session = await deployment.database.admin.reserve();
  await session`begin`;
  await session`lock table events`;
  return async () => {
    await session`rollback`;
    session.release();
  };
}

describe('import', () => {
  test('reads the forms that dumps come in, and can be run twice', async () => {
    const { host } = await deployment.community('members');
    const [a, b, c, d] = notes;
    const lines = [a, { ...b, fried: '00ff' }, ['EVENT', c], ['EOSE', 'sub'], ['NOTICE', 'hi'], ['EVENT', 'sub', d]];
    const input = `\ufeff${lines.map((line) => JSON.stringify(line)).join('\r\n \r\n\n')}`;
    expect(await load(host, input)).toMatchObject({ status: 0, counts: { ...NONE, stored: 4 } });
    const file = join(folder(), 'dump');
    writeFileSync(file, Buffer.concat([gzipSync(`${input}\n`), gzipSync(input)]));
    expect(await load(host, '', file)).toMatchObject({ status: 0, counts: { ...NONE, duplicate: 8 } });
    expect(await dump(host)).toEqual([a, b, c, d].map((note) => ({ ...note, readers: 'community' })));
  });

  test('reports each bad line by number and cause, and goes on', async () => {
    const { host } = await deployment.community();
    const [a, b] = notes;
    const bad = [
      { ...a, sig: b.sig },
      { ...a, content: '' },
      { ...a, kind: '1' },
      key.sign({ created_at: 2 ** 32 }),
      7,
    ];
    const input = Buffer.from(`\n{"id":\n"\xff"\n${'x'.repeat(5 << 20)}\n`, 'latin1');
    const run = await load(host, Buffer.concat([input, Buffer.from(jsonl([...bad, a]))]), '-');
    expect(run).toMatchObject({ status: 1, counts: { ...NONE, stored: 1, bad: 8 } });
    expect(reported(run.stderr)).toEqual([
      'line 2: the text is not valid JSON',
      'line 3: the text is not UTF-8',
      'line 4: the line is longer than 4194304 bytes',
      'line 5: the signature is wrong',
      'line 6: the id is not the hash of the event',
      'line 7: kind must be a whole number from 0 to 65535',
      'line 8: created_at is more than 900 seconds ahead',
      'line 9: this is neither an event nor an EVENT message',
    ]);
  });

  test.each([
    ['pretty-printed', notes.map((note) => JSON.stringify(note, null, 2)).join('\n')],
    ['carriage return', jsonl(notes).replaceAll('\n', '\r')],
    ['UTF-16', gzipSync(Buffer.from(`\ufeff${jsonl(notes)}`, 'utf16le'))],
    ['zstd', Buffer.from('28b52ffd0458090000780a', 'hex')],
  ])('names another format in a few lines: %s', async (cause, input) => {
    const { status, stderr } = await load((await deployment.community()).host, input);
    expect(status).toBe(1);
    expect(stderr.split('\n')[0]).toContain(cause);
    expect(stderr.split('\n').length).toBeLessThan(15);
  });

  test('keeps what precedes the cut in a gzip file, even one cut between lines', async () => {
    const cut = gzipSync(jsonl(notes), { finishFlush: constants.Z_SYNC_FLUSH });
    const run = await load((await deployment.community()).host, cut);
    expect(run).toMatchObject({ status: 1, counts: { stored: 30, bad: 1 } });
    expect(run.stderr).toContain('line 31: the gzip file is cut short');
  });

  test('reads every member of a gzip file, however it is padded and split, and refuses what is no member', async () => {
    const [a, b, zeros] = [gzipSync('a'.repeat(3 << 20)), gzipSync('b'), Buffer.alloc(300)];
    const whole = Buffer.concat([a, zeros, b, zeros.subarray(0, 1), b, zeros]);
    async function* apart(at: number) {
      yield whole.subarray(0, at);
      await setTimeout(20);
      yield whole.subarray(at);
    }
    for (const at of [1, a.length, a.length + 1, a.length + 300, a.length + 301, whole.length - 1])
      expect((await text(await openDump(Readable.from(apart(at))))).slice((3 << 20) - 1)).toBe('abb');
    const mixed = Buffer.concat([gzipSync(jsonl([notes[0]])), zeros, Buffer.from(jsonl([notes[1]]))]);
    const run = await load((await deployment.community()).host, mixed);
    expect(run).toMatchObject({ status: 1, counts: { stored: 1 }, stderr: expect.stringContaining('is damaged') });
  });

  test('holds only the beginning of an enormous line', async () => {
    async function* chunks() {
      for (let i = 0; i < 1000; i++) yield Buffer.alloc(100, 'x');
      yield Buffer.from('\nnext');
    }
    const lines = [];
    for await (const batch of readLines(chunks(), 250)) lines.push(...batch);
    expect(lines.map(({ bytes, tooLong }) => [bytes.length, tooLong])).toEqual([
      [300, true],
      [4, false],
    ]);
  });

  test('replaces and deletes as live events do, and an export carries the state over', async () => {
    const [from, to] = [await deployment.community(), await deployment.community()];
    await deployment.meridian(['community', 'suspend', from.host]);
    const leaver = newKey();
    const [older, newer] = [1, 2].map((created_at) => key.sign({ kind: 0, created_at }));
    const deletion = key.sign({ kind: 5, tags: [['e', notes[0].id]] });
    const vanish = leaver.sign({ kind: 62, tags: [['relay', 'ALL_RELAYS']] });
    const wrap = key.sign({ kind: 1059, tags: [['p', key.pubkey]] });
    const unkept = [older, notes[0], key.sign({ tags: [['expiration', '5']] }), key.sign({ kind: 20_001 })];
    const { counts } = await load(
      from.host,
      jsonl([leaver.sign({ created_at: 1 }), newer, deletion, ...unkept, vanish, wrap]),
    );
    expect(counts).toEqual({ ...NONE, stored: 5, replaced: 1, deleted: 1, expired: 1, ephemeral: 1 });
    const exported = await dump(from.host);
    const kept = [newer, vanish, wrap, deletion];
    expect(exported).toEqual([...kept, expect.objectContaining({ kind: 29_005, pubkey: from.self, record: true })]);
    expect((await load(to.host, jsonl([...exported, ...unkept]))).counts).toEqual({ ...counts, stored: 4, skipped: 1 });
    expect((await dump(to.host)).slice(0, -1)).toEqual(kept);
  });

  test("takes an edit only from its message's author, in whatever order they come", async () => {
    const { host } = await deployment.community();
    const message = key.sign({ kind: 9, tags: [['h', 'room']] });
    const edit = (by, id) => by.sign({ kind: 40_003, tags: [message.tags[0], ['e', id]] });
    const [honest, forged, orphan] = [edit(key, message.id), edit(newKey(), message.id), edit(key, notes[0].id)];
    const { counts, stderr } = await load(host, jsonl([honest, forged, orphan, message]));
    expect(counts).toEqual({ ...NONE, stored: 2, bad: 1, skipped: 1 });
    expect(reported(stderr)).toEqual([expect.stringMatching(/^line 2: .*only its author/)]);
    expect((await dump(host)).filter(({ pubkey }) => pubkey === key.pubkey)).toMatchObject([message, honest]);
  });

  test("a batch sees the one before it, though it is prepared during that one's commit", async () => {
    const { host } = await deployment.community();
    const message = key.sign({ kind: 9, tags: [['h', 'hidden']] });
    const deletion = key.sign({ kind: 5, tags: [['e', message.id]] });
    const batches = [notes[0], message, deletion, notes[0]].map((event) => `${jsonl([event])}${'\n'.repeat(999)}`);
    expect((await load(host, batches.join(''))).counts).toEqual({ ...NONE, stored: 2, deleted: 1, duplicate: 1 });
    expect(await dump(host)).toContainEqual({ ...deletion, channel: 'hidden', readers: 'channel' });
  });

  test('reaches subscribers while its input is open, and follows a change of limits', async () => {
    const { host, connect } = await deployment.community();
    const client = await connect();
    await client.subscribe('live', {});
    const child = launch(['import', '--host', host, '--gated', 'community'], deployment.env);
    child.stdin.write(jsonl([notes[0]]));
    expect(await client.next('live')).toEqual(notes[0]);
    await deployment.meridian(['community', 'set', host, '--limit', 'maxContentLength=10']);
    child.stdin.end(jsonl([key.sign({ content: 'x'.repeat(11) }), notes[1]]));
    const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr)]);
    expect(stdout).toBe('2 stored, 0 already there, 0 replaced, 0 deleted, 0 expired, 0 ephemeral, 0 skipped, 1 bad\n');
    expect(reported(stderr)).toEqual(['line 2: content may be 10 characters long']);
  });

  test('refuses a deleted community without waiting for the end of its input', async () => {
    const { host } = await deployment.community();
    await deployment.meridian(['community', 'delete', host]);
    const child = launch(['import', '--host', host], deployment.env);
    child.stdin.write(jsonl(notes));
    expect(await Promise.all([text(child.stderr), once(child, 'close')])).toEqual([
      expect.stringContaining('The community is deleted'),
      [1, null],
    ]);
  });
});

describe('export', () => {
  const bulk = Array.from({ length: 40 }, (_, i) => key.sign({ content: `${i}`.padEnd(250_000) }));

  /** An export to a pipe that nobody reads, so that it stalls long before the events in `last`. */
  async function stalled(last) {
    const community = await deployment.community();
    await load(community.host, jsonl([...bulk, ...last]));
    const child = launch(['export', '--host', community.host], deployment.env);
    const status = once(child, 'close').then(([status]) => status);
    await once(child.stdout, 'readable');
    return { ...community, child, status };
  }

  test('writes a private, gzipped file, without expired or damaged events', async () => {
    const { host, id } = await deployment.community();
    const expiry = nowSeconds() + 3;
    await load(host, jsonl([key.sign({ tags: [['expiration', `${expiry}`]] }), ...notes]));
    await deployment.database.admin`
      update events set body = replace(body, ${notes[0].sig}, ${notes[1].sig}) where community = ${id}`;
    await vi.waitUntil(() => nowSeconds() >= expiry, 5000);
    const out = folder();
    const file = join(out, 'events.jsonl.gz');
    const run = await deployment.meridian(['export', '--host', host, file]);
    expect(run).toMatchObject({ status: 1, stdout: '29 exported, 1 bad\n' });
    expect(run.stderr).toContain(`${notes[0].id} is left out: the signature is wrong`);
    expect(parse(gunzipSync(readFileSync(file)).toString())).toEqual(notes.slice(1));
    expect(statSync(file).mode & 0o777).toBe(0o600);
    expect(readdirSync(out)).toEqual(['events.jsonl.gz']);
    expect((await deployment.meridian(['export', '--host', host, file])).stderr).toContain(`${file} is kept`);
    expect(readdirSync(out).sort()).toEqual(['events.jsonl.gz', 'events.jsonl.gz.incomplete']);
  });

  test('has the successor of an event that is replaced while it runs', async () => {
    const [older, newer] = [1, 2].map((created_at) => key.sign({ kind: 0, created_at }));
    const { child, connect, status } = await stalled([older]);
    expect(await (await connect()).publish(newer)).toMatchObject({ ok: true });
    expect(parse(await text(child.stdout)).slice(bulk.length)).toEqual([newer]);
    expect(await status).toBe(0);
  });

  test('ends in a line that is not JSON if it fails', async () => {
    const { child, host, status } = await stalled([]);
    await deployment.meridian(['community', 'delete', host, '--now']);
    expect((await text(child.stdout)).slice(-30)).toMatch(/"THE EXPORT IS INCOMPLETE\n$/);
    expect(await status).toBe(1);
  });

  test('ends within a line if it is killed', async () => {
    const { child } = await stalled([]);
    const output = text(child.stdout);
    child.kill('SIGKILL');
    expect((await output).at(-1)).not.toMatch(/[}\n]/);
  });

  test('leaves the earlier file, and nothing else, after Ctrl-C', async () => {
    const { host } = await deployment.community();
    const out = folder();
    writeFileSync(join(out, 'backup'), 'earlier');
    const unlock = await lockEvents();
    const child = launch(['export', '--host', host, join(out, 'backup')], deployment.env);
    const closed = once(child, 'close');
    await vi
      .waitUntil(() => readdirSync(out).length === 2, 8000)
      .finally(() => {
        child.kill('SIGINT');
        return unlock();
      });
    expect(await closed).toEqual([1, null]);
    expect(readdirSync(out)).toEqual(['backup']);
    expect(readFileSync(join(out, 'backup'), 'utf8')).toBe('earlier');
  });

  test('names a file that cannot be written', async () => {
    const { host } = await deployment.community();
    const run = await deployment.meridian(['export', '--host', host, join(scratch, 'missing', 'file')]);
    expect(run).toMatchObject({ status: 1, stderr: expect.stringMatching(/could not be written.*ENOENT/) });
  });
});
