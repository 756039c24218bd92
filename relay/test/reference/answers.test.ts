// Holds a running relay's answers, and the requests that got them, against the committed OpenAPI document.
import { hash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { token } from '../media/blossom.ts';
import { type Deployment, deploy, type TestCommunity } from '../support/deployment.ts';
import { type CallOptions, call } from '../support/http.ts';
import { newKey } from '../support/keys.ts';
import { ROOT } from '../support/relay-process.ts';
import { say, yamlOf } from '../support/workflows.ts';

const HOSTING = 'hosting.test';

/** Objects are closed here, so that a field which the document lacks fails too. Zod finds components under `$defs`. */
const document = JSON.parse(readFileSync(join(ROOT, 'docs/reference/openapi.json'), 'utf8'), (key, value) => {
  if (key === '$ref') return value.replace('components/schemas', '$defs');
  return value?.type === 'object' && value.properties && !value.patternProperties
    ? { additionalProperties: false, ...value }
    : value;
});
const { schemas, responses } = document.components;

const compiled = new Map<object, z.ZodType>();

function problemsOf(schema: object, value: unknown) {
  if (!compiled.has(schema)) compiled.set(schema, z.fromJSONSchema({ ...schema, $defs: schemas }));
  return compiled.get(schema).safeParse(value).error?.issues ?? [];
}

const [operator, member] = [newKey(), newKey()];
let d: Deployment;
let team: TestCommunity;

beforeAll(async () => {
  d = await deploy({ MERIDIAN_HOSTING_URL: `http://${HOSTING}`, MERIDIAN_HOSTING_OPERATORS: operator.pubkey });
  team = await d.community('members');
});
afterAll(() => d.stop());

/** `route` is as the document has it, and `values` fill its parameters. It resolves to the answer's JSON. */
async function check(route: string, status: number, options: Partial<CallOptions> = {}, values: string[] = []) {
  const [method, pattern, query = ''] = route.split(/ |(?=\?)/);
  const path = pattern.replace(/\{\w+\}/g, () => values.shift()) + query;
  const answer = await call(d.relay.port, path, { host: team.host, as: team.owner, method, ...options });
  expect(answer.status, `${route}: ${answer.text}`).toBe(status);
  const operation = document.paths[pattern][method.toLowerCase()];
  const sent = status < 400 && operation.requestBody?.content['application/json'];
  if (sent) expect(problemsOf(sent.schema, options.body), `the body of ${route}`).toEqual([]);
  const { content } = status < 400 ? operation.responses[status] : responses.Refusal;
  const [type] = answer.headers['content-type']?.split(';') ?? [];
  const described = content?.[type] ?? content?.['*/*'];
  expect(described !== undefined, `${route} answers with ${type}`).toBe(answer.text !== '');
  if (described?.schema) expect(problemsOf(described.schema, answer.json), `${route}: ${answer.text}`).toEqual([]);
  return answer.json;
}

async function checkMethod(method: string, ...params: unknown[]) {
  const { result, error } = await check('POST /', 200, { body: { method, params } });
  expect(error, method).toBeUndefined();
  expect(problemsOf(schemas[`${method}.result`], result), `${method}: ${JSON.stringify(result)}`).toEqual([]);
  return result;
}

test('a missing, a wrong and an undescribed field are each noticed', () => {
  const { schema } = document.paths['/count'].post.responses[200].content['application/json'];
  const answers = [{ count: 1 }, {}, { count: '1' }, { count: 1, more: true }];
  expect(answers.map((answer) => problemsOf(schema, answer).length)).toEqual([0, 1, 1, 1]);
});

test('events, invites and refusals', async () => {
  for (const path of ['/', '/livez', '/readyz', '/info', '/lag', '/api/staff', '/console/manifest.json'])
    await check(`GET ${path}`, 200);
  await check('GET /', 200, { headers: { accept: 'application/nostr+json' } });
  await check('POST /events', 200, { body: team.owner.sign({ tags: [['t', 'news']] }) });
  expect(await check('POST /query', 200, { body: [{ kinds: [1], '#t': ['news'] }] })).toHaveLength(1);
  await check('POST /count', 200, { body: [{ kinds: [1] }] });
  await check('POST /count', 400, { body: {} });
  await check('POST /query', 403, { body: [{}], as: member });
  const { code } = await check('POST /api/invites', 200, { body: { max_uses: 2 } });
  await check('POST /api/invites/claim', 200, { body: { code }, as: member });
});

test('uploads', async () => {
  const body = Buffer.from('some bytes');
  const sha256 = hash('sha256', body);
  const to = (verb: string) => ({ headers: { authorization: token(team.owner, verb, ['x', sha256]) } });
  await check('PUT /upload', 201, { body, ...to('upload') });
  await check('GET /{name}', 200, to('get'), [sha256]);
  await check('GET /media/link/{name}', 200, to('get'), [sha256]);
  expect(await check('GET /list/{name}?limit=5', 200, to('list'), [team.owner.pubkey])).toHaveLength(1);
  await checkMethod('listblobs', team.owner.pubkey);
  await check('DELETE /{name}', 204, to('delete'), [sha256]);
});

test('hosting', async () => {
  const asOperator = { host: HOSTING, as: operator };
  const body = { name: 'new', owner: member.pubkey };
  const { hosts } = await check('POST /api/hosting/communities', 201, { ...asOperator, body });
  await check('POST /api/hosting/communities/{host}/ceilings', 200, { ...asOperator, body: { maxTags: 9 } }, hosts);
  for (const path of ['', '/health', '/communities']) await check(`GET /api/hosting${path}`, 200, asOperator);
  await check(`GET /tls/ask?domain=${team.host}`, 200);
  await check('PUT /api/community/names/{name}', 200, { body: { pubkey: team.owner.pubkey } }, ['ann']);
  await check('GET /.well-known/nostr.json?name=ann', 200);
});

test('methods that change something, and then each that lists or gets without parameters', async () => {
  const { owner } = team;
  const [banned, app] = [newKey().pubkey, newKey().pubkey];
  const note = owner.sign({ content: 'reported' });
  const report = owner.sign({ kind: 1984, tags: [['e', note.id, 'spam']] });
  for (const body of [owner.sign({ kind: 9007, tags: [['h', 'general']] }), note, report])
    await check('POST /events', 200, { body });
  await checkMethod('addgrant', member.pubkey, 'member', { channel: 'general', until: '2099-01-01' });
  await checkMethod('banpubkey', banned, 'Spam');
  await checkMethod('blockip', '192.0.2.0/24');
  await checkMethod('installapp', app, { access: { read: ['general'] } });
  await checkMethod('why', member.pubkey, 'read', 'general');
  await checkMethod('who', 'write', 'general');
  await checkMethod('listreported', [report.id]);
  const yaml = yamlOf({ on: 'message_posted' }, [say('hello')]);
  const { workflow_id: id } = await checkMethod('applyworkflow', yaml, { channel: 'general' });
  for (const method of ['getworkflow', 'runworkflow', 'listworkflowruns']) await checkMethod(method, id);
  for (const list of ['reports', 'restricted']) expect(await check(`GET /moderation/${list}`, 200)).toHaveLength(1);

  const names: string[] = await checkMethod('supportedmethods');
  const plain = names.filter(
    (name) => /^(list|get|my)/.test(name) && !schemas[`${name}.call`].properties.params.minItems,
  );
  expect(plain).toContain('listgrants');
  for (const method of plain) await checkMethod(method);
});
