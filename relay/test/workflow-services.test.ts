import { createHmac, hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { newFile, run, SETTINGS } from './backup/support.ts';
import { useDeployment } from './support/acceptance.ts';
import { startEndpoint } from './support/endpoint.ts';
import { call } from './support/http.ts';
import { eventually, LOOPBACK, ON_MESSAGE, room, say, yamlOf } from './support/workflows.ts';

const d = useDeployment('auto', { ...SETTINGS, ...LOOPBACK, MERIDIAN_CONSUMERS: 'workflows' });
const ON_HOOK = { on: 'webhook' };
const FORM = { 'content-type': 'application/x-www-form-urlencoded' };

const signed = (secret: string, body: string, more = {}) => ({
  body,
  headers: { 'x-hub-signature-256': `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`, ...more },
});

test("the docs' workflow takes GitHub's deliveries, as JSON or as a form, if they are signed", async () => {
  const docs = readFileSync(new URL('../../docs/workflows.md', import.meta.url), 'utf8');
  const r = await room(d);
  const { id, response } = await r.define(/```yaml\n(name: Merged.*?)```/s.exec(docs)?.[1] as string);
  const send = async (options: object) => (await r.call(`/hooks/${id}`, options)).status;
  const secret = response.webhook_secret;
  const pull = (number: number, merged: boolean) =>
    JSON.stringify({ action: 'closed', number, pull_request: { title: 'Añadir "x"', merged, user: { login: 'ann' } } });
  const about = (delivery: string) => ({ 'x-github-event': 'pull_request', 'x-github-delivery': delivery });

  expect(await send(signed(secret, '{"zen":"Keep it simple."}', { 'x-github-event': 'ping' }))).toBe(202);
  for (const _ of [1, 2]) expect(await send(signed(secret, pull(1, true), about('a')))).toBe(202);
  expect(await send(signed(secret, pull(2, false), about('b')))).toBe(202);
  const form = new URLSearchParams({ payload: pull(3, true) }).toString();
  expect(await send(signed(secret, form, { ...about('c'), ...FORM }))).toBe(202);
  expect(await send({ ...signed(secret, pull(4, true)), body: pull(5, true) })).toBe(403);
  const [{ hook }] = await d.database.admin`select hook from workflows where id = ${id}`;
  for (const guess of ['', hook, ...hook.split('.')]) expect(await send(signed(guess, pull(6, true)))).toBe(403);
  expect(await r.said()).toEqual([1, 3].map((n) => `Merged #${n} by ann: Añadir "x"`));
  expect((await r.runs(id)).map(({ status }) => status)).toEqual(Array(4).fill('completed'));

  const { result } = await r.rpc(r.admin, 'rotateworkflowhook', id);
  expect([await send(signed(secret, '{}')), await send(signed(result.webhook_secret, '{}'))]).toEqual([403, 202]);
});

test("a form's fields are the trigger's, and JSON that is only called a form is still JSON", async () => {
  const r = await room(d);
  const { id, response } = await r.define(yamlOf(ON_HOOK, [say('{{trigger.input_text}}/{{trigger.tag[1]}}')]));
  const headers = { ...FORM, 'x-webhook-secret': response.webhook_secret };
  const send = async (body: string) => (await r.call(`/hooks/${id}`, { body, headers })).status;
  const bodies = ['text=caf%C3%A9+100%&tag=a&tag=b\n', '{"text":"a=b"}', 'text=caf%E9', 'nonsense'];
  expect(await Promise.all(bodies.map(send))).toEqual([202, 202, 400, 400]);
  expect(await r.said()).toEqual(['a=b/', 'café 100%/b']);
});

test("templates and conditions reach into a webhook's answer, of which no digit or end is lost", async () => {
  const answer = (size: number) =>
    `{"pad":"${'x'.repeat(size)}","items":[{"id":12345678901234567891,"n":2,"to":null}]}`;
  const server = await startEndpoint((response, { url }) => response.end(answer(Number(url.slice(1)))));
  const r = await room(d);
  const item = 'steps.s0.output.body.items[0]';
  const { id } = await r.define(
    yamlOf(ON_MESSAGE, [
      { action: 'call_webhook', url: `${server.url}/{{trigger.text}}` },
      say(`{{${item}.id}}|{{${item}.to}}|{{'{{'}}x}}`, { if: 'steps.s0.output.body.items.exists(i, i.n > 1)' }),
      say('never', { if: `has(${item}.gone) || ${item}.gone == 'x' || steps.s0.output.status != 200` }),
    ]),
  );
  for (const size of ['100000', '300000']) await r.post(size);
  expect(await r.said()).toEqual(['12345678901234567891||{{x}}']);
  expect((await r.runs(id)).map(({ error }) => error)).toContainEqual(expect.stringMatching(/over 262144 characters/));
});

test('a workflow that was stored before names were checked runs as it did, also once switched off and on', async () => {
  const r = await room(d);
  const { workflow_id: id } = (
    await r.rpc(r.admin, 'applyworkflow', yamlOf(ON_HOOK, [say('TEXT')]), { channel: 'ops' })
  ).result;
  const text = '{{trigger.a}} {{trigger.a.b}} {{steps.none.output.x}} {{other}}';
  await d.database.admin`
    update workflow_versions set source = replace(source, 'TEXT', ${`'${text}'`}),
      definition = replace(replace(definition, ',"checked":true', ''), 'TEXT', ${text})
    where workflow = (select number from workflows where id = ${id})`;
  await d.database.admin`update workflows set hook = ${hash('sha256', 'old')} where id = ${id}`;
  const send = () => r.call(`/hooks/${id}?secret=old`, signed('another', '{"a":{"b":1}}'));
  await send();
  for (const on of [false, true]) expect((await r.rpc(r.admin, 'setworkflowenabled', id, on)).error).toBeUndefined();
  await send();
  expect(await r.said()).toEqual(Array(2).fill(text.replace('{{trigger.a}}', '{"b":1}')));
  expect((await r.call(`/hooks/${id}`, signed('old', '{}'))).json.error).toMatch(/rotate/);
});

test('one command resumes what a restore paused, and nothing that was off before', async () => {
  const r = await room(d);
  const hooked = await r.define(yamlOf(ON_HOOK, [say('hooked')]), r.admin, 'hooked');
  await r.define(yamlOf(ON_MESSAGE, [say('got {{trigger.text}}')]), r.admin, 'echo');
  await r.define(yamlOf({ on: 'schedule', interval: '1h' }, [say('tick')]), r.admin, 'hourly');
  await r.define(yamlOf(ON_HOOK, [say('off')], { enabled: false }), r.admin, 'off');
  await r.define(yamlOf(ON_HOOK, [say('orphan')]), r.member, 'orphan');
  await r.send(r.admin, 9001, '', [['p', r.member.pubkey]]);
  const [file, host] = [newFile(), 'resumed.test'];
  await run(d.env, 'backup', '--host', r.host, file);
  await run(d.env, 'restore', file, '--host', host);
  const there = (path: string, options: object) => call(d.relay.port, path, { host, ...options });
  const post = (content: string) =>
    there('/events', { as: r.admin, body: r.admin.sign({ kind: 9, content, tags: [['h', 'ops']] }) });
  await post('early');
  expect((await there('/', { as: r.outsider, body: { method: 'resumeworkflows', params: [] } })).json.result).toEqual(
    [],
  );

  const { status, stdout } = await d.meridian(['workflow', 'resume', '--host', host, '--json']);
  expect([status, JSON.parse(stdout).map(({ id, refusal }) => [id, refusal])]).toEqual([
    1,
    [
      ['hooked', null],
      ['echo', null],
      ['hourly', null],
      ['orphan', 'not a channel member'],
    ],
  ]);
  await post('late');
  await there('/hooks/hooked', signed(hooked.response.webhook_secret, '{}'));
  const [{ id }] = await d.store.directory.find([host]);
  // The log hides an act in someone else's direct channel by its scope.
  const scopes = await d.database.admin`
    select a.detail -> 'scope' = to_jsonb(w.scope) as named from acts a
    join workflows w on (w.community, w.id) = (a.community, a.detail ->> 'workflow')
    where a.community = ${id} and a.action = 'workflow_resumed'`;
  expect(scopes.map(({ named }) => named)).toEqual([true, true, true]);
  await d.database.admin`update workflows set tick = tick - 3600000 where community = ${id}`;
  await eventually(async () => {
    await d.database.admin`update jobs set due = now() where community = ${id} and not held`;
    const { json } = await there('/query', { as: r.admin, body: [{ kinds: [9], authors: [r.self] }] });
    expect(json.map(({ content }) => content).sort()).toEqual(['got late', 'hooked', 'tick']);
  });
});
