// Turns a type into the JSON Schema of what `JSON.stringify` makes of its values.
import { SymbolFlags, type Symbol as TsSymbol, type Type, TypeFlags } from 'typescript/sync';
import type { z } from 'zod';
import { checker, declarationOf, docOf, resultOf, typeAt } from './source.ts';

export type Schema = z.core.JSONSchema.JSONSchema;

/** The schemas of the named types that have been met, which others refer to. */
export const components: Record<string, Schema> = {};

const names = new Map<number, string>();

export const refTo = (name: string): Schema => ({ $ref: `#/components/schemas/${name}` });

export const membersOf = (type: Type): readonly Type[] => (type.isUnionType() ? type.getTypes() : [type]);

/** A refusal becomes an error's answer, so it is no part of a result. */
const isAbsent = (type: Type): boolean =>
  (type.flags & (TypeFlags.Undefined | TypeFlags.Void | TypeFlags.Never)) !== 0 || type.getSymbol()?.name === 'Refusal';

/** The compiler's order of a union's members depends on what it has checked before, so they are sorted. */
export function anyOf(schemas: Schema[]): Schema {
  const texts = new Set(schemas.flatMap((each) => each.anyOf ?? each).map((each) => JSON.stringify(each)));
  if (texts.has('{}')) return {};
  if (texts.has('{"const":true}') && texts.delete('{"const":false}')) {
    texts.delete('{"const":true}');
    texts.add('{"type":"boolean"}');
  }
  const all: Schema[] = [...texts].sort().map((text) => JSON.parse(text));
  const literals = all.filter((each) => 'const' in each);
  const merged =
    literals.length > 1
      ? [{ enum: literals.map((each) => each.const) }, ...all.filter((each) => !('const' in each))]
      : all;
  return merged.length > 1 ? { anyOf: merged } : (merged[0] ?? { not: {} });
}

function objectSchema(type: Type): Schema {
  const schema: Schema = { type: 'object' };
  for (const property of checker.getPropertiesOfType(type)) {
    const value = checker.getTypeOfSymbol(property);
    if (value.getCallSignatures().length > 0 || membersOf(value).every(isAbsent)) continue;
    const description = docOf(declarationOf(property)).text || undefined;
    schema.properties = { ...schema.properties, [property.name]: { ...schemaOf(value), description } };
    const mayLack = TypeFlags.Undefined | TypeFlags.Unknown | TypeFlags.Any;
    const optional = property.flags & SymbolFlags.Optional || membersOf(value).some(({ flags }) => flags & mayLack);
    if (!optional) schema.required = [...(schema.required ?? []), property.name];
  }
  for (const { keyType, valueType } of checker.getIndexInfosOfType(type)) {
    if (!keyType.isTemplateLiteralType()) schema.additionalProperties = schemaOf(valueType);
    else schema.patternProperties = { ...schema.patternProperties, [`^${keyType.texts[0]}`]: schemaOf(valueType) };
  }
  return schema;
}

/** An interface or an alias becomes a component, unless it is generic or another type has its name. */
function named(type: Type, knownAs?: TsSymbol): Schema {
  const alias = type.getAliasSymbol();
  const symbol = knownAs ?? alias ?? type.getSymbol();
  const isPlain = knownAs ?? (alias ? type.getAliasTypeArguments().length === 0 : type.isClassOrInterface());
  if (!names.has(type.id)) {
    if (!isPlain || symbol.name in components) return objectSchema(type);
    names.set(type.id, symbol.name);
    components[symbol.name] = {};
    components[symbol.name] = { description: docOf(declarationOf(symbol)).text || undefined, ...objectSchema(type) };
  }
  return refTo(names.get(type.id));
}

const PRIMITIVES = [
  [TypeFlags.StringLike, 'string'],
  [TypeFlags.NumberLike, 'number'],
  [TypeFlags.Null, 'null'],
] as const;

/** The compiler forgets the name of an alias such as `ReturnType<…>`, so a caller that knows it can give it. */
export function schemaOf(type: Type, knownAs?: TsSymbol): Schema {
  if (type.flags & (TypeFlags.Any | TypeFlags.Unknown) || type.getSymbol()?.name === 'Uint8Array') return {};
  if (type.isUnionType()) return anyOf(type.getTypes().flatMap((each) => (isAbsent(each) ? [] : schemaOf(each))));
  if (type.flags & TypeFlags.BooleanLiteral) return { const: checker.typeToString(type) === 'true' };
  if (type.isStringLiteralType() || type.isNumberLiteralType()) return { const: type.value };
  const primitive = PRIMITIVES.find(([flags]) => type.flags & flags);
  if (primitive) return { type: primitive[1] };
  // A tuple's members may be optional or spread, so only their types are given.
  if (checker.isArrayLikeType(type)) return { type: 'array', items: schemaOf(type.getNumberIndexType()) };
  const toJSON = typeAt(type, 'toJSON');
  return toJSON ? schemaOf(resultOf(toJSON)) : named(type, knownAs);
}

/** A schema in a few words, for a table. It names an object's fields, and does not look inside them. */
export function sketch(given: Schema | boolean | undefined): string {
  if (typeof given !== 'object') return 'any';
  const schema = given.$ref ? components[given.$ref.split('/').at(-1)] : given;
  const choices = schema.anyOf ?? schema.oneOf;
  if (choices) return [...new Set(choices.map((each) => sketch(each)))].join(' | ');
  if (schema.enum || 'const' in schema)
    return (schema.enum ?? [schema.const]).map((each) => JSON.stringify(each)).join(' | ');
  if (schema.type === 'array') return `[${sketch(schema.items as Schema)}]`;
  if (!schema.properties) return schema.type === 'object' ? '{…}' : [schema.type ?? 'any'].flat().join(' | ');
  const fields = Object.entries(schema.properties).map(([name, field]) => {
    const fallback = typeof field === 'object' && field.default;
    return schema.required?.includes(name) ? name : fallback ? `${name} = ${JSON.stringify(fallback)}` : `${name}?`;
  });
  return `{${fields.join(', ')}}`;
}
