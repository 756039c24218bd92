import { z } from 'zod';
import type { Method } from '../../core/management/method.ts';
import { methodsOf } from '../../core/management/methods.ts';
import { FEATURES } from '../../relay.ts';
import { anyOf, membersOf, type Schema, schemaOf, sketch } from './json-schema.ts';
import { code, groupBy, page, sentence, table } from './markdown.ts';
import { checker, docsOf, gaps, lookUp, required, resultOf, typeAt, typeOf } from './source.ts';

export interface DescribedMethod {
  name: string;
  feature: string;
  text: string;
  who: string;
  /** A list's schema, in which each item has its name as its `title`. */
  params: Schema;
  result: Schema;
  paged: boolean;
}

const METHODS = 'relay/core/management/methods.ts#Methods';
const HOLDERS = { own: 'Owners', manage: 'Admins', moderate: 'Moderators', read: 'Whoever may read the community' };

function paramsOf(name: string, { params }: Method, names: string[]): Schema {
  const { items } = (params as unknown as z.ZodTuple<z.ZodType[]>).def;
  if (items.length !== names.length) gaps.add(`the method ${name} needs @params with ${items.length} names`);
  const prefixItems = items.map((item, at) => {
    const { $schema, ...schema } = z.toJSONSchema(item, { io: 'input', unrepresentable: 'any' });
    return { title: names[at] ?? `parameter${at + 1}`, ...schema };
  });
  const minItems = items.findLastIndex((item) => !item.safeParse(undefined).success) + 1;
  return { type: 'array', ...(items.length > 0 && { prefixItems }), minItems, maxItems: items.length };
}

export function describeMethods(): DescribedMethod[] {
  const docs = docsOf(METHODS);
  const types = typeOf(lookUp(METHODS));
  return [...methodsOf(FEATURES)].flatMap(([name, method]) => {
    if (!docs.has(name)) gaps.add(`the method ${name} is missing from the interface Methods`);
    if (!docs.has(name)) return [];
    const { text, tags } = docs.get(name);
    const outcomes = membersOf(resultOf(typeAt(types, name))).filter((type) => type.getSymbol()?.name !== 'Refusal');
    const pages = outcomes.filter((type) => type.getSymbol()?.name === 'Page');
    const results = outcomes.map((type) => (pages.includes(type) ? typeAt(type, 'items') : type));
    return {
      name,
      feature: FEATURES.find(({ methods }) => methods?.[name])?.name ?? 'community',
      text: required(text, `the method ${name} needs a comment`),
      who: sentence(required(tags.who?.[0] ?? HOLDERS[method.needs], `the method ${name} needs @who`)),
      params: paramsOf(name, method, tags.params?.[0].split(' ') ?? []),
      result: anyOf(results.filter((type) => type.id !== checker.getUndefinedType().id).map((type) => schemaOf(type))),
      paged: pages.length > 0,
    };
  });
}

function showParams({ prefixItems = [], minItems }: Schema): string {
  return (prefixItems as Schema[])
    .map((item, at) => {
      const name = item.title + (at < minItems ? '' : '?');
      return code(item.properties || item.enum ? `${name}: ${sketch(item)}` : name);
    })
    .join(', ');
}

export const methodsPage = (methods: DescribedMethod[]): string =>
  page(
    'NIP-86 methods',
    `Send \`{"method": NAME, "params": […]}\` to \`POST /\` with a [NIP-98 token](protocol.md#http), or call a method as the
operator, who is bound by no role:`,
    '```sh\nmeridian manage banpubkey npub1… "Spam" --host team.example.com\n```',
    `A [role](access.md#roles) can call whatever the roles below it can. A name with \`?\` may be left out. Keys are in hex or
are npubs, and times are Unix seconds or ISO dates. A result that comes [in pages](access.md#pages) says so.
[The OpenAPI document](reference/openapi.json) has the type and the bounds of every parameter, and the whole of every
result. Besides the methods below, \`supportedmethods\` lists their names to staff, and gives anyone else an empty list.`,
    groupBy(methods, ({ feature }) => feature).flatMap(([feature, own]) => [
      `## ${sentence(feature).slice(0, -1)}`,
      table(
        ['Method', 'What it does', 'Who may call it', 'Parameters', 'Result'],
        own.map(({ name, text, who, params, result, paged }) => [
          code(name),
          text,
          who,
          showParams(params),
          code(sketch(result)) + (paged ? ', in pages' : ''),
        ]),
      ),
    ]),
  );
