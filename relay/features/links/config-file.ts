// The taocpp config format, as far as a file stands by itself: JSON with comments, bare names, `=` and optional commas.
import { EXIT, Failure } from '../../../schema/failure.ts';

export type Value = string | number | boolean | null | Value[] | Section;
export type Section = Map<string, Value>;

const MOST_DEPTH = 16;
const GAP = /\s+|(?:#|\/\/)[^\r\n]*|\/\*.*?\*\//sy;
const NAME = /[A-Za-z_][\w-]*/y;
const NUMBER = /[+-]?(?:0x[\da-f]+|(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)(?![\w.])/iy;
const STRING = /"(?:[^"\\\r\n]|\\.)*"|'(?:[^'\\\r\n]|\\.)*'/y;
const ESCAPE = /\\(?:u\{([\da-fA-F]{1,6})\}|u([\da-fA-F]{4})|(.))/g;
const ESCAPES = new Map(Object.entries({ b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v', 0: '\0' }));
const LITERALS = new Map(Object.entries({ true: true, false: false, null: null }));
const UNSUPPORTED = new Map([
  ['(', 'references and extensions, such as (include) and (env), are not supported; write the value out'],
  ['*', 'an asterisk in a name is not supported; name each stream'],
  ['$', 'binary values are not supported'],
  ...[...'“”‘’'].map((quote): [string, string] => [quote, 'that is a typographic quote; use " instead']),
]);

/** Throws a `Failure` that names the line. */
export function readConfig(text: string): Section {
  let at = 0;

  function fail(cause: string): never {
    const line = text.slice(0, at).split(/\r\n?|\n/).length;
    throw new Failure(EXIT.usage, `Line ${line}: ${cause.replace(/\p{Cc}/gu, '?')}.`);
  }

  function expected(what: string): never {
    const next = peek();
    if (text.startsWith('/*', at)) fail('a comment is not closed');
    const found = next === '' ? 'the file ends' : `it has ${JSON.stringify(next)}`;
    return fail(UNSUPPORTED.get(next) ?? `${what} is needed, and ${found}`);
  }

  function match(pattern: RegExp): string | undefined {
    pattern.lastIndex = at;
    const found = pattern.exec(text)?.[0];
    at += found?.length ?? 0;
    return found;
  }

  /** The next character that counts, or at the end an empty text. */
  function peek(): string {
    while (match(GAP));
    return text.charAt(at);
  }

  function take(token: string): boolean {
    const found = token === '' ? peek() === '' : peek() !== '' && text.startsWith(token, at);
    if (found) at += token.length;
    return found;
  }

  function readString(): string | undefined {
    if (!/["']/.test(peek())) return undefined;
    if (/^("""|''')/.test(text.slice(at, at + 3))) fail('multiline strings are not supported');
    const quoted = match(STRING) ?? fail('a string is not closed');
    return quoted.slice(1, -1).replace(ESCAPE, (_, long: string, short: string, other: string) => {
      const code = Number.parseInt(long ?? short, 16);
      if (code <= 0x10ffff) return String.fromCodePoint(code);
      return ESCAPES.get(other) ?? (/^["'\\/]$/.test(other) ? other : fail('a string has an unknown escape'));
    });
  }

  function readName(): string {
    return readString() ?? match(NAME) ?? expected('a name');
  }

  function members(into: Section, end: string, depth: number): void {
    for (; !take(end); take(',')) member(into, depth);
  }

  /** `=` overwrites. `+=`, and a name that is followed by a bracket, add to what is there. */
  function member(into: Section, depth: number): void {
    if (depth > MOST_DEPTH) fail('it is nested too deep');
    const name = readName();
    if (take('.')) {
      const inner = into.get(name) ?? new Map();
      if (!(inner instanceof Map)) fail(`${JSON.stringify(name)} is not a section`);
      into.set(name, inner);
      member(inner, depth + 1);
    } else if (take('=') || take(':')) {
      if (take('delete')) into.delete(name);
      else into.set(name, sum(undefined, depth));
    } else if (take('+=') || /[[{]/.test(peek())) {
      into.set(name, sum(into.get(name), depth));
    } else expected(`a = after ${JSON.stringify(name)}`);
  }

  function sum(before: Value | undefined, depth: number): Value {
    let value = add(before, depth + 1);
    while (take('+')) value = add(value, depth + 1);
    return value;
  }

  /** Reads a value, and adds it to the one before. */
  function add(before: Value | undefined, depth: number): Value {
    if (depth > MOST_DEPTH) fail('it is nested too deep');
    const mismatch = (): never => fail('values of different types cannot be added');
    if (take('{')) {
      const section = before ?? new Map();
      members(section instanceof Map ? section : mismatch(), '}', depth);
      return section;
    }
    if (take('[')) {
      const items = before ?? [];
      if (!Array.isArray(items)) return mismatch();
      for (; !take(']'); take(',')) items.push(sum(undefined, depth));
      return items;
    }
    const value = readString() ?? atom();
    if (before === undefined) return value;
    if (typeof before === 'string' && typeof value === 'string') return before + value;
    return typeof before === 'number' && typeof value === 'number' ? before + value : mismatch();
  }

  function atom(): Value {
    const number = match(NUMBER);
    // Commas between values are optional, so 30,023 would be read as 30 and 23.
    if (number && /^[+-]?0\d/.test(number)) fail(`${number} begins with a zero; write a number without separators`);
    if (number) return (number.startsWith('-') ? -1 : 1) * Number(number.replace(/^[+-]/, ''));
    const word = match(NAME) ?? expected('a value');
    return LITERALS.has(word) ? (LITERALS.get(word) as Value) : fail(`${JSON.stringify(word)} needs quotes`);
  }

  const root: Section = new Map();
  members(root, take('{') ? '}' : '', 0);
  return peek() === '' ? root : expected('the end of the file');
}

export function toJson(value: Value): unknown {
  if (Array.isArray(value)) return value.map(toJson);
  return value instanceof Map ? Object.fromEntries([...value].map(([name, each]) => [name, toJson(each)])) : value;
}
