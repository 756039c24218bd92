import { createContext, Script } from 'node:vm';
import { type CelInput, CelScalar, celEnv, celFunc, isCelError, parse, plan } from '@bufbuild/cel';
import { LRUCache } from 'lru-cache';
import { type Expr, type Reference, takeReference, valueFor } from './condition-names.ts';
import type { Fields, Step, Value } from './definition.ts';
import { nameFault } from './names.ts';
import { LIMIT_MS, NOT_REACHED, TIMED_OUT, TOTAL_MS, type Verdict } from './verdicts.ts';

type Bindings = Record<string, CelInput>;

interface Compiled {
  readonly names: string[];
  readonly references: Reference[];
  readonly calls: string[];
  readonly needle: string;
  readonly run: (bindings: Bindings) => unknown;
}

/** Arming the watchdog costs as much as a hundred plain conditions, so those that start within this time share one. */
const SLICE_MS = 5;
/** The watchdog cannot stop V8 inside one operation on a text, so no condition may build a huge one. */
const MOST_SUMS = 8;

const { STRING, BOOL, INT } = CelScalar;
const ENV = celEnv({
  funcs: [
    celFunc('str_contains', [STRING, STRING], BOOL, (text, part) => text.includes(part)),
    celFunc('str_starts_with', [STRING, STRING], BOOL, (text, part) => text.startsWith(part)),
    celFunc('str_ends_with', [STRING, STRING], BOOL, (text, part) => text.endsWith(part)),
    celFunc('str_len', [STRING], INT, (text) => BigInt([...text].length)),
  ],
});

/** These fail for some values, so a failure on blank ones proves nothing. */
const PARTIAL = ['int', 'uint', 'double', 'bool', 'timestamp', 'duration', '_/_', '_%_', '_[_]'];

function survey(
  expr: Expr | undefined,
  bound: readonly string[],
  found: Pick<Compiled, 'names' | 'references' | 'calls'>,
): void {
  const each = (exprs: (Expr | undefined)[], names = bound): void => {
    for (const inner of exprs) survey(inner, names, found);
  };
  if (!expr) return;
  const reference = takeReference(expr, bound);
  if (reference) return void found.references.push(reference);
  const { case: kind, value } = expr.exprKind;
  if (kind === 'identExpr' && !bound.includes(value.name)) found.names.push(value.name);
  else if (kind === 'selectExpr') each([value.operand]);
  else if (kind === 'listExpr') each(value.elements);
  else if (kind === 'structExpr') {
    for (const { keyKind, value: item } of value.entries)
      each([keyKind.case === 'mapKey' ? keyKind.value : undefined, item]);
  } else if (kind === 'comprehensionExpr') {
    each([value.iterRange]);
    each([value.loopStep], [...bound, value.iterVar, value.accuVar]);
  } else if (kind === 'callExpr') {
    const first = value.args[0]?.exprKind;
    // A loop that doubles a text fills the memory well within the time limit.
    if (value.function === '_+_' && bound.length > 0 && !(first.case === 'identExpr' && first.value.name[0] === '@')) {
      throw new Error('+ cannot be used inside a loop');
    }
    found.calls.push(value.function);
    each([value.target, ...value.args]);
  }
}

const SEARCHES = ['_==_', 'contains', 'startsWith', 'endsWith', 'str_contains', 'str_starts_with', 'str_ends_with'];

/** In CEL a false side makes `&&` false even if the other side fails, so either side's needle will do. */
function needleIn(expr: Expr | undefined): string {
  if (expr?.exprKind.case !== 'callExpr') return '';
  const { function: name, target, args } = expr.exprKind.value;
  if (name === '_&&_') return args.map(needleIn).find(Boolean) ?? '';
  const [subject, part, extra] = [...(target ? [target] : []), ...args].map(({ exprKind }) => exprKind);
  const ofText = subject?.case === 'identExpr' && subject.value.name === 'trigger_text';
  const constant = part?.case === 'constExpr' ? part.value.constantKind : undefined;
  return SEARCHES.includes(name) && ofText && !extra && constant?.case === 'stringValue' ? constant.value : '';
}

const compiled = new LRUCache<string, Compiled>({
  maxSize: 2 ** 20,
  sizeCalculation: (_, source) => source.length + 32,
  memoMethod(source) {
    const parsed = parse(source);
    const found = { names: [], references: [], calls: [] };
    survey(parsed.expr, [], found);
    if (found.calls.filter((name) => name === '_+_').length > MOST_SUMS)
      throw new Error(`it may have ${MOST_SUMS} of +, map and filter together`);
    return { ...found, needle: needleIn(parsed.expr), run: plan(ENV, parsed) };
  },
});

/** Text without which `trigger_text` cannot meet a condition. Looking for it is far cheaper than running the condition. */
export function needleOf(source: string): string {
  return compiled.memo(source).needle;
}

function bind(fields: Fields): Bindings {
  const asCel = (value: Value): Bindings[string] => (typeof value === 'number' ? BigInt(value) : value);
  const bindings: Bindings = Object.create(null);
  for (const [name, value] of Object.entries(fields)) bindings[name] = asCel(value);
  return bindings;
}

function evaluate(source: string, bindings: Bindings): Verdict {
  const { names, run } = compiled.memo(source);
  // A field that a webhook left out is empty.
  for (const name of names) bindings[name] ??= '';
  const result = run(bindings);
  if (typeof result === 'boolean') return result;
  return isCelError(result) ? result.message.slice(0, 200) : 'it must come to true or false';
}

const watched = createContext({ work: undefined });
const CALL = new Script('work()');

/** Says whether the work ended in time. V8 stops it wherever it is. */
function within(ms: number, work: () => void): boolean {
  watched.work = work;
  try {
    CALL.runInContext(watched, { timeout: ms });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    return false;
  }
}

/** A verdict for each of some checked conditions, none of which gets more than 100 ms at a time. */
export function judge(sources: readonly string[], fields: Fields): Verdict[] {
  const bindings = bind(fields);
  // Before the watchdog is armed, since reading a large body is not the condition's doing.
  for (const source of sources)
    for (const reference of compiled.memo(source).references)
      if (!(reference.variable in bindings)) bindings[reference.variable] = valueFor(reference, fields);
  const verdicts: Verdict[] = [];
  const deadline = performance.now() + TOTAL_MS;
  const slice = (): void => {
    const end = performance.now() + SLICE_MS;
    do verdicts.push(evaluate(sources[verdicts.length], bindings));
    while (verdicts.length < sources.length && performance.now() < end);
  };
  let stopped = -1;
  while (verdicts.length < sources.length) {
    if (performance.now() > deadline) verdicts.push(NOT_REACHED);
    else if (within(LIMIT_MS, slice)) continue;
    // The first time, it may have been the machine that stalled.
    else if (stopped === verdicts.length) verdicts.push(TIMED_OUT);
    else stopped = verdicts.length;
  }
  return verdicts;
}

/** What is wrong with a condition, given a blank for each name. With `open`, any trigger field may be named. */
export function conditionFault(
  source: string,
  blanks: Fields,
  open: boolean,
  earlier: readonly Step[] = [],
): string | undefined {
  let found: Compiled;
  try {
    found = compiled.memo(source);
  } catch (error) {
    return (error as Error).message.replace(/^<input>:\d+:(\d+):/, 'at column $1,');
  }
  const name = found.names.find((each) => !Object.hasOwn(blanks, each) && !(open && each.startsWith('trigger_')));
  if (name) return `${name} is unknown here. There are: ${Object.keys(blanks).slice(0, 20).join(', ')}`;
  for (const reference of found.references) {
    const fault = nameFault(reference, { earlier, open });
    if (fault) return `${reference.written} can have no value: ${fault}`;
  }
  const call = found.calls.find((each) => /^[a-z]/i.test(each) && !ENV.funcs.find(each));
  if (call) return `there is no function ${call}`;
  // JSON may hold a value of any type.
  if (
    found.references.some(({ step, field }) => (step ? field === 'body' : !Object.hasOwn(blanks, `trigger_${field}`)))
  )
    return undefined;
  const [verdict] = judge([source], blanks);
  return typeof verdict === 'string' && !PARTIAL.some((each) => found.calls.includes(each)) ? verdict : undefined;
}
