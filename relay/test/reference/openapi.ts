import { FEATURES } from '../../relay.ts';
import { VERSION } from '../../runtime/version.ts';
import { components, refTo, type Schema, sketch } from './json-schema.ts';
import { code, groupBy, page, sentence, table } from './markdown.ts';
import type { DescribedMethod } from './methods.ts';
import type { Content, Route } from './routes.ts';
import { gaps } from './source.ts';

const header = (name: string, description: string) => ({ type: 'apiKey', in: 'header', name, description });

const SCHEMES = {
  nip98: header(
    'Authorization',
    '`Nostr` and then a kind 27235 event in base64. It works once. Most routes with a body need its `payload` tag.',
  ),
  blossom: header('Authorization', '`Nostr` and then a kind 24242 event in base64, which works until it expires.'),
  git: header('Authorization', "A token from git's credential helper, `git-credential-meridian`."),
  hook: header('X-Webhook-Secret', "The hook's secret. A bearer token, `?secret=` or GitHub's signature also works."),
  operator: header('Authorization', 'A token that the command line makes from `MERIDIAN_SECRET`.'),
};

const json = (schema: Schema): Content => ({ 'application/json': { schema } });
const isMethodCall = ({ method, paths }: Route): boolean => method === 'POST' && paths[0] === '/';
/** The document is read by programs too, for which a link to a page of the manual leads nowhere. */
const unlinked = (text: string): string => text.replace(/\[([^\]]+)\]\([^)]+\)/g, '$1');

/** Each method has a component for its call, and one for its result. */
function methodSchemas({ name, text, who, params, result, paged }: DescribedMethod): [string, Schema][] {
  const call: Schema = {
    description: unlinked(`${text} Who may call it: ${who}`),
    type: 'object',
    properties: {
      method: { const: name },
      params,
      ...(paged && { after: { type: 'string', description: 'The `next` of the previous page.' } }),
    },
    required: params.minItems ? ['method', 'params'] : ['method'],
  };
  return [
    [`${name}.call`, call],
    [`${name}.result`, result],
  ];
}

function asMethodCall(route: Route, methods: DescribedMethod[]): Route {
  const result = { anyOf: [...methods.map(({ name }) => refTo(`${name}.result`)), { type: 'null' as const }] };
  return {
    ...route,
    body: json({ oneOf: methods.map(({ name }) => refTo(`${name}.call`)) }),
    answer: json({
      type: 'object',
      properties: { result, next: { type: 'string' }, error: { type: 'string' } },
      required: ['result'],
    }),
  };
}

/** It is answered by the lookup of methods, and so is in no feature's list. */
const SUPPORTED: DescribedMethod = {
  name: 'supportedmethods',
  feature: 'community',
  text: "Lists the methods' names to staff, and gives anyone else an empty list.",
  who: 'Any key.',
  params: { type: 'array' },
  result: { type: 'array', items: { type: 'string' } },
  paged: false,
};

function operation({ method, feature, text, who, auth, query, body, answer, statuses }: Route, path: string) {
  const some = (content: Content) => (Object.keys(content).length > 0 ? content : undefined);
  const inPath = Array.from(path.matchAll(/\{(\w+)\}/g), ([, name]) => name);
  const parameters = [
    ...inPath.map((name) => ({ name, in: 'path', required: true, schema: { type: 'string' } })),
    ...query.map((each) => ({ in: 'query', ...each })),
  ];
  const success = { description: 'The answer.', content: some(answer) };
  if (auth[0] && !(auth[0] in SCHEMES)) gaps.add(`${method} ${path} names an unknown scheme in @auth`);
  return {
    operationId: `${method.toLowerCase()}${path.replace(/\W+/g, '_').replace(/(.)_$/, '$1')}`,
    tags: [feature],
    description: unlinked(`${text} Who may call it: ${who}`),
    security: auth.map((scheme) => (scheme === 'optional' ? {} : { [scheme]: [] })),
    parameters: parameters.length > 0 ? parameters : undefined,
    requestBody: some(body) && { content: body },
    responses: {
      ...Object.fromEntries(statuses.map((status) => [status, success])),
      default: { $ref: '#/components/responses/Refusal' },
    },
  };
}

export function openApi(routes: Route[], listed: DescribedMethod[]) {
  const methods = [...listed, SUPPORTED];
  const paths: Record<string, Record<string, unknown>> = {};
  for (const given of routes) {
    const route = isMethodCall(given) ? asMethodCall(given, methods) : given;
    for (const path of route.paths)
      paths[path] = { ...paths[path], [route.method.toLowerCase()]: operation(route, path) };
  }
  const filter = components.SentFilter;
  const viewFields = FEATURES.flatMap(({ views }) => views?.fields ?? []);
  for (const field of viewFields) filter.properties[field] = { description: 'Only `POST /query` takes this.' };
  const schemas = [...Object.entries(components), ...methods.flatMap(methodSchemas)];
  const error: Schema = { type: 'object', properties: { error: { type: 'string' } }, required: ['error'] };
  return {
    openapi: '3.1.0',
    info: {
      title: 'Meridian',
      version: VERSION,
      description: 'The HTTP routes of a Meridian relay. The Host header picks the community.',
      license: { name: 'MIT', identifier: 'MIT' },
    },
    servers: [{ url: 'http://localhost:7447' }],
    paths,
    components: {
      securitySchemes: SCHEMES,
      responses: {
        Refusal: {
          description: "A prefix and a cause, as in `invalid: …`. Git's routes give them as plain text.",
          content: { ...json(error), 'text/plain': {} },
        },
      },
      schemas: Object.fromEntries(schemas.sort(([a], [b]) => (a < b ? -1 : 1))),
    },
  };
}

const show = (content: Content): string =>
  Object.entries(content)
    .map(([type, { schema }]) => (schema ? code(sketch(schema)) : type === '*/*' ? 'any bytes' : code(type)))
    .join(' or ');

function section(route: Route): string[] {
  const { method, paths, text, who, auth, query, body, answer, statuses } = route;
  const others = paths.slice(1).map(code).join(' and ');
  const facts = {
    'Who may call it': who,
    Token: auth[0] && code(auth[0]) + (auth[1] ? ', if the caller needs one' : ''),
    ...Object.fromEntries(
      query.map(({ name, description, schema }) => [code(`?${name}=`), description ?? `A ${sketch(schema)}.`]),
    ),
    Body: isMethodCall(route) ? code('{method, params?, after?}') : show(body),
    Answer: [statuses.join(' or '), isMethodCall(route) ? code('{result, next?, error?}') : show(answer)]
      .filter(Boolean)
      .join(', with '),
  };
  const lines = Object.entries(facts).flatMap(([name, fact]) => (fact ? `- ${name}: ${fact}` : []));
  return [`### ${method} ${paths[0]}`, others ? `${text} It is also at ${others}.` : text, lines.join('\n')];
}

export const httpPage = (routes: Route[]): string =>
  page(
    'HTTP routes',
    `These routes are on the same port as the WebSocket, and the Host header picks the community. The routes under
\`/api/hosting\` are at the [hosting host](hosting.md#the-api) instead. [The protocol](protocol.md#http) has a worked
example, and explains tokens and refusals. [The OpenAPI 3.1 document](reference/openapi.json) has the full schema of
every body and answer. Below, a field with \`?\` may be absent.`,
    table(
      ['Token', 'Header', 'Value'],
      Object.entries(SCHEMES).map(([scheme, { name, description }]) => [code(scheme), code(name), description]),
    ),
    groupBy(routes, ({ feature }) => feature).flatMap(([feature, own]) => [
      `## ${sentence(feature).slice(0, -1)}`,
      ...own.flatMap(section),
    ]),
  );
