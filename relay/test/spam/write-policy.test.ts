import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { nowSeconds } from '../../../schema/event.ts';
import { useTwoPods } from '../cluster/helpers.ts';
import { doctor } from '../doctor/support.ts';
import { ACCEPTED, delivered, forge, publishAll, refused } from '../support/acceptance.ts';
import { Client } from '../support/client.ts';
import { idsOf, newKey } from '../support/keys.ts';
import { meridian } from '../support/relay-process.ts';

const folder = mkdtempSync(join(tmpdir(), 'meridian-plugin-'));
const [PLUGIN, SEEN] = ['plugin.cjs', 'seen.jsonl'].map((name) => join(folder, name));

/** It knows only strfry's protocol, and does what each note says. */
const source = (rejection: string) => `#!${process.execPath}
require('readline').createInterface({ input: process.stdin }).on('line', (line) => {
  require('fs').appendFileSync(process.env.SEEN, line + '\\n');
  const { id, content } = JSON.parse(line).event;
  const answer = (reply) => console.log(JSON.stringify({ id, action: 'accept', ...reply }));
  if (content === 'die') process.exit(3);
  if (content === 'hang') return Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  if (content === 'babble') return process.stdout.write('y\\n'.repeat(5000));
  if (content === 'endless') return process.stdout.write('y'.repeat(20000));
  if (content === 'debug') console.log('got one');
  if (content === 'env') return answer({ action: 'reject', msg: Object.keys(process.env).join() });
  if (content === 'spam') return answer({ action: 'reject', msg: '${rejection}' });
  answer(content.startsWith('{') ? JSON.parse(content) : {});
});`;
const install = (rejection: string) => writeFileSync(PLUGIN, source(rejection), { mode: 0o755 });
install('blocked: not on white-list');

const env = { MERIDIAN_WRITE_POLICY: PLUGIN, MERIDIAN_WRITE_POLICY_SECONDS: '4', SEEN };
const pair = useTwoPods({ direct: true, env: { ...env, MERIDIAN_TRUSTED_PROXIES: '127.0.0.1' } });
afterAll(() => rmSync(folder, { recursive: true }));

const key = newKey();
let serial = 0;
const note = (content: string | object) =>
  key.sign({ content: typeof content === 'string' ? content : JSON.stringify(content), tags: [['t', `${serial++}`]] });
const requestsFor = ({ id }) =>
  readFileSync(SEEN, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
    .filter(({ event }) => event.id === id);

test('each pod carries out the three actions, on a socket and over HTTP', async () => {
  const community = await pair.cluster.community();
  const reader = await community.connect(pair.b);
  await reader.subscribe('live', { kinds: [1] });
  const kept = [];
  for (const pod of [pair.a, pair.b]) {
    const client = await community.connect(pod);
    const post = (body: object) => community.call(pod, '/events', { body });
    expect(await client.publish(note('spam'))).toEqual({ ok: false, message: 'blocked: not on white-list' });
    expect(await client.publish(note({ action: 'reject', msg: 'no' }))).toEqual({ ok: false, message: 'blocked: no' });
    expect(await client.publish(note({ action: 'shadowReject' }))).toEqual(ACCEPTED);
    expect((await post(note('spam'))).status).toBe(403);
    expect((await post(note({ action: 'shadowReject' }))).json).toMatchObject({ accepted: true });
    const good = [note('hello'), note('debug'), note('hello')];
    await publishAll(client, good[0], good[1]);
    expect((await post(good[2])).json).toMatchObject({ accepted: true });
    kept.push(...idsOf(good));
  }
  const heard = [];
  while (heard.length < kept.length) heard.push(await reader.next('live'));
  expect(idsOf([...heard, ...(await delivered(reader, 'live'))]).sort()).toEqual(kept.sort());
  expect(idsOf(await reader.query({ kinds: [1] })).sort()).toEqual(kept);
});

test("a request has strfry's fields and the host, and the plugin has none of the relay's secrets", async () => {
  const { host, connect } = await pair.cluster.community();
  const [plain, signedIn, forged] = [note('é\n😀'), note('b'), forge(note('c'))];
  const client = await connect(pair.a);
  await publishAll(client, plain);
  const receivedAt = expect.closeTo(nowSeconds(), -2);
  const common = { type: 'new', receivedAt, host };
  expect(requestsFor(plain)).toEqual([{ ...common, event: plain, sourceType: 'IP4', sourceInfo: '127.0.0.1' }]);
  const far = await Client.connect(pair.b.process.port, { host, headers: { 'x-forwarded-for': '2001:db8::7' } });
  await far.auth(key);
  await publishAll(far, signedIn);
  expect(requestsFor(signedIn)).toEqual([
    { ...common, event: signedIn, sourceType: 'IP6', sourceInfo: '2001:db8::7', authed: key.pubkey },
  ]);
  expect([await client.publish(forged), requestsFor(forged)]).toEqual([refused('invalid'), []]);
  expect((await client.publish(note('env'))).message).toMatch(/^(?!.*(MERIDIAN_|DATABASE_URL|REDIS_URL)).*SEEN/);
});

test('it cannot let in what the community refuses', async () => {
  const client = await (await pair.cluster.community('curated')).connect(pair.a);
  expect(await client.publish(note('hello'))).toEqual(refused('restricted'));
});

test('many requests at once each get their own answer, also when two senders have the same events', async () => {
  const { connect } = await pair.cluster.community();
  const events = Array.from({ length: 150 }, (_, i) => note(i % 3 ? 'hello' : 'spam'));
  for (const answers of await Promise.all(
    (await Promise.all([connect(pair.a), connect(pair.a)])).map((client) =>
      Promise.all(events.map(async (event) => (await client.publish(event)).ok)),
    ),
  ))
    expect(answers).toEqual(events.map(({ content }) => content === 'hello'));
});

test.each([
  ['die', 'ended with status 3'],
  ['hang', 'gave no answer in 4 s'],
  ['babble', 'wrote 1000 lines in a row that are not JSON'],
  ['endless', 'wrote a line of more than 8192 characters'],
  [{ action: 'maybe' }, 'answered with an unknown action'],
  [{ id: 'other' }, 'answered with an id that it was not asked about'],
])('after %j, that event is refused, the log says why, and the next ones get a new run', async (content, cause) => {
  const client = await (await pair.cluster.community()).connect(pair.a);
  const [before, bad, after] = [note('hello'), note(content), note('hello')];
  await publishAll(client, before);
  const answers = await Promise.all([bad, after].map((event) => client.publish(event)));
  expect(answers).toEqual([refused('error', 'write policy failed'), ACCEPTED]);
  expect(await client.query({ ids: [bad.id] })).toEqual([]);
  await expect.poll(() => pair.a.process.output()).toContain(`The write policy ${PLUGIN} ${cause}`);
});

test('an import asks it too, and stops if it fails', async () => {
  const { host, connect } = await pair.cluster.community();
  const run = (...events: object[]) =>
    meridian(
      ['import', '--host', host],
      { ...pair.cluster.env, ...env },
      events.map((each) => `${JSON.stringify(each)}\n`).join(''),
    );
  const good = note('hello');
  await run(good, note('spam'), note({ action: 'shadowReject' }));
  expect(requestsFor(good)).toMatchObject([{ sourceType: 'Import', sourceInfo: '', host }]);
  expect(await run(note('die'))).toMatchObject({ status: 1, stderr: expect.stringContaining('write policy failed') });
  expect(await (await connect(pair.a)).query({ kinds: [1] })).toEqual([good]);
});

test('doctor passes a plugin that answers, and names one that does not', async () => {
  const check = async (command: string) =>
    (await doctor({ ...pair.cluster.env, ...env, MERIDIAN_WRITE_POLICY: command })).of('plugin');
  expect(await check(PLUGIN)).toContain(`pass The write policy ${PLUGIN} answers.`);
  expect(await check('TOKEN=hunter2 false')).toMatch(/^fail The write policy false ended with status 1/);
  expect(await check('cat')).toMatch(/^fail The write policy cat answered without an id/);
});

test('both pods follow its file: changed, removed and put back', async () => {
  const { connect } = await pair.cluster.community();
  const clients = await Promise.all([pair.a, pair.b].map((pod) => connect(pod)));
  const answers = (content: string) => Promise.all(clients.map((client) => client.publish(note(content))));
  expect(await answers('hello')).toEqual([ACCEPTED, ACCEPTED]);
  install('blocked: second version');
  expect(await answers('spam')).toEqual(Array(2).fill(refused('blocked', 'second version')));
  rmSync(PLUGIN);
  expect(await answers('hello')).toEqual(Array(2).fill(refused('error')));
  install('blocked: third version');
  expect(await answers('hello')).toEqual([ACCEPTED, ACCEPTED]);
});
