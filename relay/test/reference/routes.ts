// A route is described by a comment above its handler, or above the line that adds it. After the text come these tags:
//
//   @route METHOD PATH...  with each parameter as {name}
//   @who TEXT              who may call it
//   @auth SCHEME           one of `SCHEMES` in openapi.ts, and then `optional` if it is. `optional` alone is NIP-98.
//   @query NAME TEXT       one parameter, or `@query SHAPE` for all the fields of a shape
//   @body SHAPE...
//   @answer SHAPE...       by default, the JSON that the code under the comment answers with
//   @status CODE...        if it is neither 200 nor written in the call that makes the answer
//
// A shape is `bytes`, a media type, or a name that `lookUp` finds, perhaps with `[]` after it or `media/type=` before it.
// The name may be a type's, a zod schema's, or a function's. A function stands for the JSON that it answers with, or if it
// makes no answer, for its result.
import { readFileSync } from 'node:fs';
import { relative } from 'node:path';
import type { Node } from 'typescript/ast';
import { isCallExpression } from 'typescript/ast/is';
import { SymbolFlags } from 'typescript/sync';
import { ROOT } from '../support/relay-process.ts';
import { anyOf, type Schema, schemaOf } from './json-schema.ts';
import { sentence } from './markdown.ts';
import {
  checker,
  declarationOf,
  descendants,
  docOf,
  lookUp,
  program,
  required,
  resultOf,
  typeAt,
  typeOf,
} from './source.ts';

/** By media type. Only JSON has a schema. */
export type Content = Record<string, { schema?: Schema }>;

export interface Route {
  method: string;
  paths: string[];
  feature: string;
  text: string;
  who: string;
  auth: string[];
  query: { name: string; description?: string; schema: Schema }[];
  body: Content;
  answer: Content;
  statuses: string[];
}

const JSON_TYPE = 'application/json';
/** The functions that answer with JSON, and which of their arguments it is. The status follows it. */
const ANSWERING = { jsonResponse: 0, uncachedJson: 0, 'Response.json': 0, longJsonResponse: 1 };

function answersIn(node: Node): { schema: Schema; status?: string }[] {
  return [...descendants(node)].flatMap((call) => {
    if (!isCallExpression(call) || !Object.hasOwn(ANSWERING, call.expression.getText())) return [];
    const [value, status] = [...call.arguments].slice(ANSWERING[call.expression.getText()]);
    return { schema: schemaOf(checker.getTypeAtLocation(value)), status: /^\d+$/.exec(status?.getText())?.[0] };
  });
}

function schemaNamed(name: string, from: Node, side: 'input' | 'output' = 'input'): Schema {
  if (name.endsWith('[]')) return { type: 'array', items: schemaNamed(name.slice(0, -2), from) };
  const symbol = lookUp(name, from);
  const type = typeOf(symbol);
  if (!(symbol.flags & SymbolFlags.Value)) return schemaOf(type, symbol);
  if (type.getCallSignatures().length === 0) return schemaOf(typeAt(type, '_zod', side));
  const answers = answersIn(declarationOf(symbol));
  return answers.length > 0 ? anyOf(answers.map(({ schema }) => schema)) : schemaOf(resultOf(type));
}

function contentOf(shapes: string[], from: Node): Content {
  const content: Content = {};
  for (const shape of shapes) {
    const [name, type = JSON_TYPE] = shape.split('=').reverse();
    if (name === 'bytes' || /^[^#]+\/[^#]+$/.test(name)) content[name === 'bytes' ? '*/*' : name] = {};
    else content[type] = { schema: anyOf([content[type]?.schema ?? [], schemaNamed(name, from)].flat()) };
  }
  return content;
}

function queryOf(tag: string, from: Node): Route['query'] {
  const [name, ...words] = tag.split(' ');
  if (words.length > 0) return [{ name, description: words.join(' '), schema: { type: 'string' } }];
  // A query's values are text, so its schema coerces them, and only its output says to what.
  const { properties } = schemaNamed(name, from, 'output');
  return Object.entries(properties).map(([name, schema]) => ({ name, schema: schema as Schema }));
}

function describe(node: Node, file: string): Route {
  const { text, tags } = docOf(node);
  const words = (tag: string): string[] => tags[tag]?.[0].split(' ') ?? [];
  const [method, ...paths] = words('route');
  const own = tags.answer ? [] : answersIn(node);
  const inferred = own.length > 0 ? { [JSON_TYPE]: { schema: anyOf(own.map(({ schema }) => schema)) } } : {};
  return {
    method,
    paths,
    feature: /^relay\/(?:features\/)?([^/]+)/.exec(file)[1],
    text: required(text, `${tags.route[0]} needs a description`),
    who: sentence(required(tags.who?.[0], `${tags.route[0]} needs @who`)),
    auth: tags.auth?.[0] === 'optional' ? ['nip98', 'optional'] : words('auth'),
    query: (tags.query ?? []).flatMap((tag) => queryOf(tag, node)),
    body: contentOf(words('body'), node),
    answer: { ...inferred, ...contentOf(words('answer'), node) },
    statuses: tags.status ? words('status') : [own[0]?.status ?? '200'],
  };
}

/** The core's come first, and then each feature's. */
export function describeRoutes(): Route[] {
  const files = program.getRootFileNames().filter((file) => readFileSync(file, 'utf8').includes('@route '));
  const routes = files.sort().flatMap((file) => {
    const nodes = [...descendants(program.getSourceFile(file))];
    const described = nodes.filter((node) => docOf(node).tags.route);
    return described.map((node) => describe(node, relative(ROOT, file)));
  });
  return routes.sort((a, b) => Number(b.feature === 'core') - Number(a.feature === 'core'));
}
