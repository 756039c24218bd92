import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { tagValue } from '../../schema/event.ts';
import { type Deployment, deploy } from './support/deployment.ts';
import { startEndpoint } from './support/endpoint.ts';
import { newKey } from './support/keys.ts';
import { meridian } from './support/relay-process.ts';
import { LOOPBACK, ON_MESSAGE, room, say, yamlOf } from './support/workflows.ts';

let d: Deployment;
beforeAll(async () => {
  d = await deploy({ ...LOOPBACK, MERIDIAN_LOG_LEVEL: 'trace' });
});
afterAll(() => d.stop());

const WAIT = { action: 'delay', duration: '1h' };
const ECHO = yamlOf(ON_MESSAGE, [say('{{trigger.text}}')]);

describe.concurrent('access', () => {
  test('defining takes a grant and a place in the channel, and only the owner changes a workflow', async () => {
    const r = await room(d, 'open');
    const visitor = newKey();
    await r.send(r.admin, 9000, '', [['p', visitor.pubkey]]);
    expect((await r.define(ECHO, visitor)).message).toBe('restricted: workflows need a grant');
    expect((await r.define(ECHO, r.outsider)).message).toBe('restricted: not a channel member');
    const { id } = await r.define(ECHO, r.member);
    const onlyOwner = 'restricted: only its owner may change a workflow';
    expect((await r.define(ECHO, r.admin, id)).message).toBe(onlyOwner);
    for (const [method, ...params] of [
      ['applyworkflow', ECHO, { id }],
      ['applyworkflow', ECHO, { channel: 'ops', owner: r.member.pubkey }],
      ['setworkflowsecret', id, 'A', 'value'],
    ] as [string, ...unknown[]][]) {
      expect((await r.rpc(r.admin, method, ...params)).error).toBe(onlyOwner);
    }
    await r.client.publish(r.member.sign({ kind: 9007, tags: [['h', 'other']] }));
    expect((await r.rpc(r.member, 'applyworkflow', ECHO, { id, channel: 'other' })).error).toMatch(/channel is fixed/);
    expect((await r.rpc(r.admin, 'deleteworkflow', id)).result).toBe(true);
  });

  test("definitions, runs and history are for the channel's readers, and history cannot be forged", async () => {
    const r = await room(d);
    const { id } = await r.define(ECHO);
    const message = await r.post('x');
    await r.settled();
    const [inside, outside] = await Promise.all([r.connect(r.member), r.connect(r.outsider)]);
    expect([await inside.count({ kinds: [30620, 46005] }), await outside.count({ kinds: [30620, 46005] })]).toEqual([
      2, 0,
    ]);
    expect((await r.rpc(r.outsider, 'listworkflows')).result).toEqual([]);
    for (const method of ['getworkflow', 'listworkflowruns', 'runworkflow', 'deleteworkflow']) {
      expect((await r.rpc(r.outsider, method, id)).error).toBe('restricted: there is no such workflow');
    }
    await r.client.publish(r.outsider.sign({ kind: 9007, tags: [['h', 'own']] }));
    for (const channel of ['ops', 'own']) {
      expect(
        (await r.rpc(r.outsider, 'dryrunworkflow', { source: ECHO, channel, event: message.id })).result,
      ).toBeNull();
    }
    expect((await r.send(r.admin, 46005, '{}')).message).toBe('restricted: relay-only kind');
    const posing = [
      ['buzz:workflow', 'true'],
      ['p', r.admin.pubkey],
      ['topic', 'x'],
    ];
    for (const kind of [9, 9002]) expect((await r.send(r.outsider, kind, '', posing)).ok).toBe(false);
  });

  test('a step has the access that its owner has then, and a workflow whose owner has left is paused', async () => {
    const r = await room(d);
    await r.define(yamlOf(ON_MESSAGE, [say('first'), WAIT, say('second')]), r.member);
    await r.post('x');
    await r.settled();
    await r.send(r.admin, 9001, '', [['p', r.member.pubkey]]);
    await r.pass(1);
    await r.settled();
    await r.send(r.admin, 9, 'y');
    expect(await r.said()).toEqual(['first']);
    expect(await r.history(46006)).toMatchObject([
      { error: expect.stringMatching(/^step s2: restricted: not a channel member; .* paused/) },
    ]);
  });

  test('a failing filter says nothing for an owner who has left, and is paused too', async () => {
    const r = await room(d);
    await r.define(yamlOf({ ...ON_MESSAGE, filter: "int('my words') > 0" }, [say('x')]), r.member);
    await r.send(r.admin, 9001, '', [['p', r.member.pubkey]]);
    await r.send(r.admin, 9, 'one');
    await r.settled();
    await r.send(r.admin, 9, 'two');
    expect(await r.history(46006)).toMatchObject([
      { error: expect.stringMatching(/^restricted: not a channel member; .* paused/) },
    ]);
  });

  test("ingest's own rules hold for a workflow's events", async () => {
    const r = await room(d);
    await r.define(ECHO);
    await r.rpc(r.owner, 'disallowkind', 9);
    await r.send(r.member, 40002, 'x');
    expect(await r.history(46006)).toMatchObject([{ error: 'step s0: blocked: kind 9 is not accepted here' }]);
  });

  test("only an admin's workflow carries a private channel's text further", async () => {
    const r = await room(d);
    const dm = (to: string) => yamlOf(ON_MESSAGE, [{ action: 'send_dm', to, text: '{{trigger.text}}' }]);
    const topic = { action: 'set_channel_topic', topic: '{{trigger.text}}' };
    for (const step of [topic, { action: 'call_webhook', url: '{{secrets.URL}}' }]) {
      expect((await r.define(yamlOf(ON_MESSAGE, [step]), r.member)).message).toMatch(/^restricted: only an admin/);
    }
    await r.define(dm(r.outsider.pubkey), r.member);
    await r.define(dm(r.admin.pubkey), r.member);
    await r.post('inside');
    expect(await r.history(46006)).toMatchObject([
      { error: expect.stringMatching(/only an admin .* cannot read the channel$/) },
    ]);
    const outside = await r.connect(r.outsider);
    expect([await r.said(), await outside.query({ kinds: [9] })]).toEqual([['inside'], []]);
    await r.define(dm(r.outsider.pubkey));
    await r.post('shared');
    await r.settled();
    const received = await outside.query({ kinds: [9] });
    expect(received.map((event) => [event.content, tagValue(event, 'p')])).toEqual([['shared', r.admin.pubkey]]);
  });
});

test("an admin's workflow loses its webhook with the role", async () => {
  const [r, server] = await Promise.all([room(d), startEndpoint()]);
  await r.send(r.admin, 9000, '', [['p', r.member.pubkey, 'admin']]);
  expect((await r.define(yamlOf(ON_MESSAGE, [{ action: 'call_webhook', url: server.url }]), r.member)).ok).toBe(true);
  await r.send(r.admin, 9000, '', [['p', r.member.pubkey, 'member']]);
  await r.post('x');
  expect(await r.history(46006)).toMatchObject([{ error: expect.stringMatching(/only an admin/) }]);
  expect(server.connections).toBe(0);
});

test('a secret reaches its webhook, and no event, table, answer or log', async () => {
  const server = await startEndpoint((response, { url, headers, body }) =>
    response.end(JSON.stringify([url, headers.key, `${body}`])),
  );
  const r = await room(d);
  const secret = 'hush"/hush é';
  const call = {
    action: 'call_webhook',
    url: `${server.url}/{{secrets.A}}`,
    headers: { key: '{{secrets.A}}' },
    body: ['{{secrets.A}}'],
  };
  const steps = [call, say('{{steps.s0.output.body}}'), WAIT, { action: 'call_webhook', url: '{{secrets.A}}' }];
  const { id } = await r.define(yamlOf(ON_MESSAGE, steps, { history: 'full' }));
  const set = await d.meridian(['workflow', 'secret', id, 'A', '--host', r.host], `\ufeff${secret} \r\n\r\n`);
  await r.post('{{secrets.A}}');
  expect(await r.said()).toEqual(['["/[secret]","[secret]","[\\"[secret]\\"]"]']);
  expect(JSON.parse(String(server.received[0].body))).toEqual([secret]);
  const tables = ['events', 'acts', 'jobs', 'workflows', 'workflow_versions', 'workflow_runs'];
  const dump = () => Promise.all(tables.map((table) => d.database.admin.unsafe(`select t::text from ${table} t`)));
  const seen: unknown[] = [
    set,
    await dump(),
    await r.rpc(r.admin, 'getworkflow', id),
    await r.rpc(r.admin, 'dryrunworkflow', { id }),
  ];
  await r.pass(1);
  expect(await r.history(46006)).toMatchObject([{ error: expect.stringMatching(/^step s3: the URL must be http/) }]);
  const [{ sealed }] = await d.database.admin`select sealed from workflow_secrets`;
  seen.push(await dump(), await r.runs(id), d.relay.output(), sealed.toString('latin1'));
  expect(JSON.stringify(seen)).not.toContain('hush');
});

test('a dry run shows each step, for a sample or a past event, and touches nothing', async () => {
  const [r, server] = await Promise.all([room(d), startEndpoint()]);
  const [past, other] = [await r.post('go now'), await r.post('stop')];
  const source = yamlOf({ ...ON_MESSAGE, filter: "trigger_text.matches('^go')" }, [
    { action: 'call_webhook', url: `${server.url}/{{trigger.text}}`, headers: { key: '{{secrets.K}}' } },
    say('missing', { if: 'steps_s0_output_status == 404' }),
    { action: 'request_approval', from: 'any', message: 'ok?' },
    { action: 'send_dm', to: '{{trigger.author}}', text: 'done' },
  ]);
  const state = () => d.database.admin`
    select (select count(*) from events where community = ${r.id} and kind not between 39000 and 39009 and kind <> 13534) as events,
      (select count(*) from jobs where community = ${r.id}) as jobs, (select count(*) from workflows where community = ${r.id})`;
  const before = await state();
  const dry = async (given: object) =>
    (await r.rpc(r.admin, 'dryrunworkflow', { source, channel: 'ops', ...given })).result;
  expect(await dry({ event: past.id })).toMatchObject({
    status: 'completed',
    steps: [
      { effect: { url: `${server.url}/go%20now`, headers: { key: '[secret K]' } } },
      { status: 'skipped' },
      { effect: { seconds: 86_400 } },
      { effect: { to: r.member.pubkey } },
    ],
  });
  expect(await dry({ event: other.id })).toMatchObject({ status: 'not_triggered', steps: [] });
  expect((await dry({ sample: { text: 'go' }, outputs: { s0: { status: 404 } } })).steps[1].effect.text).toBe(
    'missing',
  );
  const asMember = await r.rpc(r.member, 'dryrunworkflow', { source, channel: 'ops', event: past.id });
  expect(asMember.result).toMatchObject({ status: 'failed', error: expect.stringMatching(/only an admin/) });
  expect([await state(), server.connections]).toEqual([before, 0]);
});

test('a dry run fails where the real run does, with the same cause', async () => {
  const r = await room(d);
  await r.rpc(r.owner, 'disallowkind', 7);
  await r.client.publish(r.outsider.sign({ kind: 10_000, tags: [['p', r.admin.pubkey]] }));
  const steps = [
    { action: 'add_reaction', emoji: 'x' },
    { action: 'set_channel_topic', topic: '{{trigger.text}}' },
    { action: 'send_dm', to: newKey().pubkey, text: 'x' },
    { action: 'send_dm', to: r.outsider.pubkey, text: 'x' },
  ];
  const defined = await Promise.all(steps.map((step) => r.define(yamlOf(ON_MESSAGE, [step]))));
  const { id: event } = await r.post('x'.repeat(5000));
  await r.settled();
  for (const { id } of defined) {
    const { result } = await r.rpc(r.admin, 'dryrunworkflow', { id, event });
    expect(await r.runs(id)).toMatchObject([{ status: 'failed', error: `step s0: ${result.error}` }]);
  }
});

test("a sample's own fields are text, whatever they were", async () => {
  const r = await room(d);
  const source = yamlOf({ on: 'webhook' }, [say('{{trigger.score}} {{trigger.more}}', { if: 'trigger.score > 1' })]);
  const sample = { text: 'x', score: 1.5, more: { a: 1 } };
  const { result } = await r.rpc(r.admin, 'dryrunworkflow', { source, channel: 'ops', sample });
  expect(result.steps[0].effect.text).toBe('1.5 {"a":1}');
});

test('a number that may have been rounded is refused, and so is nesting too deep to look through', async () => {
  const r = await room(d);
  const { id } = await r.define(ECHO);
  const errorsOf = async (fields: object) => [
    (await r.rpc(r.admin, 'runworkflow', id, fields)).error,
    (await r.rpc(r.admin, 'dryrunworkflow', { id, sample: fields })).error,
  ];
  const rounded = expect.stringMatching(/^invalid: .*may have been rounded/);
  for (const order of [2 ** 53, { lines: [-(2 ** 53)] }]) expect(await errorsOf({ order })).toEqual([rounded, rounded]);
  expect(await errorsOf({ order: 2 ** 53 - 1, note: null })).toEqual([undefined, undefined]);
  const body = `{"method":"runworkflow","params":["${id}",{"a":${'['.repeat(8000)}${']'.repeat(8000)}}]}`;
  expect((await r.call('/', { as: r.admin, body })).text).toContain('nested too deep');
});

test('the command line checks, rehearses, applies and lists', async () => {
  const r = await room(d);
  const cli = (args: string[], stdin?: string) => d.meridian(['workflow', ...args, '--host', r.host], stdin);
  const place = ['-', '--channel', 'ops', '--owner', r.member.pubkey];
  const [sound, faulty, dry, first] = await Promise.all([
    meridian(['workflow', 'check', '-'], {}, `\ufeff${ECHO.replaceAll('\n', '\r\n')}`),
    meridian(['workflow', 'check', '-'], {}, ECHO.replace('text:', 'txet:')),
    cli(['dry-run', ...place, '--sample', '{"text":12345678901234567891}'], ECHO),
    cli(['apply', ...place, '--json'], ECHO),
  ]);
  expect(sound).toMatchObject({ status: 0, stdout: expect.stringContaining('is sound') });
  expect(faulty).toMatchObject({
    status: 1,
    stdout: expect.stringContaining('-:7: steps[0].txet: there is no such key'),
  });
  expect(dry.stdout).toMatch(/s0 +completed +send_message +{"text":"12345678901234567891"}\nIt would complete/);
  const { workflow_id: id } = JSON.parse(first.stdout);
  expect((await cli(['apply', ...place], ECHO)).stdout).toBe(`Workflow ${id} is at version 2.\n`);
  await r.post('hello');
  expect(await r.said()).toEqual(['hello']);
  const [list, runs, shown] = await Promise.all([cli(['list']), cli(['runs', id]), cli(['show', id])]);
  expect([list.stdout, runs.stdout, shown.stdout]).toEqual([
    expect.stringContaining(id),
    expect.stringMatching(/ 2 +completed/),
    ECHO,
  ]);
});
