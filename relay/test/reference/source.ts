// Reads comments and types from the source, so that describing something costs the running relay nothing.
import { join } from 'node:path';
import type { Node } from 'typescript/ast';
import { API, SymbolFlags, type Symbol as TsSymbol, type Type } from 'typescript/sync';
import { ROOT } from '../support/relay-process.ts';

export interface Doc {
  text: string;
  /** The text of each tag of that name. */
  tags: Record<string, string[] | undefined>;
}

const api = new API({ cwd: ROOT });

export const [{ program, checker }] = api.createSnapshot({ openProjects: [join(ROOT, 'tsconfig.json')] }).getProjects();

export const closeSource = () => api.close();

/** What the source fails to describe. The pages are written anyway, and a test lists these. */
export const gaps = new Set<string>();

export function required(value: string | undefined, what: string): string {
  if (!value) gaps.add(what);
  return value ?? '';
}

/** The JSDoc comment that stands right above a node. */
export function docOf(node: Node | undefined): Doc {
  const comment = /\/\*\*(.*)\*\/$/s.exec(node?.jsDoc?.at(-1)?.getText() ?? '')?.[1] ?? '';
  const [text, ...parts] = ` ${comment.replace(/\s*\n\s*\*?\s*/g, ' ')}`.split(/ @(?=[a-z]+ )/);
  const tags: Doc['tags'] = {};
  for (const part of parts) {
    const [name, ...words] = part.trim().split(' ');
    tags[name] = [...(tags[name] ?? []), words.join(' ')];
  }
  return { text: text.trim(), tags };
}

export const declarationOf = (symbol: TsSymbol | undefined): Node | undefined => symbol?.declarations[0]?.resolve();

export function* descendants(node: Node): Generator<Node> {
  yield node;
  for (const child of node.childrenIter()) yield* descendants(child);
}

const unaliased = (symbol: TsSymbol | undefined) =>
  symbol && symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;

/** Finds `name` or `namespace.name` as the code at `from` would, or `path/file.ts#name` at the top of that file. */
export function lookUp(reference: string, from?: Node): TsSymbol {
  const [dotted, path] = reference.split('#').reverse();
  const [name, member] = dotted.split('.');
  const scope = path ? program.getSourceFile(join(ROOT, path))?.statements.at(-1) : from;
  const meaning = SymbolFlags.Value | SymbolFlags.Type | SymbolFlags.Namespace;
  const found = scope && unaliased(checker.resolveName(name, meaning, scope));
  const symbol = found && member ? unaliased(checker.getMemberInModuleExports(found, member)) : found;
  if (!symbol)
    throw new Error(`${from?.getSourceFile().fileName ?? 'The reference'} names ${reference}, which is gone`);
  return symbol;
}

export const typeOf = (symbol: TsSymbol): Type =>
  symbol.flags & SymbolFlags.Value ? checker.getTypeOfSymbol(symbol) : checker.getDeclaredTypeOfSymbol(symbol);

/** The type at a path of properties. */
export const typeAt = (type: Type | undefined, ...path: string[]): Type | undefined =>
  path.reduce((outer, name) => outer && checker.getTypeOfPropertyOfType(outer, name), type);

/** The comment of each property of an object or an interface. */
export function docsOf(reference: string, ...path: string[]): Map<string, Doc> {
  const properties = checker.getPropertiesOfType(typeAt(typeOf(lookUp(reference)), ...path));
  return new Map(properties.map((property) => [property.name, docOf(declarationOf(property))]));
}

/** What a call of the function resolves to. */
export const resultOf = (callable: Type): Type =>
  checker.getAwaitedType(checker.getReturnTypeOfSignature(callable.getCallSignatures()[0]));
