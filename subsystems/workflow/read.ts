import {
  type Document,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  type Scalar,
  visit,
  type YAMLError,
} from 'yaml';
import type { z } from 'zod';
import { readPubkey } from '../../schema/keys.ts';
import { PLAIN_WORDS } from '../../schema/validate.ts';
import { conditionFault } from './conditions.ts';
import {
  BLANK_TRIGGER,
  type Definition,
  definitionSchema,
  flatten,
  type Problem,
  type Reading,
  type Step,
} from './definition.ts';
import { scheduleFault } from './schedule.ts';
import { secretsIn, templateFault } from './templates.ts';
import { bodyFault, urlFault } from './webhook.ts';

type Path = readonly PropertyKey[];
type Fault = readonly [Path, string | undefined | false];

const MOST_PROBLEMS = 20;
const QUOTE_MARK = 'a value that begins with ! or & must be in quotes';
const BLANK = { trigger: BLANK_TRIGGER, outputs: new Map() };

function* stepFaults(step: Step, earlier: Step[], on: string, channel?: string): Generator<[string, Fault[1]]> {
  const unprompted = on === 'schedule' || on === 'webhook';
  const needsMessage = unprompted && `a ${on} trigger has no message to answer`;
  yield ['id', earlier.some(({ id }) => id === step.id) && 'an earlier step has this id'];
  yield ['if', step.if && conditionFault(step.if, flatten(BLANK, earlier), unprompted, earlier)];
  if (step.action === 'call_webhook') {
    yield ['url', urlFault(step)];
    yield ['body', bodyFault(step)];
    return;
  }
  for (const [field, value] of Object.entries(step)) {
    yield [field, secretsIn(String(value)).length > 0 && 'only call_webhook may use secrets'];
  }
  if (step.action === 'add_reaction') yield ['action', needsMessage];
  if (step.action === 'send_dm') {
    yield ['to', !step.to.includes('{{') && !readPubkey(step.to) && 'it must be a public key or a template'];
  }
  if (step.action === 'delay') {
    yield ['duration', step.duration > (step.timeout_secs ?? Infinity) && 'it is longer than timeout_secs'];
  }
  if (step.action === 'send_message') {
    yield ['reply_in_thread', step.reply_in_thread && needsMessage];
    yield ['channel', channel && (step.channel ?? channel) !== channel && "it must be the workflow's own channel"];
  }
}

const TEMPLATED = new Set(['text', 'to', 'topic', 'emoji', 'url', 'headers', 'body', 'message']);

function* templateFaults({ trigger: { on }, steps }: Definition): Generator<Fault> {
  for (const [i, step] of steps.entries()) {
    const known = { earlier: steps.slice(0, i), open: on === 'schedule' || on === 'webhook' };
    for (const [field, value] of Object.entries(step).filter(([name]) => TEMPLATED.has(name)))
      yield [['steps', i, field], templateFault(typeof value === 'string' ? value : JSON.stringify(value), known)];
  }
}

function* faultsOf({ trigger, steps }: Definition, channel: string | undefined): Generator<Fault> {
  const timing = trigger.on === 'schedule' && scheduleFault(trigger);
  if (timing) yield [['trigger', timing[0]], timing[1]];
  if ('filter' in trigger && trigger.filter) {
    yield [['trigger', 'filter'], conditionFault(trigger.filter, flatten(BLANK), false)];
  }
  for (const [i, step] of steps.entries()) {
    for (const [field, cause] of stepFaults(step, steps.slice(0, i), trigger.on, channel)) {
      yield [['steps', i, field], cause];
    }
  }
}

function faultsOfIssue(issue: z.core.$ZodIssue): Fault[] {
  if (issue.code === 'unrecognized_keys')
    return issue.keys.map((key) => [[...issue.path, key], 'there is no such key']);
  return [[issue.path, issue.message]];
}

/** The parser's words for text that was pasted from a page do not say what to change. */
function causeOf({ code, message }: YAMLError, line: string): string {
  if (code === 'MULTIPLE_DOCS') return 'a file holds one definition';
  if (line.startsWith('```')) return 'remove the Markdown fence around the definition';
  if (/^[ -]*[\w-]+: +[!&]/.test(line)) return QUOTE_MARK;
  return /(^ *|[:-])\u00a0/.test(line) ? 'a no-break space stands where YAML needs a plain one' : message;
}

/** What YAML would change without a word: "Fixed in #42" ends at the mark, "! done" loses it, and 007 is 7. */
function misreading({ type, tag, anchor, value, source = '' }: Scalar, after: string): string | undefined {
  if (tag === '!' || anchor) return QUOTE_MARK;
  if (type !== 'PLAIN') return undefined;
  if (/^ #[^\s#]/.test(after))
    return 'put the value in quotes if # is part of it, or a space after # if a comment follows';
  const changed =
    typeof value === 'number' && (/^(\+|-?0\d)/.test(source) || Math.abs(value) > Number.MAX_SAFE_INTEGER);
  return changed ? `${source} would be read as ${value}: put it in quotes` : undefined;
}

/** Where the key at a path is written, or the nearest one above it. */
function offsetOf(document: Document, path: Path): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const part of path) {
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && String(key.value) === part) : undefined;
    node = isSeq(node) ? node.items[part as number] : pair?.value;
    const written = pair?.key ?? node;
    if (isNode(written)) offset = written.range?.[0] ?? offset;
  }
  return offset;
}

const nameOf = (path: Path): string =>
  path.map((part, i) => (typeof part === 'number' ? `[${part}]` : `${i ? '.' : ''}${String(part)}`)).join('');

/**
 * A definition, or what is wrong with it. `channel` is the id of the one that it is for, if that is known. One that was
 * stored before templates were `checked` is read as it was then.
 */
export function readDefinition(text: string, channel?: string, checked = true): Reading {
  // YAML allows a lone CR as a line break, and its library does not.
  const source = text.replace(/\r\n?/g, '\n');
  const lines = new LineCounter();
  const document = parseDocument(source, { lineCounter: lines, prettyErrors: false, logLevel: 'error' });
  const problems: Problem[] = [];
  const report = (offset: number, cause: string): void => {
    if (problems.length < MOST_PROBLEMS) problems.push({ line: lines.linePos(offset).line || 1, cause });
  };
  for (const error of [...document.errors, ...document.warnings].slice(0, 1)) {
    const [offset] = error.pos;
    report(offset, causeOf(error, source.split('\n')[lines.linePos(offset).line - 1] ?? ''));
  }
  if (problems.length > 0) return { problems };
  visit(document, {
    Alias: (_, { range }) => report(range?.[0] ?? 0, 'aliases are not allowed'),
    Scalar(_, scalar) {
      const [start, end] = scalar.range ?? [0, 0];
      const cause = misreading(scalar, source.slice(end, end + 3));
      if (cause) report(start, cause);
    },
    Pair(_, { key }) {
      if (isMap(key)) report(key.range?.[0] ?? 0, 'a value that begins with {{ must be in quotes');
    },
  });
  if (problems.length > 0) return { problems };

  const parsed = definitionSchema.safeParse(document.toJS(), PLAIN_WORDS);
  const faults = parsed.success
    ? [...faultsOf(parsed.data, channel), ...(checked ? templateFaults(parsed.data) : [])]
    : parsed.error.issues.flatMap(faultsOfIssue);
  for (const [path, cause] of faults) {
    if (cause) report(offsetOf(document, path), path.length > 0 ? `${nameOf(path)}: ${cause}` : cause);
  }
  if (parsed.success && problems.length === 0) return { definition: { ...parsed.data, checked } };
  return { problems: problems.sort((a, b) => a.line - b.line) };
}
