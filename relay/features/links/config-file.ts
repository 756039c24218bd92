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

class Parser {
  readonly #text: string;
  #at = 0;

  constructor(text: string) {
    this.#text = text;
  }

  file(): Section {
    const root: Section = new Map();
    this.#members(root, this.#take('{') ? '}' : '', 0);
    return this.#next() === '' ? root : this.#expected('the end of the file');
  }

  #fail(cause: string): never {
    const line = this.#text.slice(0, this.#at).split(/\r\n?|\n/).length;
    throw new Failure(EXIT.usage, `Line ${line}: ${cause.replace(/\p{Cc}/gu, '?')}.`);
  }

  #expected(what: string): never {
    const next = this.#next();
    if (this.#text.startsWith('/*', this.#at)) this.#fail('a comment is not closed');
    const found = next === '' ? 'the file ends' : `it has ${JSON.stringify(next)}`;
    return this.#fail(UNSUPPORTED.get(next) ?? `${what} is needed, and ${found}`);
  }

  #match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    const found = pattern.exec(this.#text)?.[0];
    this.#at += found?.length ?? 0;
    return found;
  }

  /** The next character that counts, or at the end an empty text. */
  #next(): string {
    while (this.#match(GAP));
    return this.#text.charAt(this.#at);
  }

  #take(token: string): boolean {
    const found = token === '' ? this.#next() === '' : this.#next() !== '' && this.#text.startsWith(token, this.#at);
    if (found) this.#at += token.length;
    return found;
  }

  #string(): string | undefined {
    if (!/["']/.test(this.#next())) return undefined;
    if (/^("""|''')/.test(this.#text.slice(this.#at, this.#at + 3))) this.#fail('multiline strings are not supported');
    const quoted = this.#match(STRING) ?? this.#fail('a string is not closed');
    return quoted.slice(1, -1).replace(ESCAPE, (_, long: string, short: string, other: string) => {
      const code = Number.parseInt(long ?? short, 16);
      if (code <= 0x10ffff) return String.fromCodePoint(code);
      return ESCAPES.get(other) ?? (/^["'\\/]$/.test(other) ? other : this.#fail('a string has an unknown escape'));
    });
  }

  #name(): string {
    return this.#string() ?? this.#match(NAME) ?? this.#expected('a name');
  }

  #members(into: Section, end: string, depth: number): void {
    for (; !this.#take(end); this.#take(',')) this.#member(into, depth);
  }

  /** `=` overwrites. `+=`, and a name that is followed by a bracket, add to what is there. */
  #member(into: Section, depth: number): void {
    if (depth > MOST_DEPTH) this.#fail('it is nested too deep');
    const name = this.#name();
    if (this.#take('.')) {
      const inner = into.get(name) ?? new Map();
      if (!(inner instanceof Map)) this.#fail(`${JSON.stringify(name)} is not a section`);
      into.set(name, inner);
      this.#member(inner, depth + 1);
    } else if (this.#take('=') || this.#take(':')) {
      if (this.#take('delete')) into.delete(name);
      else into.set(name, this.#sum(undefined, depth));
    } else if (this.#take('+=') || /[[{]/.test(this.#next())) {
      into.set(name, this.#sum(into.get(name), depth));
    } else this.#expected(`a = after ${JSON.stringify(name)}`);
  }

  #sum(before: Value | undefined, depth: number): Value {
    let value = this.#add(before, depth + 1);
    while (this.#take('+')) value = this.#add(value, depth + 1);
    return value;
  }

  /** Reads a value, and adds it to the one before. */
  #add(before: Value | undefined, depth: number): Value {
    if (depth > MOST_DEPTH) this.#fail('it is nested too deep');
    const mismatch = (): never => this.#fail('values of different types cannot be added');
    if (this.#take('{')) {
      const section = before ?? new Map();
      this.#members(section instanceof Map ? section : mismatch(), '}', depth);
      return section;
    }
    if (this.#take('[')) {
      const items = before ?? [];
      if (!Array.isArray(items)) return mismatch();
      for (; !this.#take(']'); this.#take(',')) items.push(this.#sum(undefined, depth));
      return items;
    }
    const value = this.#string() ?? this.#atom();
    if (before === undefined) return value;
    if (typeof before === 'string' && typeof value === 'string') return before + value;
    return typeof before === 'number' && typeof value === 'number' ? before + value : mismatch();
  }

  #atom(): Value {
    const number = this.#match(NUMBER);
    // Commas between values are optional, so 30,023 would be read as 30 and 23.
    if (number && /^[+-]?0\d/.test(number))
      this.#fail(`${number} begins with a zero; write a number without separators`);
    if (number) return (number.startsWith('-') ? -1 : 1) * Number(number.replace(/^[+-]/, ''));
    const word = this.#match(NAME) ?? this.#expected('a value');
    return LITERALS.has(word) ? (LITERALS.get(word) as Value) : this.#fail(`${JSON.stringify(word)} needs quotes`);
  }
}

/** Throws a `Failure` that names the line. */
export const readConfig = (text: string): Section => new Parser(text).file();

export function toJson(value: Value): unknown {
  if (Array.isArray(value)) return value.map(toJson);
  return value instanceof Map ? Object.fromEntries([...value].map(([name, each]) => [name, toJson(each)])) : value;
}
